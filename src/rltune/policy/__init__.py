"""Trained policies that run with NumPy alone."""
