"""`search = factors(…)`: a check in every subgroup that a few comparisons describe."""
