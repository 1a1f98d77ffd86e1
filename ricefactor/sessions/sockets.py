"""A session's live view."""

import asyncio
import json
from collections.abc import AsyncGenerator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from channels.db import database_sync_to_async

from executor.browser import Gesture
from ricefactor.accounts.models import User
from ricefactor.lib.errors import Refusal
from ricefactor.sessions import driving
from ricefactor.sessions.actions import find_session
from ricefactor.sessions.models import Session
from ricefactor.web.sockets import Feed

#: Waiting for a frame holds a thread, so viewers have their own.
_threads = ThreadPoolExecutor(64, thread_name_prefix="viewer")
_RETRY_SECONDS = 0.2


class SessionFeed(Feed):
    """`/ws/sessions/{id}` sends `{number, image, question}`.

    It sends no more until it hears `{"kind": "next"}`, so a slow viewer skips frames. Any other message
    is a Gesture of the person in control.
    """

    def authorize(self, user: User) -> None:
        user.require_reviewer("watch a session live")
        self.user, self.session = user, find_session(user, self.scope["url_route"]["kwargs"]["session_id"])

    async def connect(self) -> None:
        self.wanted = asyncio.Event()
        await super().connect()

    async def messages(self) -> AsyncGenerator[dict[str, Any], None]:
        number = 0
        while self.session.is_open:
            try:
                frame = await self._ask("frame", number)
            except Refusal:
                await asyncio.sleep(_RETRY_SECONDS)
                continue
            if frame:
                number = frame["number"]
                self.wanted.clear()
                yield frame
                await self.wanted.wait()
            else:
                await asyncio.sleep(_RETRY_SECONDS / 10)

    async def receive(self, text_data: str | None = None, *_: Any, **__: Any) -> None:
        try:
            if (message := json.loads(text_data or "")) == {"kind": "next"}:
                self.wanted.set()
            else:
                await self._ask("gesture", [self.user.pk, Gesture.model_validate(message).to_json()])
        except (Refusal, ValueError) as error:
            await self.send_json(
                {"error": str(error) if isinstance(error, Refusal) else "That is no gesture."}
            )

    async def _ask(self, verb: str, payload: object) -> Any:
        def ask() -> Any:
            if not self.session.worker:
                self.session = Session.objects.get(pk=self.session.pk)
            if not self.session.worker:
                raise Refusal("NOT_STARTED", "Its browser has not started.")
            return driving.ask(self.session, verb, payload)

        return await database_sync_to_async(ask, thread_sensitive=False, executor=_threads)()
