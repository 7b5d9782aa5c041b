"""Trained policies that run in NumPy, without JAX."""
