"""Keeping this process's claims on its runs alive, and their logs flowing."""

import fcntl
import logging
import os
import secrets
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path

from django.conf import settings
from django.db import Error as DatabaseError
from django.utils import timezone

from ricefactor.lib.db import release_connection
from ricefactor.runs.log import PAUSE_SECONDS, RunLog
from ricefactor.runs.models import Run, Worker

#: A run whose lease is not renewed for this long is given to another worker.
LEASE = timedelta(seconds=15)
_RENEW_SECONDS = 2.0
_RETRY_SECONDS = 0.5

logger = logging.getLogger(__name__)
_held: set[RunLog] = set()
_changed = threading.Condition()


@cache
def process_name() -> str:
    """This process's name as a worker. It is never reused, even where process ids are."""
    name = f"{socket.gethostname()[:100]}-{os.getpid()}-{secrets.token_hex(2)}"
    # The lock lasts as long as the process, which lets its neighbours see a crash without waiting.
    folder = _marks()
    descriptor = os.open(folder / f".{name}", os.O_CREAT | os.O_RDWR, 0o600)
    fcntl.flock(descriptor, fcntl.LOCK_EX)
    (folder / f".{name}").rename(folder / name)
    return name


def _marks() -> Path:
    folder: Path = settings.RICEFACTOR_HOME / "processes"
    folder.mkdir(exist_ok=True)
    return folder


def expire_dead_neighbours() -> None:
    """End the leases of processes that used this RICEFACTOR_HOME and have died."""
    for mark in _marks().glob("[!.]*"):
        with suppress(BlockingIOError, FileNotFoundError), mark.open() as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            now = timezone.now()
            Run.objects.filter(worker=mark.name, status=Run.Status.RUNNING).update(lease_expires_at=now)
            Worker.objects.filter(name=mark.name).delete()
            mark.unlink()


class DatabaseContact:
    """Whether this process has been in touch with the database lately.

    After an outage, or a machine's sleep, every lease looks abandoned until its holder renews it.
    """

    def __init__(self) -> None:
        self._last: float | None = None
        self._doubt_until = 0.0

    def note(self) -> None:
        """Record that the database has just answered."""
        if self._has_lapsed():
            self._doubt_until = time.time() + 2 * _RENEW_SECONDS
        self._last = time.time()

    def is_steady(self) -> bool:
        """Whether a lease that has run out can be taken to mean that its holder is gone."""
        return not self._has_lapsed() and time.time() >= self._doubt_until

    def _has_lapsed(self) -> bool:
        return self._last is not None and time.time() - self._last > LEASE.total_seconds() / 2


def new_expiry() -> datetime:
    """When a lease taken or renewed now runs out."""
    return timezone.now() + LEASE


@contextmanager
def holding(run: Run) -> Iterator[RunLog]:
    """Renew the lease on a claimed run, and flush its log, for the length of the block."""
    log = RunLog(run)
    with _changed:
        _start_keeper()
        _held.add(log)
        _changed.notify()
    try:
        yield log
    finally:
        with _changed:
            _held.discard(log)


@cache
def _start_keeper() -> None:
    threading.Thread(target=_keep, name="run-keeper", daemon=True).start()


def _keep() -> None:
    renewed = time.monotonic()
    while True:
        with _changed:
            _changed.wait_for(lambda: _held)
        time.sleep(PAUSE_SECONDS)
        with _changed:
            logs = list(_held)
        renew = time.monotonic() - renewed > _RENEW_SECONDS
        if renew:
            renewed = time.monotonic()
        failed = [log for log in logs if not _tend(log, renew)]
        if failed:
            time.sleep(_RETRY_SECONDS)


def _tend(log: RunLog, renew: bool) -> bool:
    try:
        if renew:
            _renew(log)
        log.flush_batch()
    except (DatabaseError, Run.DoesNotExist) as error:
        logger.warning("Could not update run %s: %s", log.run.pk, error)
    except Exception:
        logger.exception("Could not update run %s", log.run.pk)
    else:
        return True
    finally:
        release_connection()
    return False


def _renew(log: RunLog) -> None:
    mine = Run.objects.filter(pk=log.run.pk, attempts=log.run.attempts, status=Run.Status.RUNNING)
    if not mine.update(lease_expires_at=new_expiry()) or mine.filter(cancel_requested=True).exists():
        log.cancelled.set()
