"""The decisions and comments that pages post."""
