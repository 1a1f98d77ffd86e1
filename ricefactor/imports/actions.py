"""Importing a project. It only ever reads the project's files, and a second import adds nothing."""

import json
from contextlib import suppress
from uuid import UUID

from django.db import transaction
from django.utils import timezone
from pydantic import BaseModel

from executor.code import Diff
from executor.code.testlock import TestLock
from executor.text import counted, storable
from ricefactor.accounts.models import User
from ricefactor.approvals.actions import approve
from ricefactor.approvals.models import Decision, Proposal, Status
from ricefactor.artifacts.actions import Submission, await_artifact, submit, summarize_plan
from ricefactor.artifacts.models import CHANGE_TYPES, Artifact, Revision
from ricefactor.audit.actions import record
from ricefactor.audit.models import AuditEntry
from ricefactor.history import mirror
from ricefactor.history.adoption import ADOPTED
from ricefactor.imports.reading import INDEX_PATH, Approval, Item, Problem, read_project
from ricefactor.lib.errors import Refusal
from ricefactor.repos.models import Repository

_PREPARE_SECONDS = 600
_ENDED = {"applied": Status.APPLIED, "rejected": Status.REJECTED}
_HISTORY = "Approved by {} in the imported project. That approval names no content, so it is only history."


class Imported(BaseModel):
    """One artifact after the import."""

    id: UUID
    type: str
    title: str
    status: str
    path: str
    old_approvals: int


class Report(BaseModel):
    """What an import did. `existing` were brought in earlier; `damaged` were left out and left alone."""

    imported: list[Imported] = []
    existing: list[Imported] = []
    damaged: list[Problem] = []
    warnings: list[str] = []
    locked_tests: int | None = None


def import_project(actor: User, repository: Repository, trust_approvals: bool = False) -> Report:
    """Bring in the project in a repository. With `trust_approvals`, `actor` approves what it had approved."""
    actor.require_admin("import a project")
    project = read_project(repository.require_local())
    report = Report(damaged=project.problems, warnings=[*map(storable, project.warnings)])
    executed = _executed(repository)
    for item in project.items:
        approvals = _approvals_of(item, project.approvals)
        known = Artifact.objects.filter(repository=repository, external_id=_external_id(item)).first()
        try:
            artifact = known or _add(actor, repository, item, executed)
        except Refusal as refusal:
            report.damaged.append(Problem(item.path, str(refusal)))
            continue
        _add_history(artifact, approvals)
        if known and not _is_unchanged(known, item):
            report.warnings.append(f"{item.path}: {artifact.external_id} differs from the one already here.")
        elif trust_approvals and approvals and (item.envelope.status or "").lower() != "draft":
            report.warnings += _trust(actor, artifact)
        fields = {name: getattr(artifact, name) for name in ("id", "type", "title", "status")}
        entry = Imported(**fields, path=item.path, old_approvals=len(approvals))
        (report.existing if known else report.imported).append(entry)
    if project.lock:
        report.locked_tests = len(project.lock.files)
        report.warnings += _adopt_lock(actor, repository, project.lock)
    return report


def _external_id(item: Item) -> str:
    return storable(item.envelope.id or "", 200)


def _is_unchanged(artifact: Artifact, item: Item) -> bool:
    """Whether the file still holds what was first brought in under its id."""
    first, payload = artifact.revisions.get(number=1), item.envelope.payload
    if first.envelope:
        return bool(first.envelope.to_dict()["payload"] == item.envelope.to_dict()["payload"])
    return isinstance(payload, Diff) and bytes(first.source) == payload.patch_bytes()


def _approvals_of(item: Item, listed: list[Approval]) -> list[Approval]:
    """Return an item's old approvals: a plan's from the approvals file, a stored diff's from its status."""
    found = [approval for approval in listed if approval.artifact_id == item.envelope.id]
    if not found and item.path == INDEX_PATH and item.envelope.status in ("approved", "applied"):
        return [Approval(artifact_id=_external_id(item))]
    return found


