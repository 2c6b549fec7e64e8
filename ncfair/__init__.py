"""A rule language and verifier for auditing decisions about people."""
