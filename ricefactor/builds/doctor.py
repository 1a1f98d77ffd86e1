"""What `rice-factor doctor` says about recipe builds."""

from collections.abc import Iterator

from django.db import DatabaseError

from executor.agents import ConfinedAgent, choose_agent
from recipes import SetupError
from ricefactor.builds.agents import profile_of
from ricefactor.builds.models import Agent
from ricefactor.lib.errors import Refusal
from ricefactor.lib.findings import Finding
from ricefactor.lib.home import home_path


def findings() -> Iterator[Finding]:
    """Whether there is an agent to build with, and whether each named one starts in its sandbox."""
    try:
        yield Finding("Build agent", True, choose_agent().label)
    except SetupError as error:
        yield Finding("Build agent", False, "Recipes are built only by a named agent.", str(error))
    try:
        named = list(Agent.objects.all())
    except DatabaseError:  # Another finding says what is wrong with it.
        return
    for agent in named:
        try:
            detail = ConfinedAgent.of(profile_of(agent)).try_starting(hidden=[home_path()])
            yield Finding(f"Agent {agent}", True, detail)
        except (SetupError, Refusal) as error:
            yield Finding(f"Agent {agent}", False, "Its tasks and builds fail.", str(error))
