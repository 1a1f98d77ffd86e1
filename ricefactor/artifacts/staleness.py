"""Noticing that the files under a prepared change have moved on."""

from django.db import transaction

from executor.code.apply import has_journal
from executor.code.errors import ExecutorError
from ricefactor.approvals import gate
from ricefactor.approvals.models import REVIEWABLE, Status
from ricefactor.artifacts.models import CHANGE_TYPES, Artifact, Revision
from ricefactor.audit.actions import record
from ricefactor.errands import errand
from ricefactor.errors import Refusal
from ricefactor.repos.models import Repository

#: The periodic sweep looks at this many of each repository's newest; older ones are checked when opened.
_SWEPT = 100


def refresh_staleness(artifact: Artifact) -> None:
    """Mark the artifact stale if a file that it touches has changed."""
    if artifact.status not in REVIEWABLE or artifact.type not in CHANGE_TYPES:
        return
    digest = artifact.digest
    try:
        changed = _changed_paths(artifact.repo, artifact.revision)
    except (OSError, ExecutorError, Refusal):
        return  # Out of reach for now; an apply would say so and stop.
    if changed:
        with transaction.atomic():
            artifact.lock()
            if artifact.digest == digest and not artifact.has_started():
                mark_stale(artifact, f"{', '.join(changed[:10])} changed")


@errand
def _changed_paths(repository: Repository, revision: Revision) -> list[str]:
    root = repository.require_local()
    changed = revision.change.stale_paths(root) if revision.change else []
    # What an apply is writing may yet be rolled back.
    return changed if changed and not has_journal(root) else []


@transaction.atomic
def mark_stale(artifact: Artifact, why: str) -> None:
    """Take a reviewable artifact out of review, along with its approvals."""
    artifact.lock()
    if artifact.status in REVIEWABLE:
        artifact.move_to(Status.STALE)
        gate.void_decisions(artifact)
        record("artifact.stale", None, f"{artifact} went stale: {why}", subject=artifact)


def sweep_for_stale() -> None:
    """Keep the inbox truthful about edits made outside the product."""
    for repository in Repository.objects.all():
        if repository.is_local:
            waiting = Artifact.objects.filter(
                repository=repository, status__in=REVIEWABLE, type__in=CHANGE_TYPES
            )
            newest = waiting.select_related("current", "repository").defer("current__source", "current__diff")
            for artifact in newest.order_by("-created_at")[:_SWEPT].iterator(10):
                refresh_staleness(artifact)
