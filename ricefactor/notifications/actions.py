"""Setting up webhooks and email, and trying them out."""

from django.db import transaction
from django.utils import timezone

from executor.text import counted
from ricefactor.accounts.models import User
from ricefactor.audit.actions import record
from ricefactor.lib.errors import Refusal
from ricefactor.notifications import outbox
from ricefactor.notifications.events import Event
from ricefactor.notifications.models import Delivery, EmailPreference, Topic, Webhook
from ricefactor.notifications.signing import new_secret


@transaction.atomic
def save_webhook(actor: User, webhook: Webhook) -> None:
    """Add or change a webhook. Its URL stays out of the audit trail, since that is often the credential."""
    actor.require_admin("change webhooks")
    webhook.save()
    state = "on" if webhook.is_active else "off"
    record("webhook.saved", actor, f"Saved webhook {webhook}; it is {state}", subject=webhook)


@transaction.atomic
def remove_webhook(actor: User, webhook: Webhook) -> None:
    """Remove a webhook with its history."""
    actor.require_admin("change webhooks")
    record("webhook.removed", actor, f"Removed webhook {webhook}", subject=webhook)
    webhook.delete()


@transaction.atomic
def replace_secret(actor: User, webhook: Webhook) -> None:
    """Sign with a new secret from the next attempt on."""
    actor.require_admin("change webhooks")
    webhook.secret = new_secret()
    webhook.save(update_fields=["sealed_secret"])
    record("webhook.rekeyed", actor, f"Replaced the secret of webhook {webhook}", subject=webhook)


@transaction.atomic
def choose_email(actor: User, address: str, preference: EmailPreference) -> None:
    """Save a person's own email address, and the topics that they want."""
    preference.user = actor
    preference.save()
    if address != actor.email:
        actor.email = address
        actor.save(update_fields=["email"])
        record("user.changed", actor, f"{actor} changed their email address", subject=actor)


def send_test(actor: User, webhook: Webhook | None = None) -> None:
    """Send one test message now, to the webhook or else to the actor. Refuses with the cause if it fails."""
    if webhook:
        actor.require_admin("test webhooks")
    elif not actor.email:
        raise Refusal("NO_ADDRESS", "Save an email address first.")
    event = Event(name="test", topic=Topic.WAITING, headline="Test", title="It works", actor=actor.username)
    delivery = Delivery.objects.create(
        webhook=webhook,
        recipient=None if webhook else actor,
        event=event.name,
        payload=event.payload(),
        next_attempt_at=None,
    )
    outcome = outbox.send(delivery, retry=False)
    if outcome and not outcome.ok:
        raise Refusal("NOT_DELIVERED", f"The test to {delivery.destination} failed: {outcome.text}")


@transaction.atomic
def send_again(actor: User, deliveries: list[Delivery]) -> None:
    """Queue deliveries again with a fresh count of attempts. They keep their ids."""
    actor.require_admin("send notifications again")
    chosen = Delivery.objects.filter(pk__in=[delivery.pk for delivery in deliveries])
    count = chosen.update(status=Delivery.Status.PENDING, attempts=0, next_attempt_at=timezone.now())
    record("notification.resent", actor, f"Sent {counted(count, 'notification')} again")
    transaction.on_commit(outbox.send_due)
