"""The typed, flat form of a rule file, the checker that makes it, and its interpreter."""
