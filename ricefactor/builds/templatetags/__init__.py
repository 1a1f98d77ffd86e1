"""Template tags for builds."""
