"""The git repositories under management, and who may see them."""
