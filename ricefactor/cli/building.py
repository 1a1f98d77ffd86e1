"""Running a build from the command line, and saying how it went."""

import math
import shlex
from collections.abc import Sequence
from pathlib import Path

import click

from ricefactor.builds import actions
from ricefactor.builds.actions import LocalOptions
from ricefactor.builds.agents import checked_command, checked_hosts, chosen_name
from ricefactor.builds.models import Build
from ricefactor.builds.reading import as_refusals, current_digest
from ricefactor.builds.schemas import describe_build
from ricefactor.cli.invocation import Invocation
from ricefactor.cli.output import table, visible
from ricefactor.lib.home import site_url
from ricefactor.runs import dispatch
from ricefactor.runs.log import RunLog
from ricefactor.runs.models import Run
from ricefactor.spending.holding import is_held, review_holds


def local_options(
    agent_command: str,
    allow_unsandboxed: bool,
    overrides: dict[str, object],
    agent: str,
    allow_host: Sequence[str],
) -> LocalOptions:
    """The agent's files are looked up now, since the build may be resumed from another folder."""
    if agent and agent_command:
        raise click.UsageError("Give either --agent or --agent-command.")
    with as_refusals(Path.cwd()):
        command = checked_command(agent_command)
    return LocalOptions(command, allow_unsandboxed, overrides, checked_hosts(allow_host))


def show_progress() -> None:
    """A build takes a while, so its log goes to standard error even with `--json`."""
    RunLog.echo = lambda line: click.echo(visible(line), err=True)


def build(call: Invocation, directory: Path, force: bool, local: LocalOptions, agent: str) -> None:
    """Start a build, unless a crash has left this very one waiting."""
    show_progress()
    repository = call.repository()
    folder = repository.locate(directory)
    left = Build.objects.filter(
        repository=repository,
        force=force,
        implements=None,
        task="",
        agent_name=chosen_name(agent, local.agent_command),
        run__status=Run.Status.QUEUED,
    )
    for each in left.filter(agent_command=local.agent_command, allow_unsandboxed=local.allow_unsandboxed):
        same = repository.root / each.path == folder and each.overrides == local.overrides
        same = same and each.allowed_hosts == local.allowed_hosts
        if same and current_digest(repository, each.path, each.overrides) == each.digest:
            dispatch.resume(each.runs)
            answer_with(call, each)
            return
    answer_with(
        call,
        actions.request_build(call.actor, repository, str(folder), force=force, local=local, agent=agent),
    )


def resume(call: Invocation, identifier: str) -> None:
    """Go on with a build that failed, or that a crash left queued."""
    show_progress()
    found = actions.find_build(call.actor, identifier)
    if is_held(found.run):  # With no worker, nothing else notices that the month has turned.
        review_holds()
    elif not dispatch.resume(found.runs):
        actions.resume_build(call.actor, found)
    answer_with(call, found)


def cancel(call: Invocation, identifier: str) -> None:
    """Ask a build to stop, and wait a little for it to."""
    found = actions.find_build(call.actor, identifier)
    actions.cancel_build(call.actor, found)
    actions.await_build(found, 30)
    call.answer(describe_build(found), f"{found}: {'stopping' if found.is_active else 'stopped'}.")


def next_steps(build: Build) -> str:
    """How to review the build's diff."""
    if build.result is None:
        return ""
    short, url = str(build.result.pk)[:8], site_url(build.result.get_absolute_url())
    commands = "\n".join(f"  rice-factor {verb} {short}" for verb in ("show", "approve", "apply"))
    return f"The diff waits at {url}, or:\n{commands}"


def answer_with(call: Invocation, build: Build) -> None:
    """Wait for its end, and print how it went."""
    build.refresh_from_db()
    document = describe_build(actions.await_build(build, math.inf))
    shared = document.error.message if document.error else None
    causes = {each.name: each.error for each in document.recipes if each.error and each.error != shared}
    rows = table(
        (each.name, each.status, " ".join(causes.get(each.name, "").split()))
        for each in document.recipes
        if not build.task
    )
    cost = f" It cost ${document.cost_usd:.2f}." if document.cost_usd else ""
    ending = f"failed. {document.error.message} [{document.error.code}]" if document.error else "done."
    if build.is_active:
        ending = f"waits. {document.waiting_reason}"
    elif build.has_a_question and document.error:
        ending = f"{document.error.message}\nAnswer with: rice-factor task --to {str(build.pk)[:8]} TEXT\n"
    elif build.has_kept_work:
        command = "rice-factor task --to {} TEXT" if build.task else "recipe-executor resume {}"
        ending += f"\nThe work so far is kept. Go on with: {command.format(str(build.pk)[:8])}\n"
    rows = "" if build.task else f"\n{rows}\n"
    text = f"{rows}\n{build} ({str(build.pk)[:8]}): {ending}{cost}\n{next_steps(build)}".rstrip()
    for each in document.refused_hosts:
        if not (each.allowed_by or build.is_over):
            command = shlex.join(["rice-factor", "agent", "allow", str(build.pk)[:8], each.host])
            text += f"\nThe agent was refused a host. To allow it: {command}"
    call.answer(document, text, ok=document.status == Run.Status.SUCCESS)
