"""`rice-factor task` and `rice-factor agent`."""

import os
from pathlib import Path
from typing import Any

import click

from executor.agents import PRESETS, CommandAgent
from ricefactor.builds import agents, tasking
from ricefactor.builds.actions import find_build
from ricefactor.builds.models import Agent
from ricefactor.builds.reading import as_refusals
from ricefactor.builds.schemas import AgentOut
from ricefactor.cli.building import answer_with, local_options, show_progress
from ricefactor.cli.invocation import Invocation, pass_invocation
from ricefactor.cli.output import table
from ricefactor.cli.recipe_executor import agent_options
from ricefactor.lib.errors import Invalid


@click.command("task")
@click.argument("text")
@click.option("--to", metavar="ID", help="TEXT is an answer, or a correction, for this task.")
@agent_options
@pass_invocation
def task_command(call: Invocation, text: str, to: str | None, **options: Any) -> None:
    """Have an agent do what TEXT asks, confined to a private clone. The result is a proposal."""
    show_progress()
    if to:
        tasking.tell(call.actor, build := find_build(call.actor, to), text)
    else:
        local = local_options(**options, is_task=True)
        build = tasking.request_task(call.actor, call.repository(), text, options["agent"], local)
    answer_with(call, build)


@click.group("agent")
def agent_command() -> None:
    """Manage named agents. They have a shell, and run confined."""


@agent_command.command("add")
@click.argument("name")
@click.option("--preset", type=click.Choice(list(PRESETS)), help="By default NAME, if that is one.")
@click.option("--command", default="", help="Any program, or the path of a preset's.")
@click.option("--acp", "speaks_acp", is_flag=True, help="The command speaks the Agent Client Protocol.")
@click.option("--model", "model_name", default="", help="The model to ask for.")
@click.option("--model-url", default="", help="Where prompts go; by default the preset's.")
@click.option(
    "--key-env", metavar="VARIABLE", help="Holds the API key now; by default the preset's usual one."
)
@click.option("--key-header", default="authorization", help="For a command: the header that takes the key.")
@click.option(
    "--prices", nargs=2, type=float, default=(5, 25), help="Dollars for a million tokens, in and out."
)
@click.option("--allow-host", "hosts", multiple=True, metavar="HOST", help="It may reach this too.")
@click.option("--own-sign-in", is_flag=True, help="Give it a copy of its sign-in, in place of a key.")
@pass_invocation
def add(call: Invocation, name: str, key_env: str | None, prices: tuple[float, float], **values: Any) -> None:
    """Add an agent. Its key is stored encrypted, and never reaches it."""
    values["preset"] = values["preset"] or (name if name in PRESETS else "")
    if (preset := PRESETS.get(values["preset"])) and not values["own_sign_in"]:
        values["model_url"] = values["model_url"] or os.environ.get(preset.url_variable) or preset.model_url
    key = os.environ.get(
        key_env or (preset.key_variable if preset and values["model_url"] else ""), ""
    ).strip()
    if key_env and not (key and values["model_url"]):
        raise Invalid("INVALID_REQUEST", f"--key-env needs a --model-url, and a key in {key_env}.")
    with as_refusals(Path.cwd()):
        values["command"] = values["command"] and CommandAgent.parse(values["command"]).label
    agent = agents.add_agent(call.actor, name, key, input_price=prices[0], output_price=prices[1], **values)
    text = f"Added {agent}. {_reach(agent)} `rice-factor doctor` tries it."
    if preset and not (key or agent.own_sign_in):
        text += (
            f"\nIt has no key, as {preset.key_variable} is not set. If it "
            "needs one, remove it and add it again."
        )
    call.answer(AgentOut.model_validate(agent), text)


@agent_command.command("list")
@pass_invocation
def list_agents(call: Invocation) -> None:
    """List the named agents, and what each can reach."""
    found = list(Agent.objects.all())
    text = table((each.name, each.preset or each.command, _reach(each)) for each in found)
    presets = f"No agent yet. `rice-factor agent add NAME` has presets for {', '.join(PRESETS)}."
    call.answer(
        {"items": [AgentOut.model_validate(each) for each in found], "presets": list(PRESETS)},
        text or presets,
    )


@agent_command.command("remove")
@click.argument("name")
@pass_invocation
def remove(call: Invocation, name: str) -> None:
    """Forget an agent and its key."""
    agents.remove_agent(call.actor, name)
    call.answer({"name": name}, f"Removed {name}.")


def _reach(agent: Agent) -> str:
    if agent.own_sign_in:
        preset = PRESETS[agent.preset]
        hosts = ", ".join([*preset.sign_in_hosts, *agent.hosts]) or "no host"
        return (
            f"Its shell can read a copy of ~/{preset.sign_in[0]}, and reach {hosts}. Only it counts its cost."
        )
    return f"It reaches only: {', '.join(filter(None, [agent.model_url, *agent.hosts])) or 'nothing'}."
