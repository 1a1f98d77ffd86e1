"""Carrying wake-ups between processes, through the channel layer on Redis.

A process has one subscription, however many wait in it, and sends what has piled up as one message.
"""

import asyncio
import logging
import threading
import uuid
from collections.abc import Callable, Iterable
from typing import Any

from channels.layers import get_channel_layer
from django.utils.crypto import salted_hmac

_GROUP = "wake-ups"
#: An idle process still sends this often, so one that hears nothing knows its subscription is dead.
_HEARTBEAT_SECONDS = 5.0
_PAUSE_SECONDS = 0.005
_RETRY_SECONDS = 1.0

logger = logging.getLogger(__name__)


class Relay:
    """A thread that sends this process's topics to the others, and hands theirs to `deliver`."""

    def __init__(self, deliver: Callable[[list[str]], None]) -> None:
        self._deliver = deliver
        self._identity = {"sender": uuid.uuid4().hex, "key": salted_hmac(_GROUP, "").hexdigest()[:8]}
        self._known_keys = {self._identity["key"]}
        self._topics: set[str] = set()
        self._due = asyncio.Event()
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, name="relay", daemon=True).start()
        self._task = asyncio.run_coroutine_threadsafe(self._run(), self._loop)

    def send(self, topics: Iterable[str]) -> None:
        """Pass topics on, from any thread and without waiting."""
        self._loop.call_soon_threadsafe(self._add, topics)

    def _add(self, topics: Iterable[str]) -> None:
        self._topics.update(topics)
        self._due.set()

    async def _run(self) -> None:
        layer: Any = get_channel_layer()
        while True:
            try:
                await layer.flush()
                channel = await layer.new_channel()
                await layer.group_add(_GROUP, channel)
                async with asyncio.TaskGroup() as tasks:
                    tasks.create_task(self._speak(layer))
                    tasks.create_task(self._listen(layer, channel))
            except Exception as error:
                logger.info("Wake-ups are not being relayed, so waiters poll: %r", error)
            self._topics.clear()
            await asyncio.sleep(_RETRY_SECONDS)

    async def _speak(self, layer: Any) -> None:
        while True:
            self._due.clear()
            topics, self._topics = list(self._topics), set()
            await layer.group_send(_GROUP, {"type": "wake", "topics": topics, **self._identity})
            heartbeat = self._loop.call_later(_HEARTBEAT_SECONDS, self._due.set)
            await asyncio.sleep(_PAUSE_SECONDS)
            await self._due.wait()
            heartbeat.cancel()

    async def _listen(self, layer: Any, channel: str) -> None:
        while True:
            async with asyncio.timeout(_HEARTBEAT_SECONDS * 3):
                message = await layer.receive(channel)
            if message["sender"] != self._identity["sender"]:
                self._deliver(message["topics"])
            if message["key"] not in self._known_keys:
                self._known_keys.add(message["key"])
                logger.warning(
                    "Another process on this Redis has a different secret key, so sign-ins will not carry "
                    "over. Give all of them the same RICEFACTOR_SECRET_KEY."
                )
