"""Moved to `executor.code.languages`."""

from executor.code.languages import *  # noqa: F403
