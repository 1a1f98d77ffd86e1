"""Turning a revision's source into what a reviewer sees, and putting that before the gate."""

import hashlib
import json
import pickle
import sys
import tempfile
import threading
from contextlib import nullcontext
from pathlib import Path

from django.db import transaction

from executor import processes
from executor.code import Change, ConflictError, ExecutorError, Prepared, StaleChangeError
from executor.code.prepare import prepare_change
from executor.repositories import Codebase
from executor.text import storable
from ricefactor.accounts.models import User
from ricefactor.approvals import gate
from ricefactor.approvals.models import Status
from ricefactor.approvals.rulebook import rules
from ricefactor.artifacts import preparer
from ricefactor.artifacts.carrying import rebased_from, void_outdated_decisions
from ricefactor.artifacts.commits import commit_of, record_commit
from ricefactor.artifacts.large_files import prepare_large_files
from ricefactor.artifacts.merges import with_merged_commits
from ricefactor.artifacts.models import CHANGE_TYPES, Artifact, Revision
from ricefactor.audit.actions import record
from ricefactor.audit.models import AuditEntry
from ricefactor.lib.errors import Refusal
from ricefactor.repos.clones import repeat_if_clone_is_lost, require_intact_clone
from ricefactor.repos.remotes import fetch_if_possible
from ricefactor.runs.actions import enqueue
from ricefactor.runs.log import RunLog
from ricefactor.runs.models import Run
from ricefactor.web.bodies import LARGE_BYTES

#: Up to this size, a patch is prepared within its request; that is quicker than waking a worker.
_AT_ONCE_BYTES = 256 * 1024
_TIMEOUT_SECONDS = 15 * 60
#: Large patches take turns, since one takes twenty times its size in memory.
_large = threading.Lock()

#: A change, or why there is none. None stands for a document, and for work left to a worker.
PreparationResult = Prepared | Refusal | None


def prepare_at_once(artifact: Artifact, revision: Revision, made: Change | None) -> PreparationResult:
    """The outcome, if it can be had here and quickly. `made` is the change behind the source, if known."""
    if artifact.type not in CHANGE_TYPES:
        return None

    def prepare() -> PreparationResult:
        outcome = _prepare_here(artifact, revision, made)
        require_intact_clone()
        return outcome

    require_intact_clone()  # The caller may have read `made` from the clone.
    return repeat_if_clone_is_lost(artifact.repo, prepare)


def _prepare_here(artifact: Artifact, revision: Revision, made: Change | None) -> PreparationResult:
    work = _locate(artifact, revision) if artifact.repo.is_here else None
    outcome = _prepare_made(artifact, revision, work, made) if work and made else None
    if made and not revision.source and not isinstance(outcome, Prepared):
        revision.source = made.diff  # The change is not stored, so the source must hold the work.
    if outcome or not work or artifact.type == "RefactorPlan" or len(revision.source) > _AT_ONCE_BYTES:
        return outcome
    source = preparer.prepare_source(work_for(work.codebase, work.at, revision))
    return _with_commit(artifact, revision, source)


def _prepare_made(
    artifact: Artifact, revision: Revision, work: preparer.Work, made: Change
) -> PreparationResult:
    """Prepare a whole change. Returns None if its files have moved on, since its diff may still fit."""
    try:
        if revision.merge_parents and not made.files:  # A merge may add nothing but history.
            return _with_commit(artifact, revision, Prepared(made))
        with work.codebase.read(work.at) as files:
            prepared = prepare_change(files, made, revision.declared)
        is_stored = revision.pushed or revision.reprepared or revision.amendment or artifact.reverts_id
        return _with_commit(
            artifact, revision, prepared if is_stored else work.codebase.as_stored(work.at, prepared)
        )
    except (StaleChangeError, OSError):
        return None
    except ExecutorError as error:
        return Refusal(error.code, str(error))


def _locate(artifact: Artifact, revision: Revision) -> preparer.Work:
    """Settle the artifact's branch and the revision's base, where they are still open."""
    codebase = artifact.codebase()
    artifact.branch, tip = codebase.position(artifact.branch)
    if revision.stacked_on:
        revision.base = commit_of(artifact.repo.remote(), revision.stacked_on)
    else:
        revision.base = codebase.choose_base(revision.base, tip)
    return work_for(codebase, revision.base, revision)


def work_for(codebase: Codebase, at: str, revision: Revision) -> preparer.Work:
    """What it takes to prepare the revision on these files."""
    return preparer.Work(
        codebase, at, bytes(revision.source), revision.is_patch, revision.has_edits, revision.declared
    )


def _with_commit(artifact: Artifact, revision: Revision, outcome: Prepared | Refusal) -> Prepared | Refusal:
    """Do git's part here, before the transaction that stores the outcome."""
    if isinstance(outcome, Prepared) and revision.merge_parents:
        try:
            outcome = with_merged_commits(artifact.repo.remote(), revision, outcome)
        except ConflictError as error:
            return Refusal(error.code, str(error))
    if isinstance(outcome, Prepared):
        revision.artifact, revision.change = artifact, outcome.change
        if artifact.repo.is_remote:
            try:
                outcome = prepare_large_files(artifact, revision, outcome)
            except ExecutorError as error:
                return Refusal(error.code, str(error))
            revision.change = outcome.change
            record_commit(artifact.repo.remote(), revision, artifact.title)
        revision.same_as = rebased_from(artifact, revision)
    return outcome


