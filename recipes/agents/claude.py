"""Moved to `executor.agents.claude`."""

from executor.agents.claude import *  # noqa: F403
