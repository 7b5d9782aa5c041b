"""Networks as plain pytrees. Apply functions take the array module, NumPy's or JAX's."""
