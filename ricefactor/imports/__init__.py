"""Bringing in the artifacts, stored diffs and test lock of an existing rice-factor project."""
