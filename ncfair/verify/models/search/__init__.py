"""Looking for counterexamples by running the model."""
