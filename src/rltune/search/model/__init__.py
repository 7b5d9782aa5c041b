"""The model of a search: what its trials, and those of other tasks, say about any config."""
