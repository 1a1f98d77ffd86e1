"""System checks on the configuration. `up` and `worker` run those tagged "ricefactor"."""

import ipaddress
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.core.checks import CheckMessage, Error, Warning, register
from django.db import connection

from ricefactor.lib import environment

_SHORTEST_SECRET = 20


@register("ricefactor")
def settings_can_work(**_: Any) -> list[CheckMessage]:
    """Report settings that have a valid form but cannot work."""
    return [*_site(), *_services()]


@register(deploy=True)
def services_match(**_: Any) -> list[CheckMessage]:
    """Warn if only one of PostgreSQL and Redis is set, which limits the installation to one machine."""
    if settings.REDIS_URL and connection.vendor == "sqlite":
        message = "REDIS_URL is set without PostgreSQL, so every process must share one RICEFACTOR_HOME."
        return [Warning(message, "Set DATABASE_URL.", id="ricefactor.W001")]
    if not settings.REDIS_URL and connection.vendor != "sqlite":
        message = "DATABASE_URL is set without REDIS_URL, so only one server may run, with its worker inside."
        return [Warning(message, "Set REDIS_URL and run `rice-factor worker`.", id="ricefactor.W002")]
    return []


def _site() -> Iterator[CheckMessage]:
    public = urlsplit(environment.text("RICEFACTOR_URL"))
    if public.scheme and (not public.hostname or public.path.strip("/") or public.query):
        message = "RICEFACTOR_URL must be a scheme and a host, with no path."
        yield Error(message, "For example https://review.example.com.", id="ricefactor.E001")
    for proxy in settings.RICEFACTOR_TRUSTED_PROXIES:
        try:
            ipaddress.ip_network(proxy)
        except ValueError:
            message = f"RICEFACTOR_TRUSTED_PROXIES has {proxy!r}, which is no address or network."
            yield Error(message, "For example 10.0.0.5 or 10.0.0.0/24.", id="ricefactor.E002")
    for name in ("RICEFACTOR_SECRET_KEY", "RICEFACTOR_METRICS_TOKEN"):
        if 0 < len(environment.text(name)) < _SHORTEST_SECRET:
            message = f"{name} is short enough to be guessed."
            yield Warning(message, "Make one with `openssl rand -base64 48`.", id="ricefactor.W003")


def _services() -> Iterator[CheckMessage]:
    redis = urlsplit(settings.REDIS_URL)
    if settings.REDIS_URL and not (redis.hostname and (redis.path.strip("/") or "0").isdigit()):
        message = "REDIS_URL must have a host, and may end only in a database's number."
        yield Error(message, "For example redis://localhost:6379/0.", id="ricefactor.E003")
    s3 = {name for name in ("BUCKET", "ENDPOINT", "ACCESS_KEY", "SECRET_KEY") if _s3_setting(name)}
    if s3 and "BUCKET" not in s3:
        message = f"RICEFACTOR_S3_{min(s3)} is set, but no bucket is named."
        yield Error(message, "Set RICEFACTOR_S3_BUCKET.", id="ricefactor.E004")
    if ("ACCESS_KEY" in s3) != ("SECRET_KEY" in s3):
        message = "Only one of RICEFACTOR_S3_ACCESS_KEY and RICEFACTOR_S3_SECRET_KEY is set."
        yield Error(message, "Set both, or neither to use AWS's own settings.", id="ricefactor.E005")


def _s3_setting(name: str) -> str:
    return environment.text(f"RICEFACTOR_S3_{name}")
