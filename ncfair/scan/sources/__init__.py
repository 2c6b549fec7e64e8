"""Whatever a user passes as data."""
