"""The checks that every rule gets."""
