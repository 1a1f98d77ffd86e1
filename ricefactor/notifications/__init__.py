"""Webhooks and email for what waits, is decided or fails."""
