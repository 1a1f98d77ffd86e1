"""What `rice-factor doctor` and `rice-factor up` say about notifications."""

from collections.abc import Iterator
from typing import Any

from django.core.checks import CheckMessage, Error

from ricefactor.errors import Refusal
from ricefactor.findings import Finding
from ricefactor.notifications.conf import mail_server, sends_email
from ricefactor.notifications.models import Delivery, Webhook


def check_email(**_: Any) -> list[CheckMessage]:
    """The system check: a mail server that is named must be named properly."""
    try:
        if sends_email():
            mail_server()
    except Refusal as refusal:
        return [
            Error(refusal.message, hint="Unset RICEFACTOR_EMAIL_URL to do without.", id="notifications.E001")
        ]
    return []


def findings() -> Iterator[Finding]:
    """The mail server if one is named, and each webhook whose newest delivery did not arrive."""
    if sends_email():
        problems = check_email()
        detail = problems[0].msg if problems else f"through {mail_server().host}"
        yield Finding("Email", not problems, detail, "See docs/notifications.md.")
    for webhook in Webhook.objects.filter(is_active=True):
        last = webhook.last_delivery
        if last and last.status in (Delivery.Status.PENDING, Delivery.Status.FAILED):
            yield Finding(
                f"Webhook {webhook}", False, last.outcome, "Check its URL, and test it in the admin."
            )
