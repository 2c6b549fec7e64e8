"""Each kind of model that can be run."""
