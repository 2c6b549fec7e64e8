"""`Program.explain`."""
