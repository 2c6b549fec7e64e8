"""Loading rule files and running them against tables."""
