"""Moved to `recipes.gates.runner`."""

from recipes.gates.runner import *  # noqa: F403
from recipes.gates.runner import GateRunner as Bench  # noqa: F401
