"""The grammar of rule files, and editor highlighting."""
