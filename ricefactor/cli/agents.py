"""`rice-factor task` and `rice-factor agent`."""

from pathlib import Path
from typing import Any

import click

from executor.agents import PERMISSIONS, PRESETS, ConfinedAgent, SetupError
from ricefactor.builds import agents, hosts, tasking
from ricefactor.builds.actions import find_build
from ricefactor.builds.models import Agent
from ricefactor.builds.reading import as_refusals
from ricefactor.builds.schemas import AgentOut
from ricefactor.cli.building import answer_with, local_options, show_progress
from ricefactor.cli.invocation import Invocation, pass_invocation
from ricefactor.cli.output import table
from ricefactor.cli.recipe_executor import agent_options


@click.command("task")
@click.argument("text")
@click.option("--to", metavar="ID", help="TEXT is an answer, or a correction, for this task.")
@agent_options
@pass_invocation
def task_command(call: Invocation, text: str, to: str | None, **options: Any) -> None:
    """Have an agent do what TEXT asks, confined to a private clone. The result is a proposal."""
    show_progress()
    if to is not None:
        parameters = click.get_current_context().command.params
        if given := [each.opts[0] for each in parameters if options.get(each.name or "")]:
            raise click.UsageError(
                f"{', '.join(given)} cannot be used with --to: a task keeps the agent, hosts and settings "
                "that it started with. Start a new task to change them."
            )
        build = find_build(call.actor, to)
        if call.repo and call.repository() != build.repo:
            raise click.UsageError(f"That task is in {build.repo.name}, and --repo names another repository.")
        tasking.tell(call.actor, build, text)
    else:
        local = local_options(**options)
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
@click.option("--model-url", default="", help="The base URL of the model's API; by default the preset's.")
@click.option(
    "--key-env", metavar="VARIABLE", help="Holds the API key now; by default the preset's usual one."
)
@click.option(
    "--key-header",
    default="",
    help="The header that takes the key; by default the preset's. `authorization` sends a bearer token.",
)
@click.option(
    "--prices", nargs=2, type=float, default=(5, 25), help="Dollars for a million tokens, in and out."
)
@click.option("--allow-host", "hosts", multiple=True, metavar="HOST", help="It may reach this too.")
@click.option(
    "--allow-provider-tool",
    "provider_tools",
    multiple=True,
    metavar="NAME",
    help=f"Its model's provider may run this for it, and so send code elsewhere: {', '.join(PERMISSIONS)}.",
)
@click.option("--own-sign-in", is_flag=True, help="Use the sign-in of claude or codex, even if a key is set.")
@click.option("--own-keys-only", is_flag=True, help="Store no team key; each person needs their own.")
@click.option("--only-challenges", is_flag=True, help="Keep it for the challenger, and offer it for no task.")
@pass_invocation
def add(call: Invocation, name: str, key_env: str | None, prices: tuple[float, float], **values: Any) -> None:
    """Add an agent. Its key is stored encrypted. Neither a key nor a sign-in ever reaches the agent.

    With no key in the environment, `rice-factor agent add claude` uses the sign-in of the `claude` CLI.
    """
    values["preset"] = values["preset"] or (name if name in PRESETS else "")
    with as_refusals(Path.cwd()):
        values["command"] = agents.checked_command(values["command"])
    values = agents.from_environment(values, key_env or "")
    preset, key = PRESETS.get(values["preset"]), values["key"]
    agent = agents.add_agent(call.actor, name, input_price=prices[0], output_price=prices[1], **values)
    text = f"Added {agent}. {_reach(agent)} `rice-factor doctor` tries it."
    try:
        ConfinedAgent.find_command(agents.profile_of(agent))
    except SetupError as error:
        # Only warn, since the workers that run the agent may be on other machines.
        text += f"\n{error}"
    if preset and not (key or agent.own_sign_in or agent.own_keys_only):
        or_sign_in = ", or with --own-sign-in once you have signed in" if preset.sign_in else ""
        text += (
            f"\nIt has no key, as {preset.key_variable} is not set. If it "
            f"needs one, remove it and add it again with that set{or_sign_in}."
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


@agent_command.command("allow")
@click.argument("id")
@click.argument("host")
@pass_invocation
def allow(call: Invocation, id: str, host: str) -> None:
    """Let the agent of the task ID reach a HOST that it was refused, and have it go on."""
    show_progress()
    build = find_build(call.actor, id)
    hosts.allow_host(call.actor, build, host)
    answer_with(call, build)


@agent_command.command("remove")
@click.argument("name")
@pass_invocation
def remove(call: Invocation, name: str) -> None:
    """Forget an agent and its key."""
    agents.remove_agent(call.actor, name)
    call.answer({"name": name}, f"Removed {name}.")


def _reach(agent: Agent) -> str:
    places = ", ".join(filter(None, [agents.model_url_of(agent), *agent.hosts]))
    text = f"It reaches only: {places}." if places else "It reaches no host."
    if agent.own_sign_in:
        if not (sign_in := PRESETS[agent.preset].sign_in):
            return "It cannot run: the gateway cannot hold its sign-in. Add it again with a key."
        text += f" The gateway uses the sign-in in {sign_in.path}."
    if agent.own_keys_only:
        text += " It has no team key, so each person needs their own."
    if agent.provider_tools:
        text += f" Its provider may also run: {', '.join(agent.provider_tools)}."
    return text
