"""Ways to follow a model's gradient."""
