"""The least change to a rule that makes its audits pass."""
