"""Named agents: adding them, and picking the one for a build."""

import os
import re
import shlex
from collections.abc import Sequence
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction

from executor.agents import PRESETS, Model, Profile, parse_command, permission_for
from executor.browser import HostPattern
from executor.text import storable
from ricefactor.accounts.models import User
from ricefactor.approvals.models import Policy
from ricefactor.audit.actions import record
from ricefactor.builds.models import Agent, OwnKey
from ricefactor.lib import environment
from ricefactor.lib.errors import Invalid, NotFound, Refusal
from ricefactor.lib.sealing import seal, unseal

ADD_ONE = "To use the `claude` CLI with its sign-in or your API key, run: rice-factor agent add claude"
_MOST_PROVIDER_TOOLS = 20
#: A shorter value is no key, and may be an ordinary word of a command.
_SHORTEST_KEY = 16


def checked_hosts(hosts: Sequence[str]) -> list[str]:
    """Return each host as `host` or `host:port`. Anything else is refused."""
    try:
        return [str(HostPattern.parse(host)) for host in hosts]
    except ValueError as error:
        raise Invalid("INVALID_REQUEST", f"allow-host: {error}") from None


def checked_command(command: str) -> str:
    """Return the command with full paths. It is stored and logged, so one that holds a key is refused."""
    for name, value in os.environ.items():
        if re.search("(KEY|TOKEN|SECRET)$", name) and len(value) >= _SHORTEST_KEY and value in command:
            raise Invalid(
                "INVALID_REQUEST",
                f"The command holds the value of {name}, which would be stored and logged. Let the gateway "
                f"hold it: rice-factor agent add NAME --command CMD --model-url URL --key-env {name}",
            )
    return shlex.join(parse_command(command)) if command else ""


def _checked_provider_tools(names: Sequence[str]) -> list[str]:
    if len(names) > _MOST_PROVIDER_TOOLS or not all(
        re.fullmatch(r"[\w.-]{1,60}", name, re.ASCII) for name in names
    ):
        raise Invalid(
            "INVALID_REQUEST",
            f"allow-provider-tool: give at most {_MOST_PROVIDER_TOOLS} names, such as web_search.",
        )
    return sorted({permission_for(name) for name in names})


def from_environment(given: dict[str, Any], key_env: str = "") -> dict[str, Any]:
    """Return an agent's settings with its `key`, and with what else its preset finds on this machine."""
    values = {"own_sign_in": False, "model_url": "", "key_header": "", **given}
    preset, variable = PRESETS.get(values.get("preset", "")), key_env
    if preset:
        url = _value_of(preset.url_variable)
        # The URL variable also applies to a subscription's calls, unless those use a separate API.
        is_same_api = preset.sign_in is not None and preset.sign_in.model_url == preset.model_url
        if not (key_env or values["own_sign_in"] or values.get("own_keys_only")):
            usual = (preset.bearer_variable, preset.key_variable, preset.token_variable)
            variable = next(filter(_value_of, usual), "")
            is_elsewhere = values["model_url"] or (url and not is_same_api)
            is_signed_in = preset.sign_in is not None and preset.sign_in.path.is_file()
            values["own_sign_in"] = is_signed_in and not (variable or is_elsewhere)
        if is_same_api or not values["own_sign_in"]:
            values["model_url"] = values["model_url"] or url or preset.model_url
    key = _value_of(variable)
    if key_env and not (key and values["model_url"]):
        raise Invalid("INVALID_REQUEST", f"--key-env needs a --model-url, and a key in {key_env}.")
    if preset and key and variable in (preset.bearer_variable, preset.token_variable):
        values["key_header"] = values["key_header"] or "authorization"
        values["is_subscription_token"] = variable == preset.token_variable
    return {**values, "key": key}


def _value_of(variable: str) -> str:
    return os.environ.get(variable, "").strip()


