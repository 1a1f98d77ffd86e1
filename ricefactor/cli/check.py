"""Commands for a repository's checks and walkthroughs, and for one proposal's results."""

import math
import shlex
from typing import Any, BinaryIO

import click
from django.core.files.storage import FileSystemStorage, default_storage

from executor.detection import Suggestion
from executor.text import counted
from ricefactor.artifacts.actions import await_artifact, find_artifact
from ricefactor.artifacts.models import Artifact
from ricefactor.checks import actions, configuration, starting
from ricefactor.checks.models import Consent
from ricefactor.checks.project_files import fetch_and_follow
from ricefactor.checks.results import gather, proof_of
from ricefactor.checks.schemas import CheckDefinition, RepositoryChecks
from ricefactor.checks.verdict import verdict_of
from ricefactor.checks.walkthrough_tries import image_path
from ricefactor.cli.detecting import adopt_command, delegate_command, detect_command
from ricefactor.cli.invocation import Invocation, pass_invocation
from ricefactor.cli.output import table
from ricefactor.cli.shown import digest_option, digest_to_accept
from ricefactor.lib.home import site_url
from ricefactor.repos.models import Repository
from ricefactor.runs.actions import await_run
from ricefactor.runs.dispatch import resume
from ricefactor.runs.models import Run

_WAIT_SECONDS = 24 * 3600


def _shell_line(words: tuple[str, ...]) -> str:
    """Return a single argument as the shell command itself, and quote several as a program's arguments."""
    return words[0] if len(words) == 1 else shlex.join(words)


def suggested_commands(suggestions: list[Suggestion], repository: Repository) -> str:
    """Return a command line to paste for each suggestion."""
    lines = []
    for each in suggestions:
        reports = [
            word
            for key in ("junit", "coverage")
            if getattr(each, key)
            for word in (f"--{key}", getattr(each, key))
        ]
        lines += [f"# {each.name}: {' '.join(each.needs.split())}"] if each.needs else []
        words = ["add", each.name, *reports] if each.name else ["setup"]
        lines.append(
            shlex.join(["rice-factor", "check", *words, "--repo", repository.name, "--", each.command])
        )
    return "\n".join(lines)


def _show_settings(call: Invocation, repository: Repository) -> None:
    fetch_and_follow(repository)
    found = RepositoryChecks.of(repository)
    rows = [
        (check.name, "required" if check.required else "optional", check.command) for check in found.checks
    ]
    rows += [
        (
            walk.name,
            "required" if walk.required else "optional",
            f"a walkthrough of {counted(len(walk.plan['steps']), 'step')}",
        )
        for walk in found.walkthroughs
    ]
    commands = {"set-up": found.environment.setup_command, "serve": found.environment.serve_command}
    commands["registries"] = " ".join(found.environment.registries.split())
    for name in ("tools", "env"):
        commands[name] = shlex.join(f"{key}={each}" for key, each in getattr(found.environment, name).items())
    commands["services"] = " ".join(found.environment.services)
    if file := found.project_file:
        commands["from the file"] = ", ".join([*file.checks, *file.walkthroughs, *file.environment])
        commands["broken file"] = file.error
    rows += [("", kind, command) for kind, command in commands.items() if command]
    call.answer(found, table(rows) or "No checks yet. Try: rice-factor check detect")


def _show_proof(call: Invocation, artifact: Artifact) -> None:
    """Wait for all of a change's evidence and print it. Exit with 1 unless the required results pass."""
    resume(artifact.runs.filter(kind="plant_faults", cancel_requested=False))  # `submit` leaves them queued.
    proof = proof_of(await_artifact(artifact, _WAIT_SECONDS), _WAIT_SECONDS)
    gathered = gather(artifact)
    results = [result for each in gathered.values() for result in each]
    failed = [each for each in results if each.outcome not in ("passed", "overridden")]
    rows = []
    for result in results:
        first, *more = result.notes or [""]
        rows += [(result.name, result.outcome.replace("_", " "), first), *(("", "", note) for note in more)]
    described = {kind.key for kind in gathered if any(each.notes for each in gathered[kind])}
    rows += [(each.label, "", each.detail) for each in verdict_of(artifact) if each.anchor not in described]
    outputs = "".join(f"== {each.name}\n{each.output}\n\n" for each in failed if not each.notes)
    call.answer(proof, outputs + (table(rows) or "No checks."), ok=not any(each.required for each in failed))


