"""Checks that compare groups."""
