"""The roles that agents play in a build: their prompts and their answers."""
