"""The most that a tree ensemble's value differs between two people, by branch and bound."""
