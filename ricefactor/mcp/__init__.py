"""The tools that agents reach over the Model Context Protocol, at /mcp and through `rice-factor mcp`."""