@transaction.atomic
def add_agent(actor: User, name: str, key: str, **values: Any) -> Agent:
    """Store an agent, with its key encrypted. A name that exists is refused."""
    actor.require_admin("add an agent")
    if Agent.objects.filter(name=storable(name)).exists():
        raise Invalid(
            "INVALID_REQUEST",
            f"The agent {name} already exists. To replace it, first run: rice-factor agent remove {name}",
        )
    agent = Agent(name=name, sealed_key=seal(key) if key else "", **values)
    agent.hosts, preset = checked_hosts(agent.hosts), PRESETS.get(agent.preset)
    if not (preset or agent.command):
        raise Invalid("INVALID_REQUEST", f"Give a --command, or one of the presets {', '.join(PRESETS)}.")
    agent.provider_tools = _checked_provider_tools(agent.provider_tools)
    if agent.own_sign_in and (key or not (preset and preset.sign_in)):
        raise Invalid(
            "INVALID_REQUEST", "--own-sign-in is for the presets claude and codex, in place of a key."
        )
    if agent.own_keys_only and (key or agent.own_sign_in or agent.only_challenges or not own_key_url(agent)):
        raise Invalid(
            "INVALID_REQUEST",
            "--own-keys-only needs a preset or a --model-url, and goes with none of --key-env, "
            "--own-sign-in and --only-challenges.",
        )
    if len(key) >= _SHORTEST_KEY and any(key in str(value) for value in (name, *values.values())):
        raise Invalid(
            "INVALID_REQUEST", "The key may not be in another option, where it would be stored in clear."
        )
    if agent.preset == "opencode" and agent.model_url and not agent.model_name:
        raise Invalid("INVALID_REQUEST", "opencode has no model of its own; name one with --model.")
    if not (key.isascii() and key.isprintable()):
        raise Invalid("INVALID_REQUEST", "The key holds a character that no key has.")
    agent.key_header = (
        values.get("key_header") or (preset.key_header if preset else "authorization")
    ).lower()
    if not re.fullmatch("[a-z0-9_-]+", agent.key_header):
        raise Invalid("INVALID_REQUEST", "key-header: give only a header's name, such as authorization.")
    if re.search(r"[?&][\w-]*(key|token|secret|password|sig|code)=", agent.model_url, re.IGNORECASE):
        raise Invalid(
            "INVALID_REQUEST",
            "model-url: a key in its query would be stored in clear. Use --key-env and --key-header.",
        )
    try:
        agent.full_clean()
    except ValidationError as error:
        raise Invalid.from_fields("INVALID_REQUEST", error.message_dict) from None
    agent.save()
    tools = f", whose provider may run {', '.join(agent.provider_tools)}" if agent.provider_tools else ""
    settings = {"name": name, **values, "provider_tools": agent.provider_tools}
    record("agent.added", actor, f"Added the agent {agent}{tools}", settings=settings)
    return agent


@transaction.atomic
def remove_agent(actor: User, name: str) -> None:
    """Forget an agent and the team's key for it. Its builds cannot go on.

    People's own keys stay, so that their tasks never move to the team's key if it is added again.
    """
    actor.require_admin("remove an agent")
    if not Agent.objects.filter(name=storable(name)).delete()[0]:
        raise NotFound(f"There is no agent {storable(name, 50)}.")
    record("agent.removed", actor, f"Removed the agent {name}")


def find_agent(name: str, field: str = "agent") -> Agent:
    """The agent of that name, or a refusal that lists the others."""
    if (agent := Agent.objects.filter(name=storable(name)).first()) is None:
        known = ", ".join(Agent.objects.values_list("name", flat=True)) or "none yet"
        advice = "An admin adds one on the server's own command line, with `rice-factor agent add`."
        raise Invalid(
            "INVALID_REQUEST", f"{field}: there is no agent {storable(name, 50)} (known: {known}). {advice}"
        )
    return agent


def find_team_agent(name: str, field: str) -> Agent:
    """Return what `find_agent` does, for work that no person's own key may pay for."""
    if (agent := find_agent(name, field)).own_keys_only:
        raise Invalid(
            "INVALID_REQUEST", f"{field}: {agent} has no team key, and own keys never pay for this."
        )
    return agent


