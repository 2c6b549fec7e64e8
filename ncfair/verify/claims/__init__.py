"""The claims of `prove`."""
