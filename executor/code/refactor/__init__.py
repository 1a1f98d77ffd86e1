"""Renames and moves that update every reference, or refuse."""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path

from executor.code.artifacts import RefactorPlan
from executor.code.change import Prepared
from executor.code.refactor.table import LanguageSupport, capability_table

__all__ = ["LanguageSupport", "capability_table", "prepare_refactor"]


def prepare_refactor(root: Path, payload: RefactorPlan, log: Callable[[str], None] | None = None) -> Prepared:
    """The change that the plan makes, with notes for the reviewer. Nothing is written, and no code is run."""
    # Imported here so that showing the capability table does not load the grammars.
    from executor.code.refactor.plan import prepare_plan

    return prepare_plan(Path(root), payload, log or (lambda line: None))


def __getattr__(name: str) -> object:
    """`RefactorExecutor` lives with the other executors, and can be imported from here too."""
    if name != "RefactorExecutor":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module("executor.code.pipeline").RefactorExecutor
