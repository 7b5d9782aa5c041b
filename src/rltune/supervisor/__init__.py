"""What advisers are told, and which of their proposals may act. No JAX, no files."""
