"""The inbox, and the decisions that pages post."""
