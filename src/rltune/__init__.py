"""rltune."""
