"""Proofs that involve a trained model."""
