"""Moved to `executor.agents.command`."""

from executor.agents.command import *  # noqa: F403
