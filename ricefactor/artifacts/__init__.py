"""Patches and plans: submitted, prepared into one diff, and applied exactly."""
