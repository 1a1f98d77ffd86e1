"""Paging and counting whose cost does not grow with the table.

A page is addressed by the row next to it, not by an offset, so it also holds still while rows arrive.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from django.core.exceptions import ValidationError
from django.db.models import Model, QuerySet
from django.http import HttpRequest

COUNT_CAP = 999

Row = TypeVar("Row", bound=Model)


@dataclass(frozen=True)
class Page(Generic[Row]):
    """Rows, newest first, and the cursors of the neighbouring pages (empty where there is none)."""

    rows: list[Row]
    newer: str
    older: str

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)


def paginate(request: HttpRequest, rows: QuerySet[Row], key: str = "pk", size: int = 50) -> Page[Row]:
    """Return the page that `?before=` or `?after=` asks for, by descending `key` (an indexed field)."""
    order = list(dict.fromkeys([key, "pk"]))
    newer = _beyond(rows, key, request.GET.get("after", ""), "gt")
    if newer is not None:
        found = list(newer.order_by(*order)[: size + 1])
        if len(found) > size:
            found = found[size - 1 :: -1]
            return Page(found, _cursor(found[0], key), _cursor(found[-1], key))
    older = _beyond(rows, key, request.GET.get("before", ""), "lt")
    found = list((rows if older is None else older).order_by(*order).reverse()[: size + 1])
    return Page(
        rows=found[:size],
        newer=_cursor(found[0], key) if found and older is not None else "",
        older=_cursor(found[size - 1], key) if len(found) > size else "",
    )


def capped_count(rows: QuerySet[Any]) -> int:
    """Count up to one past `COUNT_CAP`; the `capped` filter prints that as "999+"."""
    return rows.order_by().values("pk")[: COUNT_CAP + 1].count()


def _cursor(row: Model, key: str) -> str:
    return str(row.pk) if key == "pk" else f"{getattr(row, key)}~{row.pk}"


def _beyond(rows: QuerySet[Row], key: str, cursor: str, side: str) -> QuerySet[Row] | None:
    """The rows on one side of the cursor, or None when it is missing or unreadable."""
    if not cursor:
        return None
    value, _, pk = cursor.rpartition("~")
    try:
        past = rows.filter(**{f"pk__{side}": pk})
        if key == "pk":
            return past
        # The outer range lets the database seek in the index; the rest only breaks ties.
        return (rows.filter(**{f"{key}__{side}": value}) | past).filter(**{f"{key}__{side}e": value})
    except (ValidationError, ValueError):
        return None
