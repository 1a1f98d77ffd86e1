"""Orders recipes by their dependencies."""

from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

from recipes.errors import RecipeError

Graph = Mapping[str, Sequence[str]]


def groups(graph: Graph) -> list[list[str]]:
    """Names in build order. Those of one group do not depend on each other."""
    sorter = TopologicalSorter(graph)
    try:
        sorter.prepare()
    except CycleError as error:
        raise RecipeError(f"Circular dependency: {' -> '.join(reversed(error.args[1]))}") from error
    found = []
    while ready := sorter.get_ready():
        found.append(sorted(ready))
        sorter.done(*ready)
    return found


def ancestors(graph: Graph, name: str) -> list[str]:
    """Everything that `name` depends on, directly or not."""
    found: set[str] = set()
    waiting = list(graph[name])
    while waiting:
        if (each := waiting.pop()) not in found:
            found.add(each)
            waiting.extend(graph[each])
    return sorted(found)
