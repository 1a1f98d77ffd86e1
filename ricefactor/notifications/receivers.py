"""Writing the outbox, inside the transaction in which the event happens."""

from collections.abc import Callable
from typing import Any

from django.db import transaction
from django.dispatch import receiver

from ricefactor.approvals.models import Proposal
from ricefactor.audit.actions import recorded
from ricefactor.audit.models import AuditEntry
from ricefactor.notifications import events
from ricefactor.notifications.audience import recipients
from ricefactor.notifications.conf import email_is_on
from ricefactor.notifications.models import Delivery, Topic, Webhook
from ricefactor.notifications.outbox import send_due
from ricefactor.runs.ending import run_ended
from ricefactor.runs.models import Run
from ricefactor.sessions.models import Session


@receiver(recorded)
def announce_entry(entry: AuditEntry, subject: object, **_: Any) -> None:
    """Queue notifications for an audit entry about something that waits or was decided."""
    if entry.action in events.ANNOUNCED and isinstance(subject, Proposal):
        _queue(
            events.ANNOUNCED[entry.action][0], entry.repository_id, lambda: events.from_audit(entry, subject)
        )
    elif entry.action == "session.asked" and isinstance(subject, Session):
        _queue(Topic.WAITING, subject.repository_id, lambda: events.from_call_for_a_person(entry, subject))


@receiver(run_ended)
def announce_failure(run: Run, **_: Any) -> None:
    """Queue notifications for a failed run, unless it was cancelled or a newer revision replaced it."""
    if run.status == Run.Status.FAILURE and run.error_code not in ("CANCELLED", "NOT_NEEDED"):
        _queue(Topic.FAILED, run.repository_id, lambda: events.from_failed_run(run))


def _queue(topic: Topic, repository_id: int | None, describe: Callable[[], events.Event]) -> None:
    """Add a delivery to the outbox for each webhook and person that wants this event."""
    webhooks = [hook for hook in Webhook.objects.filter(is_active=True) if hook.covers(repository_id)]
    by_email = email_is_on()
    if not webhooks and not by_email:
        return
    event = describe()
    subject_id = event.proposal.pk if event.proposal else None
    if _never_waited(event):
        unsent = Delivery.objects.filter(next_attempt_at__isnull=False, attempts=0)
        unsent.filter(event="proposal.waiting", subject_id=subject_id).delete()
    destinations: list[dict[str, Any]] = [{"webhook": hook} for hook in webhooks if getattr(hook, topic)]
    destinations += [{"recipient": user} for user in (recipients(event) if by_email else ())]
    about = {"event": event.name, "payload": event.payload(), "subject_id": subject_id}
    if Delivery.objects.bulk_create(
        Delivery(repository_id=repository_id, **about, **to) for to in destinations
    ):
        transaction.on_commit(send_due, robust=True)


def _never_waited(event: events.Event) -> bool:
    """Whether the policy or the author approved the proposal, so that a call for review is pointless."""
    deciders = ("", event.proposal.author.username) if event.proposal else ()
    return event.name == "proposal.approved" and event.actor in deciders
