"""The Celery application. Tasks travel through Redis or, without one, run on threads of this process."""

import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from celery import Celery
from celery.signals import task_postrun
from django.conf import settings
from kombu import Connection

from ricefactor.lib.db import release_connection
from ricefactor.messaging import broker

# These are another program's, and Celery would let them overrule what is configured below.
for _name in [name for name in os.environ if name.startswith("CELERY_")]:
    del os.environ[_name]

_threads = ThreadPoolExecutor(sum(settings.RICEFACTOR_CONCURRENCY.values()) + 4, thread_name_prefix="task")


class _EagerConnection(Connection):
    """Notices within 3 seconds that Redis is back. Celery's pauses grow to 32, and it has no setting."""

    def ensure_connection(self, *args: Any, **kwargs: Any) -> Any:
        pauses: dict[str, Any] = {"interval_start": 0.5, "interval_step": 0.5, "interval_max": 3}
        return super().ensure_connection(*args, **pauses | kwargs)


def send_task(name: str, *args: object, queue: str) -> None:
    """Send a task to one of the shared queues or to a worker's own, or raise `BrokerDown` soon."""
    with broker.reaching():
        app.send_task(name, args=args, queue=queue)


def run_task_here(name: str, *args: object) -> None:
    """Start a task in this process, with no broker."""
    _threads.submit(app.tasks[name].apply, args)


# Without the Django fix-up, which would run the system checks and close connections around every task.
app = Celery("ricefactor", fixups=[])
app.conf.update(
    broker_url=settings.REDIS_URL or "memory://localhost/",
    broker_use_ssl=broker.tls_options() or None,
    broker_connection_max_retries=None,
    broker_connection_retry_on_startup=True,
    broker_channel_error_retry=True,
    broker_transport_options={
        "global_keyprefix": settings.RICEFACTOR_REDIS_PREFIX,
        "socket_timeout": broker.TIMEOUT_SECONDS,
        "socket_connect_timeout": broker.TIMEOUT_SECONDS,
        "max_retries": 0,
        # Leases bring interrupted runs back, so Redis need not keep messages until they are done.
        "ack_emulation": False,
    },
    task_ignore_result=True,
    # One more try replaces a pooled connection that a restart of Redis has closed.
    task_publish_retry_policy={"max_retries": 1, "interval_start": 0},
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    worker_prefetch_multiplier=0,
)
app.amqp.Connection = _EagerConnection
task_postrun.connect(lambda **_: release_connection(), weak=False)
