"""Keeps the text of held-out tests off the disk while they run, where the tested code could read it."""

import ast
import re

from recipes.files import Files

_DEFINITION = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


def in_memory(held_out: Files) -> Files:
    """The files that the runner is handed as text."""
    return {path: text for path, text in held_out.items() if path.endswith(".py")}


def on_disk(held_out: Files) -> Files:
    """What is written for the run: data as it is, and a stand-in for each Python file."""
    return held_out | {path: _without_tests(text) for path, text in in_memory(held_out).items()}


def _without_tests(text: str) -> str:
    """Helpers stay, with the names that they use: a test may run one in another process."""
    body = ast.parse(text.lstrip("\ufeff")).body
    kept = [node for node in body if not _is_test(node) and not _names_bound(node)]
    while True:
        used = {part.id for node in kept for part in ast.walk(node) if isinstance(part, ast.Name)}
        needed = [node for node in body if node not in kept and _names_bound(node) & {*used, "*"}]
        if not needed:
            return "".join(f"{ast.unparse(node)}\n" for node in body if node in kept)
        kept += needed


def _is_test(node: ast.stmt) -> bool:
    """Also a fixture, and whatever else asserts."""
    decorators = map(ast.unparse, getattr(node, "decorator_list", []))
    return any("fixture" in each for each in decorators) or any(
        isinstance(part, ast.Assert) or (isinstance(part, _DEFINITION) and re.match("[Tt]est", part.name))
        for part in ast.walk(node)
    )


def _names_bound(node: ast.stmt) -> set[str]:
    """The names that an import or an assignment gives. "*" stands for one that is always needed."""
    match node:
        case ast.ImportFrom(module="__future__"):
            return {"*"}
        case ast.Import(names=names) | ast.ImportFrom(names=names):
            return {(alias.asname or alias.name).partition(".")[0] for alias in names}
        case ast.Assign(targets=[target, *_]) | ast.AnnAssign(target=target) | ast.AugAssign(target=target):
            return {part.id for part in ast.walk(target) if isinstance(part, ast.Name)}
    return set()