@click.group("check")
def check_command() -> None:
    """Manage the checks that run on every proposal, in a sandbox, before anyone approves it."""


for _command in (detect_command, adopt_command, delegate_command):
    check_command.add_command(_command)


@check_command.command("add")
@click.argument("name")
@click.argument("command", nargs=-1, required=True)
@click.option(
    "--required/--optional", default=True, help="Whether a failure blocks approval; by default it does."
)
@click.option("--timeout", type=int, default=600, show_default=True, help="Seconds.")
@click.option("--select", metavar="COMMAND", help="Runs only the test files that are put in for {files}.")
@click.option(
    "--fault-budget", type=int, metavar="SECONDS", help="The time for planted faults. 0 plants none."
)
@click.option("--junit", metavar="PATH", help="The JUnit XML that it writes, to follow each test.")
@click.option("--coverage", metavar="PATH", help="The Cobertura, LCOV or Go coverage report that it writes.")
@pass_invocation
def add(call: Invocation, name: str, command: tuple[str, ...], **options: Any) -> None:
    """Run COMMAND on every proposal, as in: check add tests -- python -m pytest -q"""
    given = {key: value for key, value in options.items() if value is not None}
    check = configuration.save_check(
        call.actor, call.repository(), name, command=_shell_line(command), **given
    )
    text = f"Every proposal for {check.repository} is now checked with: {check.command}"
    call.answer(CheckDefinition.model_validate(check), text)


@check_command.command("suggest")
@pass_invocation
def suggest(call: Invocation) -> None:
    """Print the commands that would add the checks which the repository's own files call for."""
    found = starting.suggestions_for(repository := call.repository())
    call.answer(found, suggested_commands(found, repository) or "Its files suggest nothing more.")


@check_command.command("try")
@click.argument("name")
@click.option("--walkthrough", is_flag=True, help="The walkthrough, if a check has the same name.")
@pass_invocation
def try_check(call: Invocation, name: str, walkthrough: bool) -> None:
    """Run the check or walkthrough NAME on the repository as it is, with no proposal."""
    run = await_run(
        starting.request_try(call.actor, call.repository(), name, walkthrough=walkthrough), math.inf
    )
    if (steps := run.result.get("steps")) and not call.as_json:
        rows = [
            (step["title"], step["variant"], _picture(run, step["image"]), step["error"]) for step in steps
        ]
        click.echo(f"{table(rows)}\nAll the pictures: {site_url(run.get_absolute_url())}")
    call.answer_with_run(run)


def _picture(run: Run, name: str) -> str:
    """Return the file of a try's screenshot, if it is on this machine."""
    is_here = name and isinstance(default_storage, FileSystemStorage)
    return default_storage.path(image_path(run, name)) if is_here else ""


@check_command.command("list")
@pass_invocation
def list_checks(call: Invocation) -> None:
    """List the repository's checks and walkthroughs."""
    _show_settings(call, call.repository())


@check_command.command("remove")
@click.argument("name")
@click.option("--walkthrough", is_flag=True, help="The walkthrough, if a check has the same name.")
@pass_invocation
def remove(call: Invocation, name: str, walkthrough: bool) -> None:
    """Stop running a check or a walkthrough."""
    repository = call.repository()
    named = [rows.filter(name=name).exists() for rows in (repository.checks, repository.walkthroughs)]
    if walkthrough or named == [False, True]:
        configuration.remove_walkthrough(call.actor, repository, name)
    else:
        configuration.remove_check(call.actor, repository, name)
    _show_settings(call, repository)


@check_command.command("setup")
@click.argument("command", nargs=-1, required=True)
@click.option(
    "--input", "inputs", multiple=True, metavar="GLOB", help="Set up again when such a file changes."
)
@pass_invocation
def setup(call: Invocation, command: tuple[str, ...], inputs: tuple[str, ...]) -> None:
    """Install dependencies with COMMAND, once, with the network. An empty one ('') removes it."""
    values = {"setup_command": _shell_line(command), "setup_inputs": "\n".join(inputs)}
    _show_settings(call, configuration.save_environment(call.actor, call.repository(), **values).repository)


