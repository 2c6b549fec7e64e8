"""Telling fair auditors from biased ones."""
