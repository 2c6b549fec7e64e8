"""Expressions and declarations to nodes."""
