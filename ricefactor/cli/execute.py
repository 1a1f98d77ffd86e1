"""The commands that land an approved change."""

import click

from executor.code import ExecutionMode
from ricefactor.approvals import gate
from ricefactor.approvals.models import Status
from ricefactor.artifacts.actions import find_artifact
from ricefactor.artifacts.models import CHANGE_TYPES, LANDING_QUEUE, Artifact
from ricefactor.artifacts.running import start_run
from ricefactor.cli.invocation import Invocation, pass_invocation
from ricefactor.cli.output import table
from ricefactor.landing.watching import keep_up_with
from ricefactor.lib.errors import Refusal
from ricefactor.runs.dispatch import resume

_id = click.argument("id", required=False)
_dry_run = click.option(
    "--dry-run", is_flag=True, help="Check everything and save the diff, but change nothing."
)
_commit = click.option("--commit", is_flag=True, help="Commit the touched files, naming who approved.")


@click.command("apply")
@_id
@_dry_run
@_commit
@pass_invocation
def apply_command(call: Invocation, id: str | None, dry_run: bool, commit: bool) -> None:
    """Land an approved change; without ID, the only approved Diff."""
    _execute(call, choose_artifact(call, id, "Diff", allowed=CHANGE_TYPES), dry_run, commit)


@click.command("scaffold")
@_id
@_dry_run
@_commit
@pass_invocation
def scaffold_command(call: Invocation, id: str | None, dry_run: bool, commit: bool) -> None:
    """Create the files of an approved ScaffoldPlan. Existing files are skipped."""
    _execute(call, choose_artifact(call, id, "ScaffoldPlan"), dry_run, commit)


@click.command("refactor")
@click.argument("mode", type=click.Choice(["dry-run", "apply"]))
@_id
@_commit
@pass_invocation
def refactor_command(call: Invocation, mode: str, id: str | None, commit: bool) -> None:
    """Dry-run or apply an approved RefactorPlan."""
    _execute(call, choose_artifact(call, id, "RefactorPlan"), mode == "dry-run", commit)


def choose_artifact(
    call: Invocation, identifier: str | None, wanted: str, allowed: tuple[str, ...] = ()
) -> Artifact:
    """The named artifact, or else the repository's only approved one of the wanted type."""
    if identifier:
        artifact = find_artifact(call.actor, identifier)
        if artifact.type not in (wanted, *allowed):
            raise Refusal("ARTIFACT_TYPE", f"“{artifact}” is a {artifact.type}, not a {wanted}.")
        return artifact
    approved = Artifact.objects.filter(repository=call.repository(), type=wanted, status=Status.APPROVED)
    candidates = list(approved.order_by("created_at"))
    for candidate in candidates:
        gate.refresh(candidate)
    # If all have gone stale, running one of them says so.
    found = [each for each in candidates if each.status == Status.APPROVED] or candidates[:1]
    if not found:
        raise Refusal(
            "NOT_APPROVED", f"No approved {wanted} is waiting. `rice-factor list` shows what there is."
        )
    if len(found) > 1:
        choices = table((artifact.id, artifact.title) for artifact in found)
        raise Refusal("AMBIGUOUS_ID", f"{len(found)} are approved; name one:\n{choices}\n")
    return found[0]


def _execute(call: Invocation, artifact: Artifact, dry_run: bool, commit: bool) -> None:
    mode = ExecutionMode.DRY_RUN if dry_run else ExecutionMode.APPLY
    interrupted = None if dry_run else resume(artifact.runs.filter(params__mode=mode.value))
    if interrupted and interrupted.queue == LANDING_QUEUE:
        keep_up_with(artifact.repo, patiently=False)
    call.answer_with_run(interrupted or start_run(call.actor, artifact, mode, commit=commit))
