"""Noticing that the files under a prepared change have moved on."""

from django.db import transaction

from executor.code.apply import has_journal
from executor.code.errors import ExecutorError
from ricefactor.approvals import gate
from ricefactor.approvals.models import REVIEWABLE, Status
from ricefactor.artifacts.models import CHANGE_TYPES, Artifact
from ricefactor.audit.actions import record
from ricefactor.repos.models import Repository

#: The periodic sweep looks at this many of each repository's newest; older ones are checked when opened.
_SWEPT = 100


def refresh_staleness(artifact: Artifact) -> None:
    """Mark the artifact stale if a file that it touches has changed."""
    repository = artifact.repo
    if artifact.status not in REVIEWABLE or not repository.is_local or artifact.revision.change is None:
        return
    digest = artifact.digest
    try:
        changed = artifact.revision.change.stale_paths(repository.root)
    except (OSError, ExecutorError):
        return  # Unreadable for now; an apply would say so and stop.
    # What an apply is writing may yet be rolled back.
    if changed and not has_journal(repository.root):
        with transaction.atomic():
            artifact.lock()
            if artifact.digest == digest and not artifact.has_started():
                mark_stale(artifact, f"{', '.join(changed[:10])} changed")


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
