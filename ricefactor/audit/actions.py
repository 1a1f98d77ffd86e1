"""Recording what happened. Every action calls `record` inside its own transaction."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.contrib.auth.base_user import AbstractBaseUser
from django.db import transaction
from django.db.models import Model
from django.dispatch import Signal
from django.utils import timezone

from executor.code import ExecutorError
from executor.secret_scan import mask, mask_json
from executor.text import storable, storable_json
from ricefactor.audit import chain
from ricefactor.audit.models import AuditEntry
from ricefactor.lib.errors import Refusal
from ricefactor.messaging import wakeups

#: Sent with `entry` and `subject`, inside the transaction that records it.
recorded = Signal()


@transaction.atomic(savepoint=False)
def record(
    action: str,
    actor: AbstractBaseUser | None,
    summary: str,
    *,
    subject: Model | None = None,
    repository: Model | None = None,
    status: str = AuditEntry.Status.SUCCESS,
    **details: object,
) -> AuditEntry:
    """Append an audit entry for `repository`, by default the subject's. An actor of None is the system.

    Secrets are masked, because an entry can never be changed or removed.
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
            actor=actor.get_username() if actor else "(system)",
            action=action,
            status=status,
            subject_type=subject_type,
            subject_id=str(subject.pk) if subject else "",
            summary=storable(mask(summary), 2000),
            details=mask_json(storable_json(details)),
        )
    )
    recorded.send(AuditEntry, entry=entry, subject=subject)
    wakeups.announce(wakeups.CHANGES)
    return entry


@contextmanager
def recording_refusals(
    action: str,
    actor: AbstractBaseUser | None,
    *,
    subject: Model | None = None,
    repository: Model | None = None,
    **details: Any,
) -> Iterator[None]:
    """Audit a refusal that the block raises. Enter it outside the transaction, which is rolled back."""
    try:
        yield
    except (Refusal, ExecutorError) as error:
        details["code"] = error.code
        refused = AuditEntry.Status.REFUSED
        record(action, actor, str(error), subject=subject, repository=repository, status=refused, **details)
        raise
