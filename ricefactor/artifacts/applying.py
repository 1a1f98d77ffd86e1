"""The job that writes an approved change, and the recovery that keeps tree and database in agreement.

The engine's journal outlives the write until the database has recorded it. So after a crash at any
point, the journal says whether the change landed, and `_recover` finishes the bookkeeping.
"""

import logging
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

from django.db import transaction
from django.utils import timezone

from executor.code import apply as engine
from executor.code.audit import save_diff
from executor.code.change import Change
from executor.code.errors import ExecutorError, RepositoryBusyError, StaleChangeError
from executor.code.port import ExecutionMode
from executor.code.worktree import tree_fingerprint
from ricefactor import quick
from ricefactor.approvals import gate
from ricefactor.approvals.models import Status
from ricefactor.approvals.policy import standing
from ricefactor.artifacts import signals
from ricefactor.artifacts.isolation import prepare_in_subprocess
from ricefactor.artifacts.models import Artifact
from ricefactor.artifacts.running import EXECUTORS
from ricefactor.artifacts.staleness import mark_stale
from ricefactor.audit.actions import record
from ricefactor.audit.models import AuditEntry
from ricefactor.errors import Refusal
from ricefactor.repos.models import Repository
from ricefactor.runs.ending import succeed
from ricefactor.runs.log import RunLog
from ricefactor.runs.models import Run

logger = logging.getLogger(__name__)

#: Required checks may run again under the lock, so a turn can be long in coming.
_LOCK_SECONDS = 3600


def execute_change(run: Run, log: RunLog) -> None:
    """Dry-run or apply the run's artifact, taking turns with everything else on its repository."""
    assert run.repository is not None
    root = run.repository.root
    with engine.repository_lock(root, f"run {run.pk} ({run.title})", timeout=_LOCK_SECONDS):
        _recover(run.repository)
        if not quick.first(Run, id=run.pk, attempts=run.attempts, status=Run.Status.RUNNING):
            return  # Recovery has just completed it, or another attempt has taken over.
        artifact = Artifact.of_run(run)
        approvers = gate.require_approved(artifact, run.params["digest"]).approvers
        log(f"Digest {artifact.digest[:12]} is approved by {', '.join(approvers)}.")
        try:
            commit = _carry_out(run, log, artifact, approvers)
        except StaleChangeError as error:
            mark_stale(artifact, str(error))
            raise
        with transaction.atomic():
            _record_success(run, log, artifact, approvers, commit)
        engine.finish(root, str(run.pk))


def execution_failed(run: Run) -> None:
    """Audit a run that was refused, failed or lost."""
    artifact = Artifact.of_run(run)
    summary = f"{run.title} failed: {' '.join(run.errors)}"
    _audit(run, artifact, summary, AuditEntry.Status.FAILURE, code=run.error_code)


def recover_repositories() -> None:
    """Settle every interrupted apply on this machine, without waiting for its run to be tried again."""
    for repository in Repository.objects.all():
        try:
            if repository.is_local and engine.has_journal(repository.root):
                with engine.repository_lock(repository.root, "recovery", timeout=0):
                    _recover(repository)
        except RepositoryBusyError:
            pass  # The apply is still under way.
        except (ExecutorError, OSError) as error:  # Its own applies will refuse; the others need not.
            logger.warning("%s cannot be checked for an interrupted apply: %s", repository, error)


def _carry_out(run: Run, log: RunLog, artifact: Artifact, approvers: list[str]) -> str | None:
    """Returns the commit, if one was made."""
    root, change = artifact.repo.root, artifact.revision.change
    if change is None or change.digest != run.params["digest"]:
        raise Refusal("DIGEST_MISMATCH", "The stored change is not the one that was approved.")
    _confirm_refactor(root, artifact, change, log)
    if run.params["mode"] == ExecutionMode.DRY_RUN.value:
        engine.check_applicable(root, change, commit=run.params["commit"])
        run.diffs = _keep_diff(run, artifact, change)
        for file in change.files:
            log(f"Would change {file.path}")
        return None
    signals.applying.send(Artifact, artifact=artifact, run=run, log=log)
    if log.cancelled.is_set():
        raise Refusal("CANCELLED", "The run was cancelled before anything was written.")
    run.diffs = _keep_diff(run, artifact, change)
    trailers = {"Proposed-by": artifact.author.username, "Rice-Factor-Artifact": str(artifact.pk)}
    commit = engine.CommitInfo(artifact.title, approvers, trailers) if run.params["commit"] else None
    return engine.apply_change(root, change, apply_id=str(run.pk), commit=commit, log=log).commit


