"""The IR run over many rows."""
