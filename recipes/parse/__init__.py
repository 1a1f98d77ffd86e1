"""Reads recipes: requirements.md, design.md and components.json, as people write them."""
