"""Commands that propose, and show what is proposed."""

import math
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import click

from executor.code.git import find_root, git_text
from executor.code.limits import MAX_DOCUMENT_BYTES, enforce
from ricefactor.approvals import actions as review, gate, turns
from ricefactor.approvals.models import ONLY_CALLS_FOR_HELP, PROGRESS, Policy, Proposal, Status
from ricefactor.approvals.turns.listing import listed
from ricefactor.artifacts import actions
from ricefactor.artifacts.checkouts import fork_point, original_of, work_in
from ricefactor.artifacts.models import Artifact
from ricefactor.artifacts.seen import mark_seen
from ricefactor.cli.invocation import Invocation, pass_invocation
from ricefactor.cli.local_agent import local_agent
from ricefactor.cli.output import table
from ricefactor.cli.shown import answer_with, digest_shown, find, remember_shown
from ricefactor.repos.actions import find_repository
from ricefactor.repos.large_files import as_stored
from ricefactor.repos.models import Repository
from ricefactor.repos.remotes import fetch_if_possible, remote_cloned_at
from ricefactor.runs.dispatch import leaving_faults_queued, resume


@click.command("submit")
@click.argument("file", type=click.File("rb"), required=False)
@click.option("--title", default="", help="What the inbox calls it.")
@click.option("--description", help="Why; it becomes the body of the commit message.")
@click.option("--branch", default="", help="Where it is to land; by default the repository's usual branch.")
@click.option("--files", multiple=True, metavar="GLOB", help="Refuse the patch if it touches any other file.")
@click.option(
    "--from-worktree",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Instead of FILE: all that was changed in this other checkout, new files included.",
)
@click.option("--base", metavar="REV", help="With --from-worktree: the commit to compare with.")
@click.option("--revises", metavar="ID", help="Submit it as a new revision of this proposal.")
@click.option("--agent", metavar="NAME", help="Propose as this agent, who is added if new.")
@click.option("--model", default="", metavar="NAME", help="The model that wrote it.")
@pass_invocation
def submit_command(
    call: Invocation,
    file: BinaryIO | None,
    title: str,
    description: str | None,
    branch: str,
    files: tuple[str, ...],
    from_worktree: Path | None,
    base: str | None,
    revises: str | None,
    agent: str | None,
    model: str,
) -> None:
    """Propose a patch or an artifact file (JSON or YAML). FILE may be - for standard input."""
    if bool(file) == bool(from_worktree):
        raise click.UsageError("Give either FILE or --from-worktree.")
    artifact = actions.find_artifact(call.actor, revises) if revises else None
    repository = artifact.repo if artifact else _target(call, from_worktree)
    actor = local_agent(call.actor, agent, repository) if agent else call.actor
    if file:
        data = file.read(MAX_DOCUMENT_BYTES + 1)
        enforce(len(data), MAX_DOCUMENT_BYTES, "bytes in one file")
        submission = actions.Submission(file=data, files=files)
    else:
        assert from_worktree is not None
        submission = _work_of(
            from_worktree, repository, branch or (artifact.branch if artifact else ""), base, files
        )
    submission = replace(submission, description=description, branch=branch, model_name=model)
    with leaving_faults_queued(not Policy.of(repository).auto_approve_needs_no_unnoticed_fault):
        if artifact:
            actions.revise(actor, artifact, submission, title)
        else:
            artifact = actions.submit(actor, find_repository(actor, repository.name), submission, title)
    _answer_once_prepared(call, artifact)
    if not call.as_json and artifact.runs.active().filter(kind="plant_faults").exists():
        click.echo(f"To see whether its tests notice faults: rice-factor check show {artifact.pk}", err=True)


def _work_of(
    checkout: Path, repository: Repository, branch: str, base: str | None, files: tuple[str, ...]
) -> actions.Submission:
    """Return all that was changed in `checkout` since `base`, or since it left the repository's branch."""
    fetch_if_possible(repository)
    codebase = repository.codebase()
    base = (
        git_text(checkout, "rev-parse", "--verify", "--end-of-options", base)
        if base
        else fork_point(checkout, codebase.root, codebase.position(branch))
    )
    origin = {"base": base} if base and codebase.has(base) else {}
    change = as_stored(repository, work_in(checkout, base), origin.get("base") or repository.tip(branch))
    return actions.Submission(change=change, files=files, origin=origin)


