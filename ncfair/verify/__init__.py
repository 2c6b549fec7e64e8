"""Proofs over every possible person."""
