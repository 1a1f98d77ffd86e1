"""The database ENGINE for PostgreSQL. Django looks for its `base` module."""