@check_command.command("registries")
@click.argument("hosts", metavar="HOST...", nargs=-1, required=True)
@pass_invocation
def registries(call: Invocation, hosts: tuple[str, ...]) -> None:
    """Let agents and proposals install new dependencies from these hosts. An empty one ('') allows none."""
    saved = configuration.save_environment(call.actor, call.repository(), registries="\n".join(hosts))
    _show_settings(call, saved.repository)


@check_command.command("serve")
@click.argument("command", nargs=-1, required=True)
@click.option("--timeout", type=int, help="Seconds that the app has to start; at first 120.")
@pass_invocation
def serve(call: Invocation, command: tuple[str, ...], timeout: int | None) -> None:
    """Serve the app with COMMAND for walkthroughs. {port} and $PORT stand for its port."""
    limit = {} if timeout is None else {"serve_timeout": timeout}
    _save_environment(call, serve_command=_shell_line(command), **limit)


@check_command.command("tools")
@click.argument("tools", nargs=-1, required=True, metavar="NAME=VERSION...")
@pass_invocation
def tools(call: Invocation, tools: tuple[str, ...]) -> None:
    """Supply these programs, as in: check tools python=3.13 node=24. An empty one ('') removes all."""
    _save_environment(call, tools=configuration.parse_pairs(filter(None, tools)))


@check_command.command("services")
@click.argument("names", nargs=-1, required=True)
@pass_invocation
def services(call: Invocation, names: tuple[str, ...]) -> None:
    """Start postgresql, redis or mysql for each command. An empty name ('') removes all."""
    _save_environment(call, services=list(filter(None, names)))


@check_command.command("env")
@click.argument("variables", nargs=-1, required=True, metavar="NAME=VALUE...")
@pass_invocation
def env(call: Invocation, variables: tuple[str, ...]) -> None:
    """Give these variables, and no earlier ones, to every command. An empty one ('') removes all."""
    _save_environment(call, env=configuration.parse_pairs(filter(None, variables)))


def _save_environment(call: Invocation, **values: Any) -> None:
    _show_settings(call, configuration.save_environment(call.actor, call.repository(), **values).repository)


@check_command.command("walk")
@click.argument("name")
@click.argument("file", type=click.File("rb"))
@click.option(
    "--required/--optional", default=None, help="Whether approval waits for it; at first it does not."
)
@pass_invocation
def walk(call: Invocation, name: str, file: BinaryIO, required: bool | None) -> None:
    """Run the BrowserPlan in FILE through the app, before and after every proposal."""
    plan = configuration.read_plan(file.read(), file.name)
    _show_settings(
        call, configuration.save_walkthrough(call.actor, call.repository(), name, plan, required).repository
    )


@check_command.command("show")
@click.argument("id")
@pass_invocation
def show(call: Invocation, id: str) -> None:
    """Show a proposal's results. Exits with 1 if one blocks it."""
    _show_proof(call, find_artifact(call.actor, id))


@check_command.command("run")
@click.argument("id")
@click.option("--unsandboxed", is_flag=True, help="Where there is no sandbox, run its code without one.")
@click.option("--own-setup", is_flag=True, help="Run the set-up command on its code, with the network.")
@digest_option
@pass_invocation
def run(call: Invocation, id: str, unsandboxed: bool, own_setup: bool, digest: str | None) -> None:
    """Check a proposal again. Read it first if you use either option."""
    artifact = find_artifact(call.actor, id)
    asked = {Consent.Kind.UNSANDBOXED: unsandboxed, Consent.Kind.SETUP: own_setup}
    for kind in filter(asked.get, asked):
        actions.allow(call.actor, artifact, digest_to_accept(artifact, digest), kind)
    if not any(asked.values()):
        actions.run_again(call.actor, artifact)
    _show_proof(call, artifact)


@check_command.command("override")
@click.argument("id")
@click.argument("name")
@click.option("--reason", required=True, help="It goes into the audit log.")
@digest_option
@pass_invocation
def override(call: Invocation, id: str, name: str, reason: str, digest: str | None) -> None:
    """Let a proposal be approved although the required check NAME failed."""
    artifact = find_artifact(call.actor, id)
    actions.override(call.actor, artifact, digest_to_accept(artifact, digest), name, reason)
    call.answer(proof_of(artifact), f"The check {name} no longer blocks “{artifact}”.")
