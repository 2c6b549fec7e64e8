"""Bounds from a model's weights and leaves."""
