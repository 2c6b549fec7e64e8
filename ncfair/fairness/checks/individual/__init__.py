"""Similar people, similar outcomes."""
