"""Template tags for browser sessions."""
