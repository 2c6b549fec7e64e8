"""Results to files and frames."""
