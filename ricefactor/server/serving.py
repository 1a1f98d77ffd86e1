"""The server that `rice-factor up` runs."""

import gc
import logging
import socket
import threading
from collections.abc import Callable
from pathlib import Path

import uvicorn
import uvloop
from django.conf import settings
from django.core.signals import request_finished
from django.urls import get_resolver

from executor.code import NotARepositoryError
from executor.code.git import find_root
from executor.secret_scan import load_scanner
from ricefactor.accounts.actions import local_administrator
from ricefactor.accounts.models import User
from ricefactor.lib.db import release_connection
from ricefactor.lib.errors import Refusal
from ricefactor.lib.memory import collect_if_grown, return_large_blocks
from ricefactor.messaging import wakeups
from ricefactor.repos.actions import repository_at
from ricefactor.runs.worker import start_worker, stop_worker
from ricefactor.server.routing import application

logger = logging.getLogger(__name__)


def prepare(repo: Path | None) -> User:
    """Register the named repository, or the enclosing one. Returns the administrator."""
    administrator = local_administrator()
    try:
        # Rice Factor's own checkout is registered only if it is named.
        if repo or find_root(Path.cwd()) != settings.PACKAGE_DIR.parent:
            repository_at(administrator, repo or Path.cwd())
    except NotARepositoryError:
        if repo:
            raise
    except Refusal as refusal:
        if repo:
            raise
        logger.warning("The enclosing repository was not registered. %s", refusal)
    return administrator


def serve(listener: socket.socket, on_ready: Callable[[], None]) -> None:
    """Answer on `listener` until a signal says to stop. The caller must then exit the process."""

    class Server(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            await super().startup(sockets)
            on_ready()

    embedded = not settings.REDIS_URL
    # The first submit would otherwise load the rules while it holds the database's write lock.
    threading.Thread(target=load_scanner, name="load-scanner", daemon=True).start()
    _ = get_resolver().url_patterns  # Import every view now rather than during the first request.
    release_connection()
    wakeups.connect()
    if embedded:
        start_worker(list(settings.RICEFACTOR_CONCURRENCY))
    return_large_blocks()
    request_finished.connect(collect_if_grown)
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
        # On stopping, `Server.run` would wait for every view to end, and `?wait=` can take a minute.
        uvloop.new_event_loop().run_until_complete(Server(config).serve([listener]))
    finally:
        if embedded:
            stop_worker()
