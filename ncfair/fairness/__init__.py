"""Audits of the people in a table."""
