"""Landing approved changes: one queue, which delivers by a push, by a pull request or into a folder."""
