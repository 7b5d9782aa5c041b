"""The command line: parses options and shows results, with no method logic."""
