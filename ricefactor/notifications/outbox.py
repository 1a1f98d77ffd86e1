"""Sending what is in the outbox: at least once, and with growing pauses between attempts."""

import logging
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import cache

from django.db.models import Q, QuerySet
from django.utils import timezone

from executor.text import storable
from ricefactor.audit.actions import record
from ricefactor.lib.db import release_connection
from ricefactor.notifications.audience import reachable
from ricefactor.notifications.conf import sends_email
from ricefactor.notifications.models import Delivery, Webhook
from ricefactor.notifications.transports import MAIL_SECONDS, WEBHOOK_SECONDS, DeliveryResult, attempt

# The seconds to wait after each failed attempt. When they are used up, the delivery has failed.
PAUSES = (5, 30, 120, 600, 3600, 4 * 3600, 12 * 3600)
# After this long a sender is presumed dead, and another may try the delivery.
_LEASE = timedelta(seconds=WEBHOOK_SECONDS + 9)
_MAIL_LEASE = timedelta(seconds=MAIL_SECONDS + 300)
_KEPT = timedelta(days=30)

logger = logging.getLogger(__name__)
_woken: set[int | None] = set()


def send_due() -> None:
    """Start sending every delivery that is due, in background threads. The process waits for them at exit."""
    for webhook_id in _due().values_list("webhook_id", flat=True).distinct():
        if webhook_id not in _woken and (webhook_id or sends_email()):
            _woken.add(webhook_id)
            _sender_thread(webhook_id).submit(_drain, webhook_id)


def send(delivery: Delivery, *, retry: bool = True) -> DeliveryResult | None:
    """Make one attempt and record its result. Return None if another process claimed the delivery."""
    row = Delivery.objects.filter(pk=delivery.pk)
    unclaimed = row.filter(attempts=delivery.attempts, status=Delivery.Status.PENDING)
    lease = _LEASE if delivery.webhook_id else _MAIL_LEASE
    if not unclaimed.update(attempts=delivery.attempts + 1, next_attempt_at=timezone.now() + lease):
        return None
    if why := _why_unwanted(delivery):
        row.update(status=Delivery.Status.DROPPED, next_attempt_at=None, outcome=why)
        return DeliveryResult(False, why)
    release_connection()
    outcome = attempt(delivery)
    status, again = Delivery.Status.DELIVERED if outcome.ok else Delivery.Status.FAILED, None
    if outcome.gone and Webhook.objects.filter(pk__in=[delivery.webhook_id], is_active=True).update(
        is_active=False
    ):
        summary = f"Switched webhook {delivery.webhook} off, since its receiver answered 410 Gone"
        record("webhook.switched_off", None, summary, subject=delivery.webhook)
    if not (outcome.ok or outcome.gone) and retry and delivery.attempts < len(PAUSES):
        pause = timedelta(seconds=max(PAUSES[delivery.attempts], outcome.retry_after))
        status, again = Delivery.Status.PENDING, timezone.now() + pause
    row.update(status=status, next_attempt_at=again, outcome=storable(outcome.text, 500))
    return outcome


def forget_old() -> None:
    """Delete deliveries that are older than 30 days."""
    Delivery.objects.filter(created_at__lt=timezone.now() - _KEPT).delete()


def _due() -> QuerySet[Delivery]:
    return Delivery.objects.filter(next_attempt_at__lte=timezone.now())


@cache
def _sender_thread(webhook_id: int | None) -> ThreadPoolExecutor:
    """Return the thread for one webhook, or for email. Each keeps its order, and delays no other."""
    return ThreadPoolExecutor(max_workers=1, thread_name_prefix="notify")


def _drain(webhook_id: int | None) -> None:
    _woken.discard(webhook_id)
    mine = Q(webhook_id=webhook_id)
    try:
        while delivery := _due().filter(mine).order_by("created_at").first():
            outcome = send(delivery)
            if outcome and not outcome.answered:
                return
    except Exception:
        logger.exception("Notifications could not be sent; they stay in the outbox")
    finally:
        release_connection()


def _why_unwanted(delivery: Delivery) -> str:
    """Return why a delivery should be dropped, such as lost access since it was queued, or else ""."""
    if delivery.event == "test":
        return ""
    if webhook := delivery.webhook:
        covers = webhook.covers(delivery.repository_id)
        return "" if covers else "The webhook was switched off, or no longer covers this repository."
    allowed = reachable(delivery.repository_id, delivery.subject_id).filter(pk__in=[delivery.recipient_id])
    return "" if allowed.exists() else "The recipient no longer has access, or an address."
