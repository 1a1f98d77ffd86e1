"""The Celery application. Each worker reads a Celery queue of its own in Redis, named after the worker."""

import os

from celery import Celery
from celery.signals import task_postrun
from django.conf import settings

from ricefactor.lib.db import release_connection
from ricefactor.messaging import broker

# CELERY_ variables are meant for another program, and Celery would let them override the settings below.
for _name in [name for name in os.environ if name.startswith("CELERY_")]:
    del os.environ[_name]


def send_task(name: str, *args: object, worker: str) -> None:
    """Send a task to the named worker. Raises `BrokerDown` within seconds if Redis does not answer."""
    with broker.reaching():
        app.send_task(name, args=args, queue=worker)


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
    worker_pool="threads",
    worker_prefetch_multiplier=0,
)
task_postrun.connect(lambda **_: release_connection(), weak=False)
