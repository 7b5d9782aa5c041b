"""Environments: compiled twins, and anyone's Gymnasium class in a host loop."""
