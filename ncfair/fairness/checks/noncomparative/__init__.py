"""A system against its auditor, person by person."""
