"""One pass over any source of rows."""
