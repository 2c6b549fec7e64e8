"""`Program.diff`."""
