"""Fetching on a thread, so that each caller chooses how long to wait and a remote gets one connection."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from pathlib import Path

from executor.repositories.network import RemoteError


@dataclass
class Fetch:
    """A fetch that is running, or that starts when the running one ends."""

    run: Callable[[], None]
    #: When the remote was asked, by this fetch or by the one ahead of it.
    asked_at: float = field(default_factory=time.monotonic)
    outcome: Future[None] = field(default_factory=Future)

    def ends_within(self, seconds: float | None) -> bool:
        """Wait until it ends, or until the remote has had `seconds` to answer. Return whether it has ended.

        The time counts from `asked_at`, so a silent remote delays only the first callers.
        """
        left = None if seconds is None else max(0, self.asked_at + seconds - time.monotonic())
        return bool(wait([self.outcome], left).done)


#: For each clone, the running fetch and then at most one more.
_fetches: dict[Path, list[Fetch]] = {}
_lock = threading.Lock()


def start_fetch(root: Path, run: Callable[[], None]) -> Fetch:
    """Return a fetch into `root` that starts no earlier than now, and so sees every push that has ended."""
    with _lock:
        line = _fetches.setdefault(root, [])
        if not line:
            line.append(Fetch(run))
            threading.Thread(target=_work_through, args=(root, line), name="fetch", daemon=True).start()
        elif len(line) == 1:
            line.append(Fetch(run, line[0].asked_at))
        return line[-1]


def _work_through(root: Path, line: list[Fetch]) -> None:
    while True:
        failure = None
        try:
            line[0].run()
        except Exception as error:
            failure = error
        with _lock:
            # The next fetch would only wait as long again for the same remote, so it fails with this one.
            for _ in range(len(line) if isinstance(failure, RemoteError) else 1):
                outcome = line.pop(0).outcome
                outcome.set_exception(failure) if failure else outcome.set_result(None)
            if not line:
                del _fetches[root]
                return
            line[0].asked_at = time.monotonic()
