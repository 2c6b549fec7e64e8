"""Other things to the text of a rule file."""
