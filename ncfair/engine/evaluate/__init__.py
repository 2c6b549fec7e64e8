"""`Program.evaluate` and `Program.keep`."""
