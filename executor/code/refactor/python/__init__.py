"""Refactors for Python, worked out from the source alone: nothing in the repository is imported."""
