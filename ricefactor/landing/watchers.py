"""The threads that follow remotes. Each remote gets its own, so one that hangs delays no other."""

import logging
import threading
from collections.abc import Callable

from executor.code import ExecutorError
from ricefactor.lib.db import release_connection
from ricefactor.lib.errors import Refusal
from ricefactor.lib.slots import Slots
from ricefactor.repos.models import Repository
from ricefactor.repos.remotes import claim_fetch

logger = logging.getLogger(__name__)
#: This many watchers work at once. Those that are waiting for a remote or a forge do not count.
_slots = Slots(8)
_busy: set[int] = set()


def start_watcher(repository: Repository, seconds: float, work: Callable[[Repository], None]) -> bool:
    """Start `work` on a thread, and return True, if nobody has fetched the remote for that many seconds."""
    if repository.pk in _busy or not claim_fetch(repository, seconds):
        return False
    _busy.add(repository.pk)
    threading.Thread(target=_watch, args=(repository, work), name="watch", daemon=True).start()
    return True


def _watch(repository: Repository, work: Callable[[Repository], None]) -> None:
    try:
        _slots.take()
        with _slots.using(repository.pk):
            work(repository)
    except (ExecutorError, Refusal) as error:
        logger.info("%s is out of reach: %s", repository, error)
    except Exception:
        logger.exception("%s could not be followed", repository)
    finally:
        _busy.discard(repository.pk)
        release_connection()
