"""The `rice-factor` and `recipe-executor` commands."""
