"""Pages for signing in, tokens and people."""
