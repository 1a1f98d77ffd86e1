"""Helpers that every app uses. Nothing here knows of an app."""
