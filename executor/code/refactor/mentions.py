"""What is left of the old names after a refactor, for the reviewer to look over."""

from collections.abc import Iterator
from posixpath import basename, splitext

from executor.code.refactor.errors import listing
from executor.code.refactor.languages import language_of
from executor.code.refactor.syntax import has_grammar, kind_of, node_at, parent_of, words
from executor.code.refactor.workspace import Workspace, line_start


def remaining_mentions(workspace: Workspace, names: list[str]) -> Iterator[str]:
    """One note for each name that still stands as a whole word somewhere."""
    paths = workspace.paths() if names else []
    for name in dict.fromkeys(names):
        lines = {
            (path, line_start(workspace.text(path), offset)): offset
            for path in paths
            for offset in words(workspace.text(path), name)
        }
        if lines:
            ordered = sorted(lines, key=lambda line: _rank(workspace, line[0], lines[line]))
            places = listing(workspace.quote(line[0], lines[line]) for line in ordered)
            yield f"Remaining mentions of {name}, left as they are ({len(lines)}):{places}"


def spellings(source: str, target: str) -> list[str]:
    """The ways in which documents and settings may still name a moved file."""
    if "__init__" in source:
        return [source]
    names = [source if basename(source) == basename(target) else basename(source)]
    stem = splitext(source)[0]
    # A module that becomes a package keeps its dotted name.
    if language_of(source) == "python" and "/" in source and not target.startswith(f"{stem}/"):
        names.append(".".join(stem.removeprefix("src/").split("/")[-2:]))
    return names


def _rank(workspace: Workspace, path: str, offset: int) -> int:
    """Strings first, which may be run. Then comments, other files, and the identifiers already judged."""
    if not has_grammar(path):
        return 2
    node = node_at(workspace.parsed(path), offset)
    if "identifier" in node.type:
        return 3
    is_docstring = kind_of(parent_of(node).parent) == "expression_statement"
    return 0 if "string" in node.type and not is_docstring else 1
