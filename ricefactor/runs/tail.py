"""Following a run's log. All viewers in a process share one reader."""

import asyncio
import logging
from collections.abc import AsyncGenerator
from dataclasses import dataclass
from typing import TypedDict
from uuid import UUID

from channels.db import database_sync_to_async
from django.db import Error as DatabaseError

from ricefactor.messaging import wakeups
from ricefactor.runs.models import LogLine, Run

_PAGE = 2_000
_REMEMBERED = 20_000

logger = logging.getLogger(__name__)


class Line(TypedDict):
    seq: int
    level: str
    text: str


def read_lines(run_id: UUID, after: int, limit: int = _PAGE) -> list[Line]:
    """The first `limit` lines that follow line `after`."""
    rows = LogLine.objects.filter(run_id=run_id, seq__gt=after).order_by("seq")
    return list(rows.values("seq", "level", "text")[:limit])


@dataclass(frozen=True)
class _Head:
    status: str
    line_count: int


class _Tail:
    """The newest lines of one run, kept current while anyone watches."""

    def __init__(self, run_id: UUID) -> None:
        self.run_id = run_id
        self.viewers = 0
        self.head: _Head | None = None
        self.recent: list[Line] = []
        self.moved = asyncio.Condition()
        self.reader = asyncio.create_task(self._read())

    def _poll(self) -> tuple[_Head, list[Line]]:
        # The status comes first, so that every line of an ended run is counted.
        head = _Head(*Run.objects.values_list("status", "line_count").get(pk=self.run_id))
        known = self.head.line_count if self.head else head.line_count
        start = max(known, head.line_count - _REMEMBERED)
        return head, read_lines(self.run_id, start, head.line_count - start)

    async def _read(self) -> None:
        with wakeups.watching(self.run_id) as watch:
            while self.head is None or self.head.status in Run.ACTIVE:
                try:
                    head, lines = await database_sync_to_async(self._poll)()
                except DatabaseError as error:
                    logger.warning("Could not read the log of run %s: %s", self.run_id, error)
                    await watch.wait(1)
                    continue
                else:
                    async with self.moved:
                        self.head, self.recent = head, (self.recent + lines)[-_REMEMBERED:]
                        self.moved.notify_all()
                await watch.wait()

    async def next_head(self, seen: _Head | None) -> _Head:
        async with self.moved:
            while self.head is None or self.head == seen:
                await self.moved.wait()
            return self.head

    async def lines_after(self, seq: int) -> list[Line]:
        if self.recent and (offset := seq + 1 - self.recent[0]["seq"]) >= 0:
            return self.recent[offset : offset + _PAGE]
        lines: list[Line] = await database_sync_to_async(read_lines)(self.run_id, seq)
        return lines


_tails: dict[UUID, _Tail] = {}


async def follow(run_id: UUID, after: int) -> AsyncGenerator[tuple[list[Line], str], None]:
    """Batches of the lines after line `after`, each with the run's status, until the run has ended.

    A final status comes only with the last batch, so a viewer can stop on it and miss nothing.
    """
    tail = _tails.get(run_id) or _tails.setdefault(run_id, _Tail(run_id))
    tail.viewers += 1
    try:
        head = None
        while head is None or head.status in Run.ACTIVE:
            head = await tail.next_head(head)
            behind = True
            while behind:
                lines = await tail.lines_after(after) if after < head.line_count else []
                after = lines[-1]["seq"] if lines else after
                behind = bool(lines) and after < head.line_count
                yield lines, Run.Status.RUNNING if behind and head.status not in Run.ACTIVE else head.status
    finally:
        tail.viewers -= 1
        if not tail.viewers:
            del _tails[run_id]
            tail.reader.cancel()
