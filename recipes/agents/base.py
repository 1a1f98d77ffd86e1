"""Moved to `executor.agents.base`."""

from executor.agents.base import *  # noqa: F403
