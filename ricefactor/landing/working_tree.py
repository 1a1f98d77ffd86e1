"""The job that writes to a working tree, and the recovery that keeps tree and database in agreement.

The engine's journal outlives the write until the database has recorded it. So after a crash at any
point, the journal says whether the change landed, and `_recover` finishes the bookkeeping.
"""

import logging
import uuid
from contextlib import suppress

from django.db import transaction

from executor.code import (
    Change,
    ExecutionMode,
    ExecutorError,
    RepositoryBusyError,
    StaleChangeError,
    apply as engine,
)
from executor.code.audit import save_diff
from executor.code.git import Position
from executor.repositories import Codebase
from ricefactor.approvals import gate
from ricefactor.approvals.gate import standing
from ricefactor.approvals.models import REVIEWABLE
from ricefactor.approvals.rulebook import rules
from ricefactor.artifacts.commits import Merged
from ricefactor.artifacts.models import Artifact
from ricefactor.artifacts.requirements import Attempt, refactors_give_the_same_diff
from ricefactor.artifacts.running import EXECUTORS
from ricefactor.artifacts.staleness import catch_up, mark_stale
from ricefactor.audit.actions import record
from ricefactor.landing.recording import approved_change, record_success, step_for
from ricefactor.lib.errors import Refusal
from ricefactor.repos.models import Repository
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
        if not Run.objects.filter(pk=run.pk, attempts=run.attempts, status=Run.Status.RUNNING).exists():
            return  # Recovery has just completed it, or another attempt has taken over.
        artifact = Artifact.of_run(run)
        try:
            approvers, commit = _carry_out(run, log, artifact)
        except StaleChangeError as error:
            mark_stale(artifact, str(error))
            raise
        with transaction.atomic():
            record_success(run, log, artifact, approvers, commit)
        engine.finish(root, str(run.pk))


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


def _carry_out(run: Run, log: RunLog, artifact: Artifact) -> tuple[list[str], str | None]:
    """Returns who approved, and the commit if one was made."""
    codebase, written = artifact.codebase(), run.params.get("written")
    onto = Position(artifact.branch, "")
    if written:
        applied = artifact.repo.audit_entries.filter(
            subject_id=artifact.pk, action="artifact.executed", status="success"
        )
        approvers = applied.latest("seq").details["approved_by"]
    else:
        _catch_up(artifact, codebase)
        approvers = gate.require_approved(artifact, run.params["digest"]).approvers
    log(f"Digest {artifact.digest[:12]} is approved by {', '.join(approvers)}.")
    change = approved_change(artifact)
    attempt = Attempt(codebase, onto, [Merged(artifact, "", "", change)], run, log)
    if run.params["mode"] == ExecutionMode.DRY_RUN.value:
        refactors_give_the_same_diff(attempt)
        with codebase.read("") as files:
            engine.check_applicable(files, change, commit=run.params["commit"], branch=artifact.branch)
        run.diffs = _keep_diff(run, artifact, change)
        for file in change.files:
            log(f"Would change {file.path}")
        return approvers, None
    for requirement in () if written else rules().landing:
        requirement(attempt)

    def ready(commits: list[str]) -> None:
        if log.cancelled.is_set():
            raise Refusal("CANCELLED", "The run was cancelled before anything was written.")
        run.diffs = _keep_diff(run, artifact, change)

    [commit] = codebase.land(onto, [step_for(run, attempt.changes[0], approvers)], ready, log)
    return approvers, commit


def _catch_up(artifact: Artifact, codebase: Codebase) -> None:
    """Refuse on another branch, and merge with what an earlier apply has just written if policy allows."""
    codebase.position(artifact.branch)
    change = artifact.revision.change
    if change and (changed := change.stale_paths(codebase.root)) and artifact.status in REVIEWABLE:
        with transaction.atomic():
            artifact.lock()
            catch_up(artifact, changed)


def _keep_diff(run: Run, artifact: Artifact, change: Change) -> list[str]:
    if not artifact.repo.mirror_audit:
        return []
    executor = EXECUTORS[artifact.type].removesuffix("_executor")
    name = f"{run.created_at:%Y%m%d_%H%M%S}_{executor}_{run.pk.hex[:8]}"
    return [str(save_diff(artifact.repo.root, name, change.diff).relative_to(artifact.repo.root))]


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
        if run.params["digest"] not in artifact.digests() or artifact.revision.change is None:
            summary = f"An interrupted apply of an earlier revision of {artifact} had landed"
            digest = run.params["digest"]
            record(
                "apply.recovered", None, summary, subject=artifact, run=run.pk, digest=digest, commit=commit
            )
            return
        log("Recovered after an interruption: the change had landed whole.", "WARN")
        run.diffs = _keep_diff(run, artifact, artifact.revision.change)
        record_success(run, log, artifact, standing(artifact).approvers, commit)
