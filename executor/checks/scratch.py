"""Moved to `executor.repositories.scratch`."""

from executor.repositories.scratch import *  # noqa: F403
