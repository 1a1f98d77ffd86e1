"""Webhooks, email preferences, and the outbox of deliveries."""

import uuid
from contextlib import suppress
from functools import cached_property
from urllib.parse import urlsplit

from django.core.exceptions import ValidationError
from django.db import models
from django.utils import timezone

from ricefactor.accounts.models import User
from ricefactor.lib.sealing import seal, unseal
from ricefactor.notifications.signing import new_secret
from ricefactor.repos.models import Repository


class Topic(models.TextChoices):
    """What can be switched on and off. Each value is a field of `Interests`."""

    WAITING = "on_waiting"
    DECIDED = "on_decided"
    FAILED = "on_failed"


class Interests(models.Model):
    """The topics that a webhook or a person subscribes to."""

    on_waiting = models.BooleanField("Something waits for review", default=True)
    on_decided = models.BooleanField("Something is approved, rejected or sent back", default=True)
    on_failed = models.BooleanField("A check, an apply, a build or another run fails", default=True)

    class Meta:
        abstract = True


def validate_address(url: str) -> None:
    """Validate a URL. Unlike Django's validator, allow a bare host name, as in a container network."""
    with suppress(ValueError):
        parts = urlsplit(url)
        is_plain = url.isprintable() and " " not in url
        if is_plain and parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return
    raise ValidationError("Enter an address that starts with https:// or http://.")


def new_sealed_secret() -> str:
    """Return a new signing secret, encrypted."""
    return seal(new_secret())


class Webhook(Interests):
    """An address that events are posted to. It is stored encrypted, since it is often the credential too."""

    name = models.CharField(max_length=100, unique=True)
    sealed_url = models.TextField(editable=False)
    repository = models.ForeignKey(
        Repository,
        null=True,
        blank=True,
        on_delete=models.CASCADE,
        related_name="webhooks",
        help_text="Only this repository's events. Empty: all events.",
    )
    is_active = models.BooleanField("Active", default=True)
    sealed_secret = models.TextField(default=new_sealed_secret, editable=False)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    @property
    def url(self) -> str:
        """The address. Raises a `Refusal` if the installation's secret key has changed."""
        return str(unseal(self.sealed_url))

    @url.setter
    def url(self, value: str) -> None:
        self.sealed_url = seal(value)

    @property
    def secret(self) -> str:
        """The signing secret. Raises a `Refusal` if the installation's secret key has changed."""
        return str(unseal(self.sealed_secret))

    @secret.setter
    def secret(self, value: str) -> None:
        self.sealed_secret = seal(value)

    def covers(self, repository_id: int | None) -> bool:
        """Whether the webhook receives events of this repository. None means events outside any."""
        return self.is_active and self.repository_id in (None, repository_id)

    @cached_property
    def last_delivery(self) -> "Delivery | None":
        """The newest delivery that has been attempted."""
        return self.deliveries.exclude(outcome="").order_by("created_at").last()


class EmailPreference(Interests):
    """What one person is emailed about. With no row, everything that concerns them."""

    user = models.OneToOneField(User, on_delete=models.CASCADE, related_name="email_preference")

    def __str__(self) -> str:
        return f"Email for {self.user}"


class Delivery(models.Model):
    """One event for one webhook or one person. Written with the event itself, so a crash loses none."""

    class Status(models.TextChoices):
        PENDING = "pending"
        DELIVERED = "delivered"
        FAILED = "failed"
        DROPPED = "dropped"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    webhook = models.ForeignKey(
        Webhook, null=True, blank=True, on_delete=models.CASCADE, related_name="deliveries"
    )
    recipient = models.ForeignKey(
        User, null=True, blank=True, on_delete=models.CASCADE, related_name="deliveries"
    )
    event = models.CharField(max_length=50)
    subject_id = models.UUIDField(null=True, blank=True, help_text="The proposal that it is about.")
    repository = models.ForeignKey(
        Repository, null=True, blank=True, on_delete=models.CASCADE, related_name="+"
    )
    payload = models.JSONField()
    status = models.CharField(max_length=16, choices=Status.choices, default=Status.PENDING)
    attempts = models.PositiveSmallIntegerField(default=0)
    outcome = models.CharField(max_length=500, blank=True, help_text="How the last attempt went.")
    created_at = models.DateTimeField(default=timezone.now, db_index=True)
    next_attempt_at = models.DateTimeField(null=True, default=timezone.now, db_index=True)

    class Meta:
        verbose_name_plural = "deliveries"
        constraints = [
            models.CheckConstraint(
                condition=models.Q(webhook=None) ^ models.Q(recipient=None), name="delivery_to_one"
            )
        ]

    def __str__(self) -> str:
        return f"{self.event} to {self.destination}"

    @property
    def destination(self) -> str:
        """The webhook's name, or the person's."""
        return str(self.webhook or self.recipient)
