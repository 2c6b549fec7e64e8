"""`check --investigate`: findings that no `require` asks for."""
