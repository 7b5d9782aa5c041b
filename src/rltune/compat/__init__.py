"""Other libraries' interfaces, as thin layers over rltune."""
