"""`rice-factor mcp` on this machine's installation, with or without a running server."""

import asyncio
import math
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models.signals import post_save
from django.utils import timezone

from ricefactor.accounts.models import User
from ricefactor.lib.errors import Refusal
from ricefactor.mcp.caller import Caller
from ricefactor.mcp.database import using_database
from ricefactor.mcp.protocol import serve_stdio
from ricefactor.mcp.server import tool_server
from ricefactor.messaging import wakeups
from ricefactor.repos.models import Repository
from ricefactor.runs.dispatch import run_inline
from ricefactor.runs.execution import execute
from ricefactor.runs.leases import expire_dead_neighbours, process_name
from ricefactor.runs.log import RunLog
from ricefactor.runs.models import Run, Worker
from ricefactor.runs.worker import start_worker, stop_worker
from ricefactor.sessions.actions import close_session
from ricefactor.sessions.models import Session


def serve_local(agent: User, repository: Repository | None) -> None:
    """Serve MCP on standard input and output as this agent, until the client disconnects."""
    identify = partial(_identify, agent, repository.name if repository else "")
    # Unlike other commands, a tool returns while its checks or its build go on.
    run_inline(False)
    RunLog.echo = None
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: stopping.set())
    if not settings.REDIS_URL:
        post_save.connect(_host_session, sender=Run)
        threading.Thread(target=_start_worker_when_needed, name="stand-by", daemon=True).start()
    threading.Thread(target=_answer, args=[identify, stopping], name="stdio", daemon=True).start()
    stopping.wait()
    for session in Session.objects.filter(status=Session.Status.ACTIVE, worker=process_name(), plan=None):
        close_session(session.owner, session)
    stop_worker()


def _answer(identify: Callable[[], Caller], stopping: threading.Event) -> None:
    try:
        asyncio.run(serve_stdio(tool_server(identify)))
    finally:
        stopping.set()


def _host_session(instance: Run, created: bool, **_: Any) -> None:
    """Run a new browser session in this process. Without Redis, commands cannot reach another process."""
    if created and instance.kind == "session":
        transaction.on_commit(lambda: execute(instance))


def _identify(started_as: User, repository: str) -> Caller:
    agent = User.objects.get(pk=started_as.pk)
    agent.started_for = started_as.started_for
    if not agent.is_active:
        raise Refusal("USER_INACTIVE", f"{agent} has been deactivated.")
    return Caller(agent, repository)


def _start_worker_when_needed() -> None:
    """Start a worker only when a run waits and none is alive. A server's is better, as it outlives us."""
    wakeups.wait_until(wakeups.WORK, _work_is_unattended, math.inf)
    start_worker(list(settings.RICEFACTOR_CONCURRENCY))


def _work_is_unattended() -> bool:
    with suppress(Refusal), using_database():
        if Run.objects.active().exists():
            expire_dead_neighbours()
            now = timezone.now()
            waiting = Run.objects.active().exclude(status=Run.Status.RUNNING, lease_expires_at__gt=now)
            return waiting.exists() and not Worker.objects.filter(expires_at__gt=now).exists()
    return False
