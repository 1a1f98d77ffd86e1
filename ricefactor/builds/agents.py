"""Named agents: adding them, and picking the one for a build."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction

from executor.agents import PRESETS, Agent as Runner, ConfinedAgent, Model, Profile, choose_agent
from executor.browser import HostPattern
from executor.text import storable
from ricefactor.accounts.models import User
from ricefactor.audit.actions import record
from ricefactor.builds.models import Agent, Build
from ricefactor.lib import environment
from ricefactor.lib.errors import Invalid, NotFound, Refusal
from ricefactor.lib.sealing import seal, unseal


def checked_hosts(hosts: Sequence[str]) -> list[str]:
    """Each as `host` or `host:port`, or a refusal."""
    try:
        return [str(HostPattern.parse(host)) for host in hosts]
    except ValueError as error:
        raise Invalid("INVALID_REQUEST", f"allow-host: {error}") from None


@transaction.atomic
def add_agent(actor: User, name: str, key: str, **values: Any) -> Agent:
    """Store an agent, with its key encrypted. A name that exists is refused."""
    actor.require_admin("add an agent")
    agent = Agent(name=name, sealed_key=seal(key) if key else "", **values)
    agent.hosts, preset = checked_hosts(agent.hosts), PRESETS.get(agent.preset)
    if not (preset or agent.command):
        raise Invalid("INVALID_REQUEST", f"Give a --command, or one of the presets {', '.join(PRESETS)}.")
    if agent.own_sign_in and (key or agent.model_url or not preset):
        raise Invalid(
            "INVALID_REQUEST", "An own sign-in is for a preset, in place of a key and a model address."
        )
    if agent.preset == "opencode" and agent.model_url and not agent.model_name:
        raise Invalid("INVALID_REQUEST", "opencode has no model of its own; name one with --model.")
    if not (key.isascii() and key.isprintable()):
        raise Invalid("INVALID_REQUEST", "The key holds a character that no key has.")
    agent.key_header = preset.key_header if preset else agent.key_header
    try:
        agent.full_clean()
    except ValidationError as error:
        raise Invalid.from_fields("INVALID_REQUEST", error.message_dict) from None
    agent.save()
    record("agent.added", actor, f"Added the agent {agent}", settings={"name": name, **values})
    return agent


@transaction.atomic
def remove_agent(actor: User, name: str) -> None:
    """Forget an agent and its key. Its builds cannot go on."""
    actor.require_admin("remove an agent")
    if not Agent.objects.filter(name=storable(name)).delete()[0]:
        raise NotFound(f"There is no agent {storable(name, 50)}.")
    record("agent.removed", actor, f"Removed the agent {name}")


def find_agent(name: str) -> Agent:
    """The agent of that name, or a refusal that lists the others."""
    if (agent := Agent.objects.filter(name=storable(name)).first()) is None:
        known = ", ".join(Agent.objects.values_list("name", flat=True)) or "none yet"
        advice = "An admin adds one on the server's own command line, with `rice-factor agent add`."
        raise Invalid(
            "INVALID_REQUEST", f"agent: there is no agent {storable(name, 50)} (known: {known}). {advice}"
        )
    return agent


def default_name() -> str:
    """The agent for a task that names none: the only one. Empty stands for the server's agent command."""
    names = list(Agent.objects.values_list("name", flat=True))
    if len(names) != 1 and not _server_command():
        advice = (
            f"pick one of {', '.join(names)}"
            if names
            else "there is none yet. Try: rice-factor agent add claude"
        )
        raise Refusal("NOT_SET_UP", f"A task needs an agent; {advice}.")
    return "" if _server_command() else names[0]


def profile_of(agent: Agent) -> Profile:
    """The agent as the engine takes it, with its key."""
    key = unseal(agent.sealed_key) if agent.sealed_key else ""
    model = Model(agent.model_url, key, agent.key_header, agent.input_price, agent.output_price)
    return Profile(
        agent.name,
        agent.preset,
        agent.command,
        agent.speaks_acp,
        agent.model_name,
        model if agent.model_url else None,
        agent.hosts,
        agent.own_sign_in,
    )


def finder_for(build: Build) -> Callable[[], Runner]:
    """Named agents and all tasks are confined.

    A recipe's own command keeps the network, as it needs its model.
    """
    if build.agent_name:
        profile = profile_of(find_agent(build.agent_name))
    elif build.task:
        profile = Profile("", command=build.agent_command or _server_command())
    else:
        return partial(choose_agent, build.agent_command)
    return partial(ConfinedAgent.of, replace(profile, hosts=[*profile.hosts, *build.allowed_hosts]))


def _server_command() -> str:
    return environment.text("RICEFACTOR_AGENT_COMMAND")
