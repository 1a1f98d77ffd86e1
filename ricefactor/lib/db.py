"""Database helpers that every app needs."""

import re
import uuid
from typing import TypeVar

from django.db import close_old_connections, connection, models

from executor.text import storable
from ricefactor.lib.errors import Invalid, NotFound

M = TypeVar("M", bound=models.Model)
_SHORTEST_PREFIX = 4


def release_connection() -> None:
    """Return this thread's connection to the pool, or drop it if it is broken. Call it before a long wait."""
    if not connection.in_atomic_block:
        close_old_connections()


def advisory_lock(name: str) -> None:
    """Hold a lock of this name until the transaction ends, so that a check and a create cannot race.

    SQLite needs no such lock, since it runs one writing transaction at a time.
    """
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock(hashtext(%s))", [storable(name)])


def id_starts_with(word: str, shortest: int = 6) -> models.Q:
    """Return a filter for the rows whose UUID starts with `word`. Any other word matches nothing."""
    digits = word.lower().replace("-", "")
    if not re.fullmatch(f"[0-9a-f]{{{shortest},32}}", digits):
        return models.Q(pk__in=[])
    return models.Q(id__range=(uuid.UUID(digits.ljust(32, "0")), uuid.UUID(digits.ljust(32, "f"))))


def find_by_id(rows: models.QuerySet[M], identifier: object, noun: str) -> M:
    """The row with this UUID, or the only one whose UUID starts with it."""
    found = list(rows.filter(id_starts_with(str(identifier), _SHORTEST_PREFIX)).order_by()[:2])
    if len(found) > 1:
        raise Invalid("AMBIGUOUS_ID", f"More than one {noun} starts with {identifier}; give more of the id.")
    if not found:
        raise NotFound(f"There is no {noun} {storable(str(identifier), 80)}.")
    return found[0]
