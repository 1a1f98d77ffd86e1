"""The review page, and what it posts."""