def _confirm_refactor(root: Path, artifact: Artifact, change: Change, log: RunLog) -> None:
    """A refactor depends on the whole tree: a new caller elsewhere would be left broken."""
    if artifact.revision.tree and artifact.revision.tree != tree_fingerprint(root):
        log("The repository has changed since this was prepared; preparing it again to compare.")
        try:
            digest = prepare_in_subprocess(root, artifact.revision, log).change.digest
        except Refusal as error:
            raise StaleChangeError(f"The plan can no longer be prepared: {error}") from None
        if digest != change.digest:
            raise StaleChangeError("The plan no longer gives the approved diff. Prepare it again.")


def _keep_diff(run: Run, artifact: Artifact, change: Change) -> list[str]:
    if not artifact.repo.mirror_audit:
        return []
    executor = EXECUTORS[artifact.type].removesuffix("_executor")
    name = f"{run.created_at:%Y%m%d_%H%M%S}_{executor}_{run.pk.hex[:8]}"
    return [str(save_diff(artifact.repo.root, name, change.diff).relative_to(artifact.repo.root))]


def _record_success(
    run: Run, log: RunLog, artifact: Artifact, approvers: list[str], commit: str | None
) -> None:
    applied = run.params["mode"] == ExecutionMode.APPLY.value
    if applied:
        artifact.move_to(Status.APPLIED)
        if commit:
            quick.update(Artifact, {"proposal_ptr": artifact.pk}, commit=commit)
        # The change has landed, whatever has happened to the run's lease meanwhile.
        quick.update(Run, {"id": run.pk}, status=Run.Status.RUNNING, attempts=run.attempts)
    run.result, run.errors, run.error_code = {"commit": commit}, [], ""
    log("Applied." if applied else "Dry run: nothing was written.")
    if succeed(run, log):
        summary = f"{'Applied' if applied else 'Dry run of'} {artifact}"
        _audit(run, artifact, summary, AuditEntry.Status.SUCCESS, approved_by=approvers, commit=commit)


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
        files_affected=artifact.revision.files,
        duration_ms=int((timezone.now() - (run.started_at or run.created_at)).total_seconds() * 1000),
        digest=run.params["digest"],
        run=run.pk,
        **details,
    )


def _recover(repository: Repository) -> None:
    """Under the repository's lock: finish or undo an interrupted apply, and record which."""
    recovered = engine.recover(repository.root)
    if recovered is None:
        return
    run = None
    with suppress(ValueError):  # The library's applies have no run.
        run = Run.objects.filter(pk=uuid.UUID(recovered.apply_id)).first()
    if not recovered.landed or recovered.conflicts:
        outcome = "had landed" if recovered.landed else "was rolled back"
        edited = f"; left as edited since: {', '.join(recovered.conflicts)}" if recovered.conflicts else ""
        summary = f"An interrupted apply {outcome}{edited}"
        record("apply.recovered", None, summary, subject=repository, run=recovered.apply_id)
    if recovered.landed and run and run.status != Run.Status.SUCCESS:
        _record_landing(run, recovered.commit)
    engine.finish(repository.root, recovered.apply_id)


def _record_landing(run: Run, commit: str | None) -> None:
    """Catch the database up with an apply that landed unrecorded. Its run may have been cancelled since."""
    artifact, log = Artifact.of_run(run), RunLog(run)
    with transaction.atomic():
        artifact.lock()
        if artifact.digest != run.params["digest"] or artifact.revision.change is None:
            summary = f"An interrupted apply of an earlier revision of {artifact} had landed"
            digest = run.params["digest"]
            record(
                "apply.recovered", None, summary, subject=artifact, run=run.pk, digest=digest, commit=commit
            )
            return
        log("Recovered after an interruption: the change had landed whole.", "WARN")
        run.diffs = _keep_diff(run, artifact, artifact.revision.change)
        _record_success(run, log, artifact, standing(artifact).approvers, commit)
