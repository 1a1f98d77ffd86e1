"""One attempt at one delivery, by HTTP or by SMTP."""

import json
import re
import smtplib
import ssl
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from email.message import EmailMessage
from email.utils import formatdate, parseaddr
from functools import cache
from typing import Any
from urllib.parse import urlsplit

from executor.secret_scan import Masker
from ricefactor.lib.errors import Refusal
from ricefactor.lib.hidden import spell_out
from ricefactor.lib.home import site_url
from ricefactor.notifications.conf import MailServer, mail_server
from ricefactor.notifications.models import Delivery, Webhook
from ricefactor.notifications.signing import signed_headers

# The timeout for a webhook, within the range that Standard Webhooks advises.
WEBHOOK_SECONDS = 20
# RFC 5321 lets a server take this long to accept a message. Giving up sooner could send it twice.
MAIL_SECONDS = 600
_GREETING_SECONDS = 60
_SLACK_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "`": "'"})


@dataclass(frozen=True)
class DeliveryResult:
    """How an attempt went, in words for the admin."""

    ok: bool
    text: str
    #: False if nothing answered, so that other messages for this destination would fare no better.
    answered: bool = True
    # The seconds that the receiver asked us to wait.
    retry_after: int = 0
    #: The receiver wants no more messages.
    gone: bool = False


def attempt(delivery: Delivery) -> DeliveryResult:
    """Send a delivery once. A failure is returned as the result, not raised."""
    try:
        if delivery.webhook:
            return _post(delivery.webhook, str(delivery.pk), delivery.payload)
        return _mail(mail_server(), delivery)
    except (smtplib.SMTPRecipientsRefused, smtplib.SMTPDataError, Refusal, ValueError) as error:
        return DeliveryResult(False, explain(error))
    except OSError as error:
        return DeliveryResult(False, str(error) if delivery.webhook else explain(error), answered=False)


def explain(error: Exception) -> str:
    """Explain why the mail server did not accept a message, quoting its reply."""
    if isinstance(error, smtplib.SMTPRecipientsRefused):
        address, (code, said) = next(iter(error.recipients.items()))
        return f"The mail server refused the recipient {address}: {code} {said.decode(errors='replace')}"
    if isinstance(error, smtplib.SMTPResponseException):
        refused = {
            smtplib.SMTPAuthenticationError: "the user name or password",
            smtplib.SMTPSenderRefused: "the sender",
            smtplib.SMTPDataError: "the message",
        }
        words = (
            error.smtp_error
            if isinstance(error.smtp_error, str)
            else error.smtp_error.decode(errors="replace")
        )
        return f"The mail server refused {refused.get(type(error), 'us')}: {error.smtp_code} {words}"
    if isinstance(error, OSError):
        return f"The mail server could not be used: {error.strerror or error}"
    return str(error)


def _post(webhook: Webhook, message_id: str, payload: dict[str, Any]) -> DeliveryResult:
    import httpx  # Slow to import, and most commands send nothing.

    body = json.dumps({"text": _slack_text(payload), "unfurl_links": False, **payload}).encode()
    headers = {
        "content-type": "application/json",
        "user-agent": "rice-factor",
        "accept-encoding": "identity",
        **signed_headers(webhook.secret, message_id, int(time.time()), body),
    }
    try:
        with httpx.stream(
            "POST",
            webhook.url,
            content=body,
            headers=headers,
            timeout=httpx.Timeout(WEBHOOK_SECONDS, connect=5),
            verify=_tls(),
        ) as response:
            if response.is_success:
                return DeliveryResult(True, f"HTTP {response.status_code}")
            said = _without_address(next(response.iter_raw(), b"").decode(errors="replace"), webhook)[:200]
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise OSError(_without_address(f"{type(error).__name__}: {error}", webhook)) from None
    pause = response.headers.get("retry-after", "")
    seconds = int(pause) if pause.isdecimal() and len(pause) < 6 else 0
    return DeliveryResult(
        False,
        f"HTTP {response.status_code} {said}".strip(),
        retry_after=seconds,
        gone=response.status_code == 410,
    )