def _executed(repository: Repository) -> set[str]:
    """The artifact files and ids that the project's own log says were applied."""
    mirror.catch_up_quietly(repository)
    entries = repository.audit_entries.filter(action=ADOPTED, status=AuditEntry.Status.SUCCESS)
    logged = (
        details for details in entries.values_list("details", flat=True) if details.get("mode") == "apply"
    )
    return {str(details.get("artifact")).replace("\\", "/") for details in logged}


def _add(actor: User, repository: Repository, item: Item, executed: set[str]) -> Artifact:
    envelope = item.envelope
    ended = _ENDED.get(envelope.status or "")
    was_run = any(name == envelope.id or f"/{name}".endswith(f"/{item.path}") for name in executed)
    if ended or (was_run and envelope.artifact_type in CHANGE_TYPES):
        artifact = _add_ended(actor, repository, item, ended or Status.APPLIED)
    else:
        submitted = submit(actor, repository, Submission(envelope=envelope.to_dict()), item.title)
        artifact = await_artifact(submitted, _PREPARE_SECONDS)
    with transaction.atomic():
        Proposal.objects.filter(pk=artifact.pk).update(created_at=item.created_at or artifact.created_at)
        record("artifact.imported", actor, f"Imported {artifact} from {item.path}", subject=artifact)
    artifact.refresh_from_db()
    return artifact


@transaction.atomic
def _add_ended(actor: User, repository: Repository, item: Item, status: Status) -> Artifact:
    """Import something that was already applied or rejected, as history. It is never reviewed."""
    envelope, payload = item.envelope, item.envelope.payload
    title = (
        item.title
        or getattr(payload, "goal", "")
        or getattr(payload, "target", "")
        or summarize_plan(envelope)
    )
    artifact = Artifact(
        repository=repository,
        author=actor,
        type=envelope.artifact_type,
        title=storable(" ".join(title.split()), 300),
        status=status,
        external_id=_external_id(item),
    )
    with suppress(ValueError):
        if not Proposal.objects.filter(pk=UUID(artifact.external_id)).exists():
            artifact.id = UUID(artifact.external_id)
    artifact.save()
    artifact.current = Revision.objects.create(
        artifact=artifact,
        number=1,
        author=actor,
        source=payload.patch_bytes()
        if isinstance(payload, Diff)
        else json.dumps(envelope.to_dict()).encode(),
        is_patch=isinstance(payload, Diff),
        diff=storable(payload.patch or "") if isinstance(payload, Diff) else "",
        files=[storable(path) for path in payload.files] if isinstance(payload, Diff) else [],
        notes=[f"Imported as history: the project's own records say that it was {status}."],
    )
    artifact.save()
    return artifact


def _add_history(artifact: Artifact, approvals: list[Approval]) -> None:
    """Add the old approvals as decisions that are already void, so that they show but do not count."""
    for approval in approvals:
        name = storable(approval.approved_by, 250)
        artifact.decisions.get_or_create(
            verdict=Decision.Verdict.APPROVE,
            rule=f"{name} (imported)",
            created_at=approval.approved_at or artifact.created_at,
            defaults={"reason": _HISTORY.format(name), "voided_at": timezone.now()},
        )


def _trust(actor: User, artifact: Artifact) -> list[str]:
    """Approve an imported proposal, unless it has been revised or decided here. Return any warnings."""
    untouched = artifact.revision.number == 1 and not artifact.decisions.exclude(user=None).exists()
    if artifact.status != Status.PENDING or not untouched:
        return []
    try:
        approve(actor, artifact, artifact.digest)
    except Refusal as refusal:
        return [f"{artifact} was not approved: {refusal}"]
    finally:
        artifact.refresh_from_db()
    return []


def _adopt_lock(actor: User, repository: Repository, lock: TestLock) -> list[str]:
    """Audit the project's test lock, which is in force as it is, and warn of locked files that changed."""
    recorded = repository.audit_entries.filter(action="tests.imported").values_list("details", flat=True)
    if not any(details.get("locked_at") == storable(lock.locked_at) for details in recorded):
        summary = f"Found a test lock on {counted(len(lock.files), 'file')}"
        record("tests.imported", actor, summary, subject=repository, locked_at=lock.locked_at)
    return [f"{path} has changed since it was locked." for path in lock.changed_files(repository.root)]
