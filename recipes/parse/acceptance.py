"""Reads the BrowserPlan that a recipe carries for its `browser` check."""

from pathlib import Path

from executor.browser.errors import BrowserError
from executor.browser.plan import parse_plan
from executor.code.documents import load_document
from executor.code.errors import ExecutorError
from recipes.errors import RecipeError
from recipes.model import Acceptance


def parse_acceptance(serve: list[str], text: str, path: Path) -> Acceptance:
    """The file is a BrowserPlan artifact, or just its payload."""
    try:
        document = load_document(text.encode(), path.name)
        plan = parse_plan(document.get("payload", document) if isinstance(document, dict) else document)
    except (BrowserError, ExecutorError) as error:
        raise RecipeError(f"{path}: {error}") from error
    if plan.secrets or plan.login:
        raise RecipeError(
            f"{path}: generated code gets no secrets, so this plan can use none, nor a saved login"
        )
    return Acceptance(tuple(serve), plan)
