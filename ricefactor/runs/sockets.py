"""The run log's WebSocket."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

from django.http import QueryDict

from ricefactor.accounts.models import User
from ricefactor.lib.errors import Invalid
from ricefactor.runs.actions import find_run
from ricefactor.runs.tail import follow
from ricefactor.web.sockets import Feed


class RunFeed(Feed):
    """`/ws/runs/{id}?after=SEQ` sends `{lines, status}` until the run ends."""

    def authorize(self, user: User) -> None:
        self.run_id = find_run(user, self.scope["url_route"]["kwargs"]["run_id"]).pk
        after = QueryDict(self.scope["query_string"]).get("after") or "0"
        if not (after.isascii() and after.isdigit() and len(after) < 10):
            raise Invalid("INVALID_REQUEST", "after: give the number of the last line you have.")
        self.after = int(after)

    async def messages(self) -> AsyncGenerator[dict[str, Any], None]:
        async with aclosing(follow(self.run_id, self.after)) as batches:
            async for lines, status in batches:
                yield {"lines": lines, "status": status}
