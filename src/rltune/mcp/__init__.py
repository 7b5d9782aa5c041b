"""The MCP server: gymnasium-solver's tools, over rltune's runs."""
