"""The request rate limit."""

import threading
import time

from django.conf import settings

from ricefactor.errors import Refusal

#: A client may spend this many seconds' allowance at once.
_BURST_SECONDS = 2

_buckets: dict[str, tuple[float, float]] = {}
_lock = threading.Lock()


class RateLimited(Refusal):
    """Too many requests; the same one will work a moment later."""

    status = 429


def spend(key: str) -> None:
    """Count one request against `key`, or refuse it."""
    rate = settings.RICEFACTOR_REQUESTS_PER_SECOND
    capacity, now = rate * _BURST_SECONDS, time.monotonic()
    with _lock:
        left, then = _buckets.get(key, (capacity, now))
        left = min(capacity, left + (now - then) * rate)
        _buckets[key] = (left - 1 if left >= 1 else left, now)
    if left < 1:
        raise RateLimited("RATE_LIMITED", f"At most {rate} requests a second are allowed; slow down.")
