"""What a cell means under a type."""
