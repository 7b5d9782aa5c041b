"""Run folders: versioned files, one writer each, readers that take no lock."""
