"""The WebSocket that tells open pages when to refresh."""

import asyncio
from collections.abc import AsyncGenerator
from typing import Any

from channels.db import database_sync_to_async
from django.db.models import Max

from ricefactor.audit.models import AuditEntry
from ricefactor.messaging import wakeups
from ricefactor.web.sockets import Feed

_PAUSE_SECONDS = 0.3


@database_sync_to_async
def _newest_entry() -> object:
    return AuditEntry.objects.aggregate(newest=Max("pk"))["newest"]


class ChangeFeed(Feed):
    """`/ws/live` sends `{"changed": true}` and nothing else; the page then fetches what its user may see."""

    async def messages(self) -> AsyncGenerator[dict[str, Any], None]:
        with wakeups.watching(wakeups.CHANGES) as watch:
            seen = await _newest_entry()
            while True:
                woken = await watch.wait()
                # A wake-up can be lost, but whatever is done leaves an audit entry.
                previous, seen = seen, await _newest_entry()
                if woken or seen != previous:
                    yield {"changed": True}
                    await asyncio.sleep(_PAUSE_SECONDS)
