"""Files and frames to typed column batches, and back."""
