"""What is written down about a change that lands: its commit message, its run's end, and its audit entry."""

from typing import Any

from django.utils import timezone

from executor.code import Change, CommitInfo, ExecutionMode
from executor.repositories import Step
from ricefactor.approvals.models import Status
from ricefactor.artifacts.commits import Merged
from ricefactor.artifacts.models import Artifact
from ricefactor.artifacts.running import EXECUTORS
from ricefactor.audit.actions import record
from ricefactor.audit.models import AuditEntry
from ricefactor.lib.errors import Refusal
from ricefactor.runs.ending import succeed
from ricefactor.runs.log import RunLog
from ricefactor.runs.models import Run


def approved_change(artifact: Artifact) -> Change:
    """The stored change, once it is known to be the one with the artifact's digest."""
    change = artifact.revision.change
    if change is None or change.digest != artifact.digest:
        raise Refusal("DIGEST_MISMATCH", "The stored change is not the one that was approved.")
    return change


def step_for(run: Run, merged: Merged, approvers: list[str]) -> Step:
    """What the repository is to be given."""
    artifact = merged.artifact
    author, *co_authors = artifact.commit_authors or [""]
    trailers = {"Proposed-by": artifact.author.username, "Rice-Factor-Artifact": str(artifact.pk)}
    others = "\n".join(f"Co-authored-by: {name}" for name in co_authors)
    message = "\n\n".join(filter(None, [artifact.title, artifact.description, others]))
    commit = CommitInfo(message, approvers, trailers, author) if run.params["commit"] else None
    return Step(str(run.pk), merged.change, commit, merged.tree, written=run.params.get("written", False))


def record_success(
    run: Run, log: RunLog, artifact: Artifact, approvers: list[str], commit: str | None, **details: Any
) -> None:
    """Inside a transaction: end the run, and mark the artifact as applied unless this was a dry run."""
    applied = run.params["mode"] == ExecutionMode.APPLY.value
    if applied:
        artifact.move_to(Status.APPLIED, commit=commit or "")
        # The change has landed, whatever has happened to the run's lease meanwhile.
        Run.objects.filter(pk=run.pk).update(status=Run.Status.RUNNING, attempts=run.attempts)
    run.result, run.errors, run.error_code = {"commit": commit}, [], ""
    if not artifact.revision.files:
        log("There was nothing to change, so nothing was written.")
    else:
        log("Applied." if applied else "Dry run: nothing was written.")
    if succeed(run, log):
        summary = f"{'Applied' if applied else 'Dry run of'} {artifact}"
        _audit(
            run, artifact, summary, AuditEntry.Status.SUCCESS, approved_by=approvers, commit=commit, **details
        )


def record_failure(run: Run) -> None:
    """Audit a run that was refused, failed or lost."""
    summary = f"{run.title} failed: {' '.join(run.errors)}"
    _audit(run, Artifact.of_run(run), summary, AuditEntry.Status.FAILURE, code=run.error_code)


def _audit(run: Run, artifact: Artifact, summary: str, status: str, **details: Any) -> None:
    record(
        "artifact.executed",
        run.requested_by,
        summary,
        subject=artifact,
        repository=artifact.repo,
        status=status,
        executor=EXECUTORS[artifact.type],
        mode=run.params["mode"],
        diff=run.diffs[0] if run.diffs else None,
        files_affected=artifact.touched_paths(),
        duration_ms=int((timezone.now() - (run.started_at or run.created_at)).total_seconds() * 1000),
        digest=artifact.digest if run.params["digest"] in artifact.digests() else run.params["digest"],
        branch=artifact.branch,
        run=run.pk,
        **details,
    )
