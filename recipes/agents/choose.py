"""Moved to `executor.agents.choose`."""

from executor.agents.choose import *  # noqa: F403
