"""Redis, for callers that must not hang while it is down. It holds nothing that is not also elsewhere."""

import logging
import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

from django.conf import settings

from ricefactor.lib.errors import Refusal

if TYPE_CHECKING:
    from redis import Redis

#: The longest that one command may take, a blocking one included.
TIMEOUT_SECONDS = 2.0
#: After a failure, callers are refused at once for this long.
_PAUSE_SECONDS = 1.0

logger = logging.getLogger(__name__)
_retry_at: float | None = None


class BrokerDown(Refusal):
    """Redis did not answer."""

    status = 503

    def __init__(self, cause: object = "it failed a moment ago") -> None:
        super().__init__("BROKER_UNAVAILABLE", f"Redis cannot be used, so no worker can be asked: {cause}")


def key(*parts: object) -> str:
    """A key in this installation's part of Redis."""
    return f"{settings.RICEFACTOR_REDIS_PREFIX}{':'.join(map(str, parts))}"


def tls_options() -> dict[str, object]:
    """For Celery, which unlike the Redis client verifies no certificate unless it is told to."""
    if not settings.REDIS_URL.startswith("rediss:"):
        return {}
    return {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True}


@contextmanager
def reaching() -> Iterator["Redis"]:
    """A client. Its failures in the block, and Celery's, become `BrokerDown`."""
    from kombu.exceptions import OperationalError  # Both are slow to import, and most commands need neither.
    from redis import RedisError

    global _retry_at
    if _retry_at:
        if time.monotonic() < _retry_at:
            raise BrokerDown
        _retry_at = time.monotonic() + TIMEOUT_SECONDS  # One caller finds out; the others need not wait.
    try:
        yield _client(settings.REDIS_URL)
    except (RedisError, OperationalError) as error:
        if not _retry_at:
            logger.warning("Redis cannot be used; carrying on without it: %s", error)
        _retry_at = time.monotonic() + _PAUSE_SECONDS
        raise BrokerDown(error) from error
    _retry_at = None


def problem() -> str:
    """Why Redis cannot be used just now, or nothing if it can."""
    try:
        with reaching() as redis:
            redis.ping()
    except BrokerDown as error:
        return str(error.__cause__ or "It failed a moment ago.")
    return ""


@cache
def _client(url: str) -> "Redis":
    from redis import Redis

    return Redis.from_url(
        url, socket_timeout=TIMEOUT_SECONDS, socket_connect_timeout=TIMEOUT_SECONDS, max_connections=1000
    )
