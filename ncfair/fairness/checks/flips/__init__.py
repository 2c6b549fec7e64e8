"""The claims of `prove`, tried on the table's own people."""
