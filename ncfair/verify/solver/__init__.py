"""Questions about the IR, put to z3."""
