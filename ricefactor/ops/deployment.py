"""Whether an installation's processes agree on Redis, the database, the secret key and the storage."""

import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from urllib.parse import urlsplit

from django.conf import settings
from django.db import Error as DatabaseError
from django.utils import timezone

from ricefactor.lib.db import release_connection
from ricefactor.lib.findings import Finding
from ricefactor.messaging import presence
from ricefactor.messaging.broker import BrokerDown
from ricefactor.ops.models import Process
from ricefactor.runs.leases import new_expiry, process_name

_REPORT_SECONDS = 5


def describe_self(role: str) -> Process:
    """Return an unsaved `Process` with this process's settings."""
    url, bucket = (
        urlsplit(settings.REDIS_URL),
        settings.STORAGES["default"].get("OPTIONS", {}).get("bucket_name"),
    )
    redis = f"{url.netloc.rpartition('@')[2]}/{url.path.strip('/') or 0} ({settings.RICEFACTOR_REDIS_PREFIX})"
    return Process(
        name=process_name(),
        role=role,
        redis=redis if settings.REDIS_URL else "",
        key=presence.own_key(),
        storage=f"the bucket {bucket}" if bucket else f"home {_home_id()}",
        expires_at=new_expiry(),
    )


def keep_reporting(role: str) -> None:
    """Report this process's settings every few seconds, until it ends."""

    def report() -> None:
        with suppress(DatabaseError, OSError):
            describe_self(role).save()
            Process.objects.filter(expires_at__lt=timezone.now() - timedelta(hours=1)).delete()
        if settings.REDIS_URL:
            with suppress(BrokerDown):
                presence.report(process_name(), role)
        release_connection()

    def repeat() -> None:
        while True:
            time.sleep(_REPORT_SECONDS)
            report()

    report()
    threading.Thread(target=repeat, name="report", daemon=True).start()


def sign_off() -> None:
    """Remove this process from the list of running ones."""
    with suppress(DatabaseError):
        Process.objects.filter(name=process_name()).delete()
    if settings.REDIS_URL:
        with suppress(BrokerDown):
            presence.leave(process_name())


def disagreements() -> Iterator[Finding]:
    """Each way in which a running process is set up differently from this one."""
    own, others = describe_self(""), list(Process.objects.filter(expires_at__gt=timezone.now()))
    heard = None
    with suppress(BrokerDown):
        heard = {peer.name: peer for peer in presence.peers()} if own.redis else {}
    for other in others:
        if bool(other.redis) != bool(own.redis) or (
            own.redis and heard is not None and other.name not in heard
        ):
            found, wanted = (f"Redis at {each.redis}" if each.redis else "no Redis" for each in (other, own))
            yield _differs(f"{other} uses {found}, and this process {wanted}.", "REDIS_URL")
        if other.key != own.key:
            yield _differs(
                f"{other} has another secret key, so sign-ins and secrets do not carry over.",
                "RICEFACTOR_SECRET_KEY",
            )
        if other.storage != own.storage:
            yield _differs(
                f"{other} keeps screenshots elsewhere, so some images are missing.", "RICEFACTOR_S3_BUCKET"
            )
    for name in (heard or {}).keys() - {other.name for other in others}:
        peer = (heard or {})[name]
        yield _differs(
            f"The {peer.role} {name} shares this Redis, but uses another database ({peer.database}).",
            "DATABASE_URL",
        )


def _differs(detail: str, variable: str) -> Finding:
    return Finding("Deployment", False, detail, f"Give every process the same {variable}.", required=True)


def _home_id() -> str:
    mark: Path = settings.RICEFACTOR_HOME / "processes" / ".home"
    mark.parent.mkdir(exist_ok=True)
    with suppress(FileExistsError), mark.open("x") as file:
        file.write(secrets.token_hex(4))
    return mark.read_text()
