"""Turns a canonical git diff into what a reviewer reads."""
