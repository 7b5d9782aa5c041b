"""Adapts gamma and lambda inside the compiled update."""
