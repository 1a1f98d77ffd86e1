"""Writing the outbox, inside the transaction in which the event happens."""

from collections.abc import Callable
from typing import Any

from django.db import transaction
from django.db.models import Q
from django.dispatch import receiver

from ricefactor.accounts.models import User
from ricefactor.approvals.models import Proposal
from ricefactor.approvals.turns import Party, Wait
from ricefactor.approvals.turns.keeping import turn_changed
from ricefactor.audit.actions import recorded
from ricefactor.audit.models import AuditEntry
from ricefactor.notifications import events
from ricefactor.notifications.audience import recipients
from ricefactor.notifications.conf import email_is_on
from ricefactor.notifications.models import Delivery, Topic, Webhook
from ricefactor.notifications.outbox import send_due
from ricefactor.runs.ending import run_ended
from ricefactor.runs.models import Run


@receiver(recorded)
def announce_entry(entry: AuditEntry, subject: object, **_: Any) -> None:
    """Queue notifications for an audit entry about something that waits or was decided."""
    if entry.action in events.ANNOUNCED and isinstance(subject, Proposal):
        _queue(
            events.ANNOUNCED[entry.action][0], entry.repository_id, lambda: events.from_audit(entry, subject)
        )


@receiver(turn_changed)
def announce_turn(wait: Wait, actor: User | None, is_new: bool, previous: Wait | None, **_: Any) -> None:
    """Tell the people whom a wait needs, each of them once. Webhooks hear of it as it begins."""
    if not events.is_announced(wait):
        return
    topic = Topic.FAILED if wait.party == Party.AUTHOR else Topic.WAITING
    told = Q(pk=actor.pk if actor else None)
    if not is_new:  # An assignee is told by the assignment itself.
        since = Delivery.objects.filter(subject_id=wait.proposal_id, created_at__gte=wait.started_at)
        told |= Q(pk__in=since.exclude(recipient=None).values("recipient")) | Q(pk=wait.proposal.assignee_id)
    # Webhooks have just been told `proposal.lapsed`.
    has_lapsed = previous and previous.party == Party.LANDING and previous.digest == wait.digest
    posts = is_new and not (has_lapsed and topic == Topic.WAITING)
    _queue(topic, wait.repository_id, lambda: events.from_turn(wait), posts=posts, told=told)


@receiver(run_ended)
def announce_failure(run: Run, **_: Any) -> None:
    """Queue notifications for a failed run, unless it was called off or only asks a question."""
    if run.outcome == Run.Status.FAILURE:
        _queue(Topic.FAILED, run.repository_id, lambda: events.from_failed_run(run))


def _queue(
    topic: Topic,
    repository_id: int | None,
    describe: Callable[[], events.Event],
    *,
    posts: bool = True,
    told: Q | None = None,
) -> None:
    """Queue a delivery for each webhook, if it `posts`, and for each person who is yet to be `told`."""
    active = Webhook.objects.filter(is_active=True) if posts else ()
    webhooks = [hook for hook in active if hook.covers(repository_id)]
    by_email = email_is_on()
    if not webhooks and not by_email:
        return
    event = describe()
    subject_id = event.proposal.pk if event.proposal else None
    if _never_waited(event):
        unsent = Delivery.objects.filter(next_attempt_at__isnull=False, attempts=0)
        unsent.filter(event="proposal.waiting", subject_id=subject_id).delete()
    destinations: list[dict[str, Any]] = [{"webhook": hook} for hook in webhooks if getattr(hook, topic)]
    destinations += [
        {"recipient": user} for user in (recipients(event).exclude(told or Q()) if by_email else ())
    ]
    about = {"event": event.name, "payload": event.payload(), "subject_id": subject_id}
    if Delivery.objects.bulk_create(
        Delivery(repository_id=repository_id, **about, **to) for to in destinations
    ):
        transaction.on_commit(send_due, robust=True)


def _never_waited(event: events.Event) -> bool:
    """Whether the policy or the author approved the proposal, so that a call for review is pointless."""
    deciders = ("", event.proposal.author.username) if event.proposal else ()
    return event.name == "proposal.approved" and event.actor in deciders
