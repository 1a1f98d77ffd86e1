"""Running an installation: configuration checks, metrics, the workers page, retention and backups."""
