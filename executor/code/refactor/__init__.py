"""Refactors: a plan's operations, prepared in order into one change."""

from collections.abc import Callable
from pathlib import Path

from executor.code.artifacts import RefactorPlan
from executor.code.change import Prepared
from executor.code.pipeline import Executor
from executor.code.refactor.table import LanguageSupport, capability_table

__all__ = ["LanguageSupport", "RefactorExecutor", "capability_table", "prepare_refactor"]


class RefactorExecutor(Executor):
    """Runs an approved RefactorPlan through the shared pipeline."""

    name = "refactor_executor"
    artifact_type = "RefactorPlan"


def prepare_refactor(root: Path, payload: RefactorPlan, log: Callable[[str], None] | None = None) -> Prepared:
    """The change that the plan makes, with notes for the reviewer. Nothing is written, and no code is run."""
    # Imported here so that showing the capability table does not load the grammars.
    from executor.code.refactor.plan import prepare_plan

    return prepare_plan(Path(root), payload, log or (lambda line: None))