def issue_agent_exists(policy: Policy) -> None:
    """Refuse a policy whose new `issue_agent` could never start. One that was set before may stay."""
    if not policy.issue_agent or policy.issue_agent == Policy.of(policy.repository).issue_agent:
        return
    if not policy.repository.is_remote:
        raise Invalid("INVALID_REQUEST", "issue_agent: only a repository that was added by URL has issues.")
    find_team_agent(policy.issue_agent, "issue_agent")


def chosen_name(name: str, command: str) -> str:
    """Return the named agent for a new build: the one asked for or, if no command is set, the only one."""
    if name:
        return find_agent(name).name
    names = _building_agents()
    return names[0] if len(names) == 1 and not (command or _server_command()) else ""


def task_agents() -> list[str]:
    """Return the names of the agents that can take a task. "" stands for the server's own command."""
    return [*([""] if _server_command() else []), *_building_agents()]


def _building_agents() -> list[str]:
    return list(Agent.objects.filter(only_challenges=False).values_list("name", flat=True))


def require_agent(name: str, command: str) -> str:
    """Return what `chosen_name` does, or refuse if that leaves neither a named agent nor a command."""
    name = chosen_name(name, command)
    if not (name or command or _server_command()):
        if names := ", ".join(_building_agents()):
            raise Refusal("NOT_SET_UP", f"There are several agents; pick one of {names} (with --agent).")
        raise Refusal("NOT_SET_UP", f"No agent is set up. {ADD_ONE}")
    return name


def model_url_of(agent: Agent) -> str:
    """Return where the agent's prompts go, or nothing if it has no model."""
    preset = PRESETS.get(agent.preset)
    if agent.model_url or not preset:
        return agent.model_url
    return preset.sign_in.model_url if agent.own_sign_in and preset.sign_in else preset.model_url


def own_key_url(agent: Agent) -> str:
    """Return where a person's own key for the agent would be sent, or nothing if it has no model."""
    preset = PRESETS.get(agent.preset)
    return agent.model_url or (preset.model_url if preset else "")


def _team_model(agent: Agent) -> Model:
    sign_in = PRESETS[agent.preset].sign_in if agent.own_sign_in else None
    if agent.own_sign_in and not sign_in:
        raise Refusal(
            "NOT_SET_UP",
            f"The agent {agent} cannot use its own sign-in, as its shell would have to hold it. Run "
            f"`rice-factor agent remove {agent}`, and add it again with an API key.",
        )
    return Model(
        model_url_of(agent),
        unseal(agent.sealed_key) if agent.sealed_key else "",
        "authorization" if sign_in else agent.key_header,
        agent.input_price,
        agent.output_price,
        agent.provider_tools,
        sign_in,
        agent.is_subscription_token,
    )


def _own_model(agent: Agent, key: OwnKey) -> Model:
    """The team's header is right for a person's API key too, unless the team pays by subscription."""
    preset = PRESETS.get(agent.preset)
    header = preset.key_header if preset and agent.is_subscription_token else agent.key_header
    return Model(
        key.model_url,
        unseal(key.sealed_key),
        "authorization" if key.is_sign_in else header,
        agent.input_price,
        agent.output_price,
        agent.provider_tools,
        is_subscription_token=key.is_sign_in,
    )


def profile_of(agent: Agent, own_key: OwnKey | None = None) -> Profile:
    """Return what the executor needs to run the agent, including the team's key or `own_key`, decrypted."""
    model = _own_model(agent, own_key) if own_key else _team_model(agent)
    return Profile(
        agent.name,
        agent.preset,
        agent.command,
        agent.speaks_acp,
        agent.model_name or (environment.text("RICEFACTOR_AGENT_MODEL") if agent.preset == "claude" else ""),
        model if model.url else None,
        agent.hosts,
    )


def profile_for(name: str = "", command: str = "", *, is_task: bool = False) -> Profile:
    """Return the named agent, else the command, else the server's command, else the only named agent."""
    if name := require_agent(name, command):
        return profile_of(find_agent(name))
    return Profile("", command=command or _server_command(), is_recipe_command=not is_task)


def _server_command() -> str:
    return environment.text("RICEFACTOR_AGENT_COMMAND")
