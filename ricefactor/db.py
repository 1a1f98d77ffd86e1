"""Database helpers that every app needs."""

import uuid
from typing import TypeVar

from django.db import close_old_connections, connection, models

from ricefactor import quick
from ricefactor.errors import Invalid, NotFound
from ricefactor.text import storable

M = TypeVar("M", bound=models.Model)
_SHORTEST_PREFIX = 4


def release_connection() -> None:
    """Hand this thread's connection back to the pool, or drop it if broken. Call before a long wait."""
    if not connection.in_atomic_block:
        close_old_connections()


def take_turns(name: str) -> None:
    """Inside a transaction: wait for others that check and then create `name`. On SQLite they all wait."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock(hashtext(%s))", [storable(name)])


def find_exactly(model: type[M], identifier: object) -> M | None:
    """The row whose UUID this is, in full. It is quick, and the caller checks access."""
    try:
        return quick.first(model, id=uuid.UUID(str(identifier)))
    except ValueError:
        return None


def find_by_id(rows: models.QuerySet[M], identifier: object, noun: str) -> M:
    """The row with this UUID, or the only one whose UUID starts with it."""
    digits = str(identifier).lower().replace("-", "")
    found: list[M] = []
    if _SHORTEST_PREFIX <= len(digits) <= 32 and set(digits) <= set("0123456789abcdef"):
        span = (uuid.UUID(digits.ljust(32, "0")), uuid.UUID(digits.ljust(32, "f")))
        found = list(rows.filter(id__range=span).order_by()[:2])
    if len(found) > 1:
        raise Invalid("AMBIGUOUS_ID", f"More than one {noun} starts with {identifier}; give more of the id.")
    if not found:
        raise NotFound(f"There is no {noun} {storable(str(identifier), 80)}.")
    return found[0]