def _target(call: Invocation, checkout: Path | None) -> Repository:
    """Return the repository to propose for. Inside the checkout, that is the one that it was made from."""
    if checkout and not call.repo and Path.cwd().is_relative_to(find_root(checkout)):
        return remote_cloned_at(checkout) or call.repository(original_of(find_root(checkout)))
    return call.repository()


@click.command("list")
@click.option("--status", type=click.Choice(Status.values))
@click.option("--needs-me", is_flag=True, help="Only what you can act on now, in the inbox's order.")
@click.option("--limit", type=click.IntRange(1), default=200, show_default=True)
@pass_invocation
def list_command(call: Invocation, status: str | None, needs_me: bool, limit: int) -> None:
    """List this repository's proposals, newest first; outside a repository, all of them."""
    repository = call.repository_if_any()
    rows = review.list_proposals(Proposal, call.actor, status, repository.name if repository else "")
    rows = rows.select_related("assignee")
    ordered = (
        turns.needs(call.actor, among=rows)
        if needs_me
        else rows.exclude(ONLY_CALLS_FOR_HELP).order_by("-created_at")
    )
    shown = ordered[:limit]
    for proposal in shown:
        gate.refresh(proposal)
    items = listed(call.actor, list(shown.all()))
    progress = dict(shown.values_list("pk", PROGRESS))
    lines = [
        (
            str(item.id)[:8],
            progress.get(item.id, item.status),
            item.type,
            item.author,
            item.verdict or "-",
            item.title,
        )
        for item in items
    ]
    text = table([("ID", "STATUS", "TYPE", "AUTHOR", "VERDICT", "TITLE"), *lines])
    nothing = "Nothing needs you." if needs_me else "Nothing yet. Try: rice-factor submit FILE"
    call.answer({"items": items, "next": None}, text if items else nothing)


@click.command("show")
@click.argument("id")
@pass_invocation
def show_command(call: Invocation, id: str) -> None:
    """Show a proposal, with its diff. The first characters of ID are enough."""
    proposal = find(call, id)
    gate.refresh(proposal)
    answer_with(call, proposal, with_diff=True)
    remember_shown(proposal)
    if isinstance(proposal, Artifact):
        mark_seen(call.actor, proposal.revision)


@click.command("withdraw")
@click.argument("id")
@click.option("--agent", metavar="NAME", help="As this agent, if it is the author.")
@pass_invocation
def withdraw_command(call: Invocation, id: str, agent: str | None) -> None:
    """Take your own proposal back."""
    artifact = actions.find_artifact(call.actor, id)
    review.withdraw(local_agent(call.actor, agent, artifact.repo) if agent else call.actor, artifact)
    answer_with(call, artifact)


@click.command("describe")
@click.argument("id")
@click.option("--title")
@click.option("--description")
@pass_invocation
def describe_command(call: Invocation, id: str, title: str | None, description: str | None) -> None:
    """Change a proposal's title or description. Its approvals end."""
    artifact = actions.find_artifact(call.actor, id)
    contents, was_shown = artifact.digest, digest_shown(artifact) in artifact.review_digests()
    actions.describe(call.actor, artifact, title, description)
    answer_with(call, artifact)
    if was_shown and artifact.digest == contents:  # The user has now seen the new title and description.
        remember_shown(artifact)


@click.command("prepare")
@click.argument("id")
@pass_invocation
def prepare_command(call: Invocation, id: str) -> None:
    """Prepare a stale or invalid proposal again, against the files as they are now."""
    artifact = actions.find_artifact(call.actor, id)
    if artifact.status == Status.PREPARING:
        resume(artifact.runs)
    else:
        actions.prepare_again(call.actor, artifact)
    _answer_once_prepared(call, artifact)


@click.command("undo")
@click.argument("id")
@pass_invocation
def undo_command(call: Invocation, id: str) -> None:
    """Propose the reverse of a change that has landed. It needs approval like any other."""
    _answer_once_prepared(call, actions.undo(call.actor, actions.find_artifact(call.actor, id)))


def _answer_once_prepared(call: Invocation, artifact: Artifact) -> None:
    actions.await_artifact(artifact, math.inf)
    answer_with(call, artifact, ok=artifact.status != Status.INVALID)
