"""A rule as one SQL expression."""
