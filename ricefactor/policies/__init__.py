"""The page on which a repository's policy is read and edited."""
