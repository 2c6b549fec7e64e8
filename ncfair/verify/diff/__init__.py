"""How two versions of a file differ."""
