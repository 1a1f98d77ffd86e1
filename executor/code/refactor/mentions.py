"""What is left of the old names after a refactor, for the reviewer to look over."""

from collections.abc import Iterator

from executor.code.refactor.errors import listing
from executor.code.refactor.syntax import words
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
            places = listing(workspace.quote(path, offset) for (path, _), offset in lines.items())
            yield f"Remaining mentions of {name}, left as they are ({len(lines)}):{places}"
