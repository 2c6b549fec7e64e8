"""A parsed file to the IR."""
