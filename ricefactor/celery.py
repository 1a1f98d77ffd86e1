"""The Celery application: on Redis when REDIS_URL is set, else in memory inside the server."""

import os
import threading
import time
from contextlib import nullcontext
from queue import Empty
from typing import Any

from celery import Celery
from celery.signals import task_postrun
from django.conf import settings
from kombu import Connection
from kombu.transport import memory

from ricefactor import broker
from ricefactor.db import release_connection

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "ricefactor.settings")
_arrived = threading.Event()


class _Channel(memory.Channel):
    def _put(self, queue: str, message: Any, **kwargs: Any) -> None:
        super()._put(queue, message, **kwargs)
        _arrived.set()


class EmbeddedTransport(memory.Transport):
    """Kombu's memory transport, woken by each message: polling would delay every job or burn a core."""

    Channel = _Channel

    def drain_events(self, connection: object, timeout: float | None = None, **_: Any) -> None:
        assert self.cycle is not None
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


class _EagerConnection(Connection):
    """Notices within seconds that Redis is back; by default the pauses grow to half a minute."""

    def ensure_connection(self, *args: Any, **kwargs: Any) -> Any:
        pauses: dict[str, Any] = {"interval_start": 0.5, "interval_step": 0.5, "interval_max": 3}
        return super().ensure_connection(*args, **pauses | kwargs)


def send_task(name: str, *args: object, queue: str) -> None:
    """Send a task to one of the shared queues or to a worker's own, or raise `BrokerDown` soon."""
    with broker.reaching() if settings.REDIS_URL else nullcontext():
        app.send_task(name, args=args, queue=queue, retry=bool(settings.REDIS_URL))


app = Celery("ricefactor")
# The Django fix-up would close SQLite's connection around every task, and run the system checks.
app._fixups = []  # type: ignore[attr-defined]
app.conf.update(
    broker_url=settings.REDIS_URL or "memory://localhost/",
    broker_transport=None if settings.REDIS_URL else f"{__name__}:EmbeddedTransport",
    broker_connection_max_retries=None,
    broker_connection_retry_on_startup=True,
    broker_channel_error_retry=True,
    task_ignore_result=True,
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    worker_prefetch_multiplier=0,
)
if settings.REDIS_URL:
    app.conf.broker_transport_options = {
        "global_keyprefix": settings.RICEFACTOR_REDIS_PREFIX,
        "socket_timeout": broker.TIMEOUT_SECONDS,
        "socket_connect_timeout": broker.TIMEOUT_SECONDS,
        "max_retries": 0,
        # Leases bring interrupted runs back, so Redis need not keep messages until they are done.
        "ack_emulation": False,
    }
    # One more try replaces a pooled connection that a restart of Redis has closed.
    app.conf.task_publish_retry_policy = {"max_retries": 1, "interval_start": 0}
    app.amqp.Connection = _EagerConnection
task_postrun.connect(lambda **_: release_connection(), weak=False)
