"""Picks the one definition that a plan's `symbol` means."""

from collections.abc import Container, Mapping
from difflib import get_close_matches
from typing import TypeVar

from executor.code.refactor.errors import AmbiguousSymbolError, SymbolNotFoundError, listing

T = TypeVar("T")


def choose(symbol: str, path: str, defined: Mapping[T, tuple[str, int]], local: Container[T]) -> T:
    """The definition called `symbol`, from each definition's qualified name and line.

    A full name wins. Otherwise `run` means `Job.run` if nothing else in the file ends that way, and
    one of the `local` variables only if there is nothing else.
    """
    exact = [key for key, (name, _) in defined.items() if name == symbol]
    found = exact or [key for key, (name, _) in defined.items() if name.endswith(f".{symbol}")]
    found = [key for key in found if key not in local] or found
    if len(found) == 1:
        return found[0]
    described = {key: f"{name} ({path}:{line})" for key, (name, line) in defined.items()}
    if found:
        candidates = listing(described[key] for key in found)
        raise AmbiguousSymbolError(f"{symbol} is ambiguous in {path}. Name one of these in full:{candidates}")
    last = {key: name.rpartition(".")[2] for key, (name, _) in defined.items() if key not in local}
    close = get_close_matches(symbol.rpartition(".")[2], set(last.values()), n=5)
    offered = [described[key] for key in last if not close or last[key] in close]
    hint = f" Candidates:{listing(offered)}" if offered else ""
    raise SymbolNotFoundError(f"{symbol} was not found in {path}.{hint}")
