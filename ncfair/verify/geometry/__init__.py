"""Sets of people as boxes."""
