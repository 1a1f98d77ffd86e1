"""Moved to `recipes.build.snapshot`."""

from recipes.build.snapshot import *  # noqa: F403
from recipes.build.snapshot import Snapshot as Workspace  # noqa: F401
