"""Tallies that add, and the rates that they give."""
