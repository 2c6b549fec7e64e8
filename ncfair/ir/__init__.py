"""The typed, flat form of a rule file, and its interpreter."""
