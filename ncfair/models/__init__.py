"""Trained models: running them, and reading them as trees and layers."""
