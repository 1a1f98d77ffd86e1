"""Moved to `recipes.build.agent_runner`."""

from recipes.build.agent_runner import *  # noqa: F403
from recipes.build.agent_runner import AgentRunner as Desk  # noqa: F401
