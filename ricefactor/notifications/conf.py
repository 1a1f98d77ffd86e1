"""Email settings, read from the environment; see docs/notifications.md."""

import time
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import parseaddr
from pathlib import Path
from urllib.parse import unquote, urlsplit

from django.conf import settings

from ricefactor.lib import environment
from ricefactor.lib.errors import Refusal

_URL = "RICEFACTOR_EMAIL_URL"
_PORTS = {"smtp": 25, "smtp+tls": 587, "smtp+ssl": 465}
_MARK_LIFETIME = 24 * 3600


@dataclass(frozen=True)
class MailServer:
    """Where email is handed over. `smtp+tls` means STARTTLS, and `smtp+ssl` TLS from the first byte."""

    scheme: str
    host: str
    port: int
    sender: str
    user: str
    password: str = field(repr=False)


def sends_email() -> bool:
    """Whether this process has been given a mail server."""
    return bool(environment.text(_URL))


def mail_server() -> MailServer:
    """The configured server, or a refusal that names what is wrong and never repeats a password."""
    try:
        url = urlsplit(environment.text(_URL))
        port = url.port or _PORTS[url.scheme]
    except (ValueError, KeyError):
        url, port = urlsplit(""), 0
    if url.scheme not in _PORTS or not url.hostname:
        example = "smtp+tls://USER:PASSWORD@HOST:587, with special characters percent-encoded"
        raise Refusal(
            "MISCONFIGURED", f"{_URL} must look like {example}; the schemes are {', '.join(_PORTS)}."
        )
    sender = environment.text("RICEFACTOR_EMAIL_FROM")
    if "@" not in parseaddr(sender)[1]:
        raise Refusal("MISCONFIGURED", "RICEFACTOR_EMAIL_FROM must be the address that email comes from.")
    user, password = unquote(url.username or ""), unquote(url.password or "")
    return MailServer(url.scheme, url.hostname, port, sender, user, password)


def email_is_on() -> bool:
    """Whether to queue email: this process can send it, or a worker on this RICEFACTOR_HOME lately could.

    A shell that runs a command seldom has the server's environment.
    """
    with suppress(FileNotFoundError):
        return sends_email() or time.time() - _mark().stat().st_mtime < _MARK_LIFETIME
    return False


def advertise_email() -> None:
    """Touch a marker file, by which `email_is_on` in other processes learns that this one sends email."""
    if sends_email():
        _mark().touch()


def _mark() -> Path:
    return Path(settings.RICEFACTOR_HOME, "sends-email")
