"""Moved to `executor.code.objects`."""

from executor.code.objects import *  # noqa: F403
