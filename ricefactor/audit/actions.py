"""Recording what happened. Every action calls `record` inside its own transaction."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from django.db import transaction
from django.db.models import Model
from django.dispatch import Signal
from django.utils import timezone

from executor.code.errors import ExecutorError
from ricefactor import live
from ricefactor.audit import chain, mirror
from ricefactor.audit.models import AuditEntry
from ricefactor.errors import Refusal
from ricefactor.text import storable, storable_json

if TYPE_CHECKING:
    from ricefactor.accounts.models import User
    from ricefactor.repos.models import Repository

#: Sent with `entry` and `subject`, inside the transaction that records it.
recorded = Signal()


@transaction.atomic(savepoint=False)
def record(
    action: str,
    actor: "User | None",
    summary: str,
    *,
    subject: Model | None = None,
    repository: "Repository | None" = None,
    status: str = AuditEntry.Status.SUCCESS,
    mirror_now: bool = True,
    **details: object,
) -> AuditEntry:
    """Add an entry to the chain of `repository`, by default the subject's. No actor means the system.

    Without `mirror_now`, the log file gets the entry along with the next one, or within seconds.
    """
    subject_type = str(subject._meta.model_name) if subject else ""
    if subject_type == "proposal":
        subject_type = getattr(subject, "kind", subject_type)
    owner = subject if subject_type == "repository" else getattr(subject, "repository", None)
    chosen: Any = repository or owner
    entry = chain.append(
        AuditEntry(
            repository=chosen,
            timestamp=timezone.now(),
            actor=actor.username if actor else "(system)",
            action=action,
            status=status,
            subject_type=subject_type,
            subject_id=str(subject.pk) if subject else "",
            summary=storable(summary, 2000),
            details=storable_json(details),
        )
    )
    recorded.send(AuditEntry, entry=entry, subject=subject)
    if chosen and mirror_now:
        transaction.on_commit(lambda: mirror.catch_up_quietly(chosen))
    live.announce(live.CHANGES)
    return entry


@contextmanager
def recording_refusals(
    action: str,
    actor: "User | None",
    *,
    subject: Model | None = None,
    repository: "Repository | None" = None,
    **details: Any,
) -> Iterator[None]:
    """Record a refusal that the block raises. Enter it outside the transaction, which the refusal undoes."""
    try:
        yield
    except (Refusal, ExecutorError) as error:
        details["code"] = error.code
        refused = AuditEntry.Status.REFUSED
        record(action, actor, str(error), subject=subject, repository=repository, status=refused, **details)
        raise
