"""Arrays in, numbers out. Knows no rule."""
