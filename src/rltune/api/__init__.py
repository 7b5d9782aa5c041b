"""The Python entry points. The command line calls these and nothing deeper."""
