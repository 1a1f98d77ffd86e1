"""What `rice-factor doctor` and `rice-factor up` say about notifications."""

import smtplib
from collections.abc import Iterator
from email.utils import parseaddr
from typing import Any

from django.core.checks import CheckMessage, Error, register

from ricefactor.lib.errors import Refusal
from ricefactor.lib.findings import Finding
from ricefactor.notifications.conf import mail_server, sends_email
from ricefactor.notifications.models import Delivery, Webhook
from ricefactor.notifications.transports import explain, signed_in_to


@register("ricefactor")
def check_email(**_: Any) -> list[CheckMessage]:
    """Django system check: report a RICEFACTOR_EMAIL_URL or sender that is not valid."""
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
        problem = _mail_problem()
        yield Finding(
            "Email", not problem, problem or f"through {mail_server().host}", "See docs/notifications.md."
        )
    for webhook in Webhook.objects.filter(is_active=True):
        last = webhook.last_delivery
        if last and last.status in (Delivery.Status.PENDING, Delivery.Status.FAILED):
            yield Finding(
                f"Webhook {webhook}", False, last.outcome, "Check its URL, and test it in the admin."
            )


def _mail_problem() -> str:
    """Sign in to the mail server without sending, and also report a failure of the last real message."""
    try:
        with signed_in_to(server := mail_server()) as connection:
            code, said = connection.mail(parseaddr(server.sender)[1])
            if code != 250:
                raise smtplib.SMTPSenderRefused(code, said, server.sender)
    except (OSError, Refusal, ValueError) as error:
        return explain(error)
    last = (
        Delivery.objects.filter(webhook=None)
        .exclude(outcome="")
        .exclude(status=Delivery.Status.DROPPED)
        .order_by("created_at")
        .last()
    )
    return last.outcome if last and last.status != Delivery.Status.DELIVERED else ""
