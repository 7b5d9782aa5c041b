"""Each workflow joins a method, the engine and the store."""
