"""The gradient-flow test of individual fairness."""
