"""Template tags for pages that show a proposal."""
