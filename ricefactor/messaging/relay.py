"""Carrying wake-ups between processes, through the channel layer on Redis.

A process has one subscription, however many wait in it, and sends what has piled up as one message.
"""

import asyncio
import logging
import threading
import uuid
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from channels.layers import get_channel_layer

#: The topic that wakes every waiter, for when some wake-ups may have been lost.
EVERYTHING = "*"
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
        self._sender = uuid.uuid4().hex
        #: Whether the subscription is known to work.
        self.is_up = False
        self._topics: set[str] = set()
        self._due = asyncio.Event()
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, name="relay", daemon=True).start()
        self._task = asyncio.run_coroutine_threadsafe(self._run(), self._loop)

    def send(self, topics: Iterable[str]) -> None:
        """Pass topics on, from any thread and without waiting."""
        self._loop.call_soon_threadsafe(self._add, topics)

    def flush(self) -> None:
        """Wait a moment for what was sent to leave, before the process ends."""
        sent = asyncio.run_coroutine_threadsafe(self._publish(get_channel_layer()), self._loop)
        with suppress(Exception):  # Whoever misses a wake-up looks again by themselves.
            sent.result(_RETRY_SECONDS)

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
                self.is_up = True
                self._deliver([EVERYTHING])
                async with asyncio.TaskGroup() as tasks:
                    tasks.create_task(self._speak(layer))
                    tasks.create_task(self._listen(layer, channel))
            except Exception as error:
                logger.info("Wake-ups are not being relayed, so waiters poll: %r", error)
            self.is_up = False
            self._deliver([EVERYTHING])
            self._topics.clear()
            await asyncio.sleep(_RETRY_SECONDS)

    async def _publish(self, layer: Any) -> None:
        topics, self._topics = list(self._topics), set()
        await layer.group_send(_GROUP, {"type": "wake", "topics": topics, "sender": self._sender})

    async def _speak(self, layer: Any) -> None:
        while True:
            self._due.clear()
            await self._publish(layer)
            heartbeat = self._loop.call_later(_HEARTBEAT_SECONDS, self._due.set)
            await asyncio.sleep(_PAUSE_SECONDS)
            await self._due.wait()
            heartbeat.cancel()

    async def _listen(self, layer: Any, channel: str) -> None:
        while True:
            async with asyncio.timeout(_HEARTBEAT_SECONDS * 3):
                message = await layer.receive(channel)
            if message["sender"] != self._sender:
                self._deliver(message["topics"])
