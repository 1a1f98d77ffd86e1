"""The request rate limit: a token bucket, shared through Redis, or kept by each process without it."""

import threading
import time
from contextlib import suppress

from django.conf import settings

from ricefactor.lib.errors import Refusal
from ricefactor.messaging import broker

#: A client may spend this many seconds' allowance at once.
_BURST_SECONDS = 2

#: `_take_here`, in Redis and by its clock. A bucket that would be full again is dropped.
_TAKE = """
local rate, capacity, time = tonumber(ARGV[1]), tonumber(ARGV[2]), redis.call('TIME')
local now = time[1] + time[2] / 1e6
local bucket = redis.call('HMGET', KEYS[1], 'left', 'then')
local left = math.min(capacity, (bucket[1] or capacity) + math.max(0, now - (bucket[2] or now)) * rate)
local taken = left >= 1 and 1 or 0
redis.call('HSET', KEYS[1], 'left', left - taken, 'then', string.format('%.6f', now))
redis.call('EXPIRE', KEYS[1], math.ceil(capacity / rate))
return taken
"""

_buckets: dict[str, tuple[float, float]] = {}
_lock = threading.Lock()


class RateLimited(Refusal):
    """Too many requests; the same one will work a moment later."""

    status = 429


def spend(key: str) -> None:
    """Count one request against `key`, or refuse it."""
    rate = settings.RICEFACTOR_REQUESTS_PER_SECOND
    if not _take(key, rate, rate * _BURST_SECONDS):
        raise RateLimited("RATE_LIMITED", f"At most {rate} requests a second are allowed; slow down.")


def _take(key: str, rate: int, capacity: int) -> bool:
    if settings.REDIS_URL:
        with suppress(broker.BrokerDown), broker.reaching() as redis:
            return bool(redis.eval(_TAKE, 1, broker.key("rate", key), rate, capacity))
    return _take_here(key, rate, capacity)


def _take_here(key: str, rate: int, capacity: int) -> bool:
    now = time.monotonic()
    with _lock:
        left, then = _buckets.get(key, (capacity, now))
        left = min(capacity, left + (now - then) * rate)
        _buckets[key] = (left - 1 if left >= 1 else left, now)
    return left >= 1
