"""Template tags for the inbox."""
