"""Text to a tree with spans; diagnostics; the formatter."""
