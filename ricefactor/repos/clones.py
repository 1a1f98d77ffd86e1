"""Repeating work whose clone was deleted under it. The clone is a cache, so its loss must fail nothing."""

from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from typing import TypeVar

from executor.repositories import CloneWitness, RemoteError
from ricefactor.lib.errors import Refusal
from ricefactor.repos.models import Repository
from ricefactor.repos.remotes import fetch_if_possible

R = TypeVar("R")

_ATTEMPTS = 10
_witness: ContextVar[CloneWitness | None] = ContextVar("clone witness", default=None)


class CloneLost(Exception):
    """What was read from the clone cannot be trusted. It is no `Refusal`, so that no proposal is blamed."""


def require_intact_clone() -> None:
    """Have `repeat_if_clone_is_lost` start again if the clone was deleted. Call it before a verdict."""
    if (witness := _witness.get()) and witness.saw_deletion():
        raise CloneLost


def repeat_if_clone_is_lost(
    repository: Repository, work: Callable[[], R], log: Callable[[str], object] = lambda line: None
) -> R:
    """Return the result of `work`, which is called again if it fails and the clone was deleted meanwhile."""
    for _ in range(_ATTEMPTS):
        witness = _witness_for(repository)
        previous = _witness.set(witness)
        try:
            return work()
        except Exception:
            if not (witness and witness.saw_deletion()):
                raise
        finally:
            _witness.reset(previous)
        log("This machine's clone of the remote was deleted or repacked, so the work starts again.")
    raise RemoteError(f"The clone of {repository} in cache/remotes was deleted {_ATTEMPTS} times in a row.")


def _witness_for(repository: Repository) -> CloneWitness | None:
    """Return None for a folder, and for a remote that cannot be cloned, which the work will report."""
    if repository.is_remote:
        with suppress(RemoteError, Refusal):
            if not repository.remote().is_cloned:
                fetch_if_possible(repository)
            if not repository.fetch_error or repository.remote().is_cloned:
                return CloneWitness(repository.root)
    return None
