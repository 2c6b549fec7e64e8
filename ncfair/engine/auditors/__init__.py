"""`Program.auditors`."""
