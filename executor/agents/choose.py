"""Picks the agent for a build. There is no fallback: without one, the build says so."""

import os

from executor.agents.base import Agent
from executor.agents.claude import ClaudeAgent
from executor.agents.command import CommandAgent

COMMAND_VARIABLE = "RICEFACTOR_AGENT_COMMAND"


def choose_agent(command: str | None = None) -> Agent:
    """The given command, else the one in RICEFACTOR_AGENT_COMMAND, else the Claude CLI. Raises SetupError."""
    command = command or os.environ.get(COMMAND_VARIABLE)
    return CommandAgent.parse(command) if command else ClaudeAgent.find()
