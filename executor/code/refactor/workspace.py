"""Moved to `executor.code.refactor.draft`."""

from executor.code.refactor.draft import *  # noqa: F403
from executor.code.refactor.draft import Draft as Workspace  # noqa: F401
