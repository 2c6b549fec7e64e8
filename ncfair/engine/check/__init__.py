"""`Program.check` and `Program.verify`."""