def settle_or_enqueue(
    actor: User, artifact: Artifact, revision: Revision, outcome: PreparationResult
) -> None:
    """Make `revision` the locked artifact's current one, with its outcome or a run that will find it."""
    revision.artifact = artifact
    if outcome is not None or artifact.type not in CHANGE_TYPES:
        _settle(actor, artifact, revision, outcome)
        return
    _make_current(artifact, revision, Status.PREPARING)
    params = {"revision": revision.number, "large": len(revision.source) > LARGE_BYTES}
    title = f"Prepare: {artifact}"
    enqueue(actor, "prepare", title, repository=artifact.repo, subject_id=artifact.pk, params=params)
    record("artifact.submitted", actor, f"Submitted {revision} of {artifact}", subject=artifact)


def prepare_in_background(run: Run, log: RunLog) -> None:
    """The job for refactors, large patches, and repositories that only a worker has."""
    assert run.repository is not None
    # This comes before the lock, which a run must not hold while it waits for a remote.
    bases = Artifact.objects.filter(pk=str(run.subject_id)).values_list("current__base", flat=True)
    if not run.repository.codebase().has(bases.get()):
        fetch_if_possible(run.repository)
    with _large if run.params.get("large") else nullcontext():
        artifact = Artifact.of_run(run)
        if _is_awaited(run, artifact):
            prepared = prepare_in_subprocess(_locate(artifact, artifact.revision), log)
            _settle_if_awaited(run, artifact, _with_commit(artifact, artifact.revision, prepared))


def prepare_in_subprocess(work: preparer.Work, log: RunLog) -> Prepared:
    """Prepare in a child process, where it cannot slow the server's requests, or raise why it cannot."""
    with tempfile.TemporaryDirectory(prefix="ricefactor-") as folder:
        answer = Path(folder) / "answer"
        result = processes.run(
            [sys.executable, "-P", "-m", preparer.__name__, str(answer)],
            stdin=pickle.dumps(work),
            timeout=_TIMEOUT_SECONDS,
            on_line=lambda stream, line: log(line, "INFO" if stream == "stdout" else "WARN"),
            cancelled=log.cancelled.is_set,
        )
        if result.ending == "cancelled":
            raise Refusal("CANCELLED", "Preparing was cancelled.")
        if result.ending == "timeout":
            raise Refusal("TIMEOUT", f"Preparing took more than {_TIMEOUT_SECONDS // 60} minutes.")
        if not result.ok:
            raise Refusal("PREPARE_FAILED", f"Preparing stopped unexpectedly: {result.stderr[-500:]}")
        outcome: Prepared | Refusal = pickle.loads(answer.read_bytes())
    if isinstance(outcome, Refusal):
        raise outcome
    return outcome


def preparation_failed(run: Run) -> None:
    """Whatever ended the run is why its artifact is invalid."""
    _settle_if_awaited(run, Artifact.of_run(run), Refusal(run.error_code, "\n".join(run.errors)))


def _is_awaited(run: Run, artifact: Artifact) -> bool:
    return artifact.status == Status.PREPARING and artifact.revision.number == run.params["revision"]


@transaction.atomic
def _settle_if_awaited(run: Run, artifact: Artifact, outcome: PreparationResult) -> None:
    revision, branch = artifact.revision, artifact.branch
    artifact.lock()
    if _is_awaited(run, artifact):
        artifact.branch = branch
        _settle(revision.author, artifact, revision, outcome)


def _settle(actor: User, artifact: Artifact, revision: Revision, outcome: PreparationResult) -> None:
    if isinstance(outcome, Refusal):
        revision.error_code, revision.error_message = outcome.code, storable(str(outcome), 20_000)
        _make_current(artifact, revision, Status.INVALID)
        summary, refused = f"Refused {artifact}: {outcome}", AuditEntry.Status.REFUSED
        record("artifact.invalid", actor, summary, subject=artifact, status=refused, code=outcome.code)
        return
    if outcome is None:
        revision.digest = _document_digest(revision)
    else:
        revision.take(outcome)
    void_outdated_decisions(artifact, revision)
    _make_current(artifact, revision, Status.PENDING)
    for gather in rules().prepared:
        gather(artifact, actor)
    gate.present(artifact, actor)


def _make_current(artifact: Artifact, revision: Revision, status: Status) -> None:
    revision.save()
    terms = ("title", "description", "branch", "written_by", "model_name")
    kept = {name: getattr(artifact, name) for name in terms}
    artifact.move_to(status, current=revision, digest=revision.digest, merged_on="", merged_paths=[], **kept)


def _document_digest(revision: Revision) -> str:
    envelope = json.loads(bytes(revision.source))
    content = {key: envelope.get(key) for key in ("artifact_type", "payload", "depends_on")}
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
