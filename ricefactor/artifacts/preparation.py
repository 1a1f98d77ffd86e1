"""Turning a revision's source into what a reviewer sees, and putting that before the gate."""

import hashlib
import json
from contextlib import suppress

from django.db import transaction

from executor.code.change import Change, Prepared
from executor.code.errors import ExecutorError
from executor.code.prepare import prepare_change
from ricefactor import quick
from ricefactor.accounts.models import User
from ricefactor.approvals import gate
from ricefactor.approvals.models import Proposal, Status
from ricefactor.artifacts import signals
from ricefactor.artifacts.isolated import prepare_source
from ricefactor.artifacts.isolation import prepare_in_subprocess
from ricefactor.artifacts.models import CHANGE_TYPES, Artifact, Revision
from ricefactor.artifacts.packing import pack
from ricefactor.audit.actions import record
from ricefactor.audit.models import AuditEntry
from ricefactor.errors import Refusal
from ricefactor.runs.actions import enqueue
from ricefactor.runs.log import RunLog
from ricefactor.runs.models import Run
from ricefactor.text import storable, storable_json

#: Up to this size, a patch is prepared within its request; that is quicker than waking a worker.
_AT_ONCE_BYTES = 256 * 1024

#: A change, or why there is none. None stands for a document, and for work left to a worker.
Outcome = Prepared | Refusal | None


def prepare_at_once(artifact: Artifact, revision: Revision, made: Change | None) -> Outcome:
    """The outcome, if it can be had here and quickly. `made` is the change behind the source, if known."""
    if artifact.type not in CHANGE_TYPES or not artifact.repo.is_local:
        return None
    root = artifact.repo.root
    # If the files have moved on or a rule is broken, the source below still fits, or says why not.
    with suppress(ExecutorError, OSError):
        if made is not None:
            return prepare_change(root, made, revision.declared)
    if artifact.type == "RefactorPlan" or len(revision.source) > _AT_ONCE_BYTES:
        return None
    return prepare_source(root, bytes(revision.source), revision.is_patch, revision.declared)


def settle_or_enqueue(actor: User, artifact: Artifact, revision: Revision, outcome: Outcome) -> None:
    """Make `revision` the locked artifact's current one, with its outcome or a run that will find it."""
    revision.artifact = artifact
    if outcome is not None or artifact.type not in CHANGE_TYPES:
        _settle(actor, artifact, revision, outcome)
        return
    _make_current(artifact, revision, Status.PREPARING)
    params = {"revision": revision.number}
    title = f"Prepare: {artifact}"
    enqueue(actor, "prepare", title, repository=artifact.repo, subject_id=artifact.pk, params=params)
    record("artifact.submitted", actor, f"Submitted {revision} of {artifact}", subject=artifact)


def prepare_in_background(run: Run, log: RunLog) -> None:
    """The job for refactors, large patches, and repositories that only a worker has."""
    artifact = Artifact.of_run(run)
    revision = artifact.revisions.get(number=run.params["revision"])
    _settle_if_awaited(run, prepare_in_subprocess(artifact.repo.root, revision, log))


def preparation_failed(run: Run) -> None:
    """Whatever ended the run is why its artifact is invalid."""
    _settle_if_awaited(run, Refusal(run.error_code, "\n".join(run.errors)))


@transaction.atomic
def _settle_if_awaited(run: Run, outcome: Outcome) -> None:
    artifact = Artifact.of_run(run)
    artifact.lock()
    if artifact.status == Status.PREPARING and artifact.revision.number == run.params["revision"]:
        _settle(artifact.revision.author, artifact, artifact.revision, outcome)


def _settle(actor: User, artifact: Artifact, revision: Revision, outcome: Outcome) -> None:
    if isinstance(outcome, Refusal):
        revision.error_code, revision.error_message = outcome.code, storable(str(outcome), 20_000)
        _make_current(artifact, revision, Status.INVALID)
        summary, refused = f"Refused {artifact}: {outcome}", AuditEntry.Status.REFUSED
        record("artifact.invalid", actor, summary, subject=artifact, status=refused, code=outcome.code)
        return
    if outcome is None:
        revision.digest = _document_digest(revision)
    else:
        _store(revision, outcome)
    _make_current(artifact, revision, Status.PENDING)
    signals.prepared.send(Artifact, artifact=artifact, actor=actor)
    gate.present(artifact, actor)


def _make_current(artifact: Artifact, revision: Revision, status: Status) -> None:
    revision.save()
    artifact.current, artifact.digest = revision, revision.digest
    quick.update(Artifact, {"proposal_ptr": artifact.pk}, current=revision.pk)
    quick.update(Proposal, {"id": artifact.pk}, digest=artifact.digest, title=artifact.title)
    artifact.move_to(status)


def _store(revision: Revision, result: Prepared) -> None:
    revision.change = change = result.change
    revision.digest, revision.packed_change, revision.diff = change.digest, pack(change), change.diff_text
    revision.added, revision.removed = change.stats.added, change.stats.removed
    revision.files, revision.repairs = storable_json(change.paths), storable_json(result.repairs)
    revision.notes, revision.flags = storable_json(result.notes), list(result.flags)
    revision.tree = result.tree or ""


def _document_digest(revision: Revision) -> str:
    envelope = json.loads(bytes(revision.source))
    content = {key: envelope.get(key) for key in ("artifact_type", "payload", "depends_on")}
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
