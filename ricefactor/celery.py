"""The Celery application: on Redis when REDIS_URL is set, else in memory inside the server."""

import os
import threading
import time
from queue import Empty
from typing import Any

from celery import Celery
from celery.signals import task_postrun
from django.conf import settings
from kombu.transport import memory

from ricefactor.db import release_connection

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "ricefactor.settings")
_arrived = threading.Event()


class _Channel(memory.Channel):  # type: ignore[misc]
    def _put(self, queue: str, message: Any, **kwargs: Any) -> None:
        super()._put(queue, message, **kwargs)
        _arrived.set()


class EmbeddedTransport(memory.Transport):  # type: ignore[misc]
    """Kombu's memory transport, woken by each message: polling would delay every job or burn a core."""

    Channel = _Channel

    def drain_events(self, connection: object, timeout: float | None = None) -> None:
        deadline = None if timeout is None else time.monotonic() + timeout
        while True:
            _arrived.clear()
            try:
                self.cycle.get(self._deliver, timeout=timeout)
            except Empty:
                if not _arrived.wait(None if deadline is None else deadline - time.monotonic()):
                    raise TimeoutError from None
            else:
                return


app = Celery("ricefactor")
# The Django fix-up would close SQLite's connection around every task, and run the system checks.
app._fixups = []  # type: ignore[attr-defined]
app.conf.update(
    broker_url=settings.REDIS_URL or "memory://",
    broker_transport=None if settings.REDIS_URL else f"{__name__}:EmbeddedTransport",
    broker_connection_max_retries=None,
    task_ignore_result=True,
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    worker_prefetch_multiplier=0,
)
task_postrun.connect(lambda **_: release_connection(), weak=False)
