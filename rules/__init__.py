"""Example rule files."""