def _without_address(text: str, webhook: Webhook) -> str:
    """Mask the secret parts of a webhook's address, which an error page may repeat."""
    address = urlsplit(webhook.url)
    masker = Masker()
    parts = re.split(r"[/?&=]", f"{address.password or ''}/{address.path}?{address.query}")
    masker.learn(dict.fromkeys(parts, "webhook-url"))
    return masker.text(text.replace(address.path, "/…") if len(address.path) > 1 else text)


def _slack_text(payload: dict[str, Any]) -> str:
    """Format an event for Slack. Untrusted text goes in code spans, so that it makes no mention or link."""

    def inert(text: str) -> str:
        return f"`{_one_line(text).translate(_SLACK_ESCAPES)}`"

    place = f" in {inert(payload['repo'])}" if payload["repo"] else ""
    by = f" (by {inert(payload['actor'])})" if payload["actor"] else ""
    detail = f"\n{inert(payload['detail'])}" if payload["detail"] else ""
    return f"<{payload['url']}|{payload['headline']}>{place}: {inert(payload['title'])}{by}{detail}"


@contextmanager
def signed_in_to(server: MailServer) -> Iterator[smtplib.SMTP]:
    """Yield a signed-in SMTP connection. An error while closing it is ignored."""
    if server.scheme == "smtp+ssl":
        connection: smtplib.SMTP = smtplib.SMTP_SSL(
            server.host, server.port, timeout=_GREETING_SECONDS, context=_tls()
        )
    else:
        connection = smtplib.SMTP(server.host, server.port, timeout=_GREETING_SECONDS)
    with closing(connection):
        if server.scheme == "smtp+tls":
            connection.starttls(context=_tls())
        if server.user:
            connection.login(server.user, server.password)
        connection.ehlo_or_helo_if_needed()
        yield connection
        with suppress(OSError):
            connection.quit()


def _mail(server: MailServer, delivery: Delivery) -> DeliveryResult:
    message = _compose(server.sender, delivery)
    with signed_in_to(server) as connection:
        assert connection.sock is not None
        connection.sock.settimeout(MAIL_SECONDS)
        connection.send_message(message)
        connection.sock.settimeout(5)
    return DeliveryResult(True, f"Accepted by {server.host}")


def _compose(sender: str, delivery: Delivery) -> EmailMessage:
    """Plain text, so that nothing an agent wrote is rendered. Messages about one proposal form a thread."""
    assert delivery.recipient is not None
    payload, domain = delivery.payload, parseaddr(sender)[1].rpartition("@")[2]
    headline = f"{payload['headline']}: {_one_line(payload['title'])}"
    message = EmailMessage()
    message["From"], message["To"] = sender, delivery.recipient.email
    # The email package would decode an agent's "=?…?=", and so let a line break into the headers.
    message["Subject"] = f"[{payload['repo'] or 'Rice Factor'}] {headline}".replace("=?", "= ?")
    message["Date"] = formatdate(delivery.created_at.timestamp())
    message["Message-ID"] = f"<{delivery.pk}@{domain}>"
    message["Auto-Submitted"] = "auto-generated"
    if delivery.subject_id:
        message["References"] = f"<{delivery.subject_id}@{domain}>"
    paragraphs = [
        headline + (f" (by {payload['actor']})" if payload["actor"] else ""),
        "\n".join(f"> {spell_out(line)}" for line in payload["detail"].splitlines()),
        payload["url"],
        f"-- \nChoose what Rice Factor emails you about: {site_url('/notifications/')}",
    ]
    message.set_content("\n\n".join(filter(None, paragraphs)), cte="quoted-printable")
    return message


def _one_line(text: str) -> str:
    return spell_out(" ".join(text.split()))


@cache
def _tls() -> ssl.SSLContext:
    """The system's certificates, so that an organisation's own authority is trusted too."""
    return ssl.create_default_context()
