"""The server that `rice-factor up` runs."""

import gc
import logging
import socket
from collections.abc import Callable
from pathlib import Path

import uvicorn
from django.conf import settings
from django.urls import get_resolver

from executor.code.errors import NotARepositoryError
from ricefactor import live
from ricefactor.accounts.actions import create_sign_in_link, local_administrator
from ricefactor.db import release_connection
from ricefactor.errors import Refusal
from ricefactor.repos.actions import repository_at
from ricefactor.runs.worker import start_worker, stop_worker
from ricefactor.web.routing import application

logger = logging.getLogger(__name__)


def prepare(repo: Path | None, *, demo: bool) -> str:
    """Add what was asked for. Returns the administrator's sign-in link."""
    administrator = local_administrator()
    try:
        repository_at(administrator, repo or Path.cwd())
    except NotARepositoryError:
        if repo:
            raise
    except Refusal as refusal:
        if repo:
            raise
        logger.warning("The enclosing repository was not registered. %s", refusal)
    if demo:
        from ricefactor.demo import create_demo

        create_demo(administrator)
    return create_sign_in_link(administrator, administrator)


def serve(listener: socket.socket, on_ready: Callable[[], None]) -> None:
    """Answer on `listener` until a signal says to stop."""

    class Server(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            await super().startup(sockets)
            on_ready()

    embedded = not settings.REDIS_URL
    _ = get_resolver().url_patterns  # Import every view now rather than during the first request.
    release_connection()
    live.connect()
    if embedded:
        start_worker(list(settings.RICEFACTOR_CONCURRENCY))
    gc.freeze()  # What is loaded by now stays; keeping it out of collections avoids long pauses.
    config = uvicorn.Config(
        application,
        log_config=None,
        access_log=False,
        forwarded_allow_ips=settings.RICEFACTOR_TRUSTED_PROXIES,
        lifespan="auto",
        timeout_graceful_shutdown=2,
        timeout_keep_alive=75,
        ws_max_size=64 * 1024,
        ws_per_message_deflate=False,
    )
    try:
        Server(config).run([listener])
    finally:
        if embedded:
            stop_worker()
