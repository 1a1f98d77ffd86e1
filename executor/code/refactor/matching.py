"""Renames that go by spelling alone: whole identifiers, or whole words of any text."""

from posixpath import dirname

from tree_sitter import Node

from executor.code.refactor.errors import (
    InvalidNameError,
    NameCollisionError,
    SymbolNotFoundError,
    UnsafeRefactorError,
    listing,
)
from executor.code.refactor.languages import language_of, related_suffixes
from executor.code.refactor.syntax import identifiers, words
from executor.code.refactor.workspace import NAME_MATCH, Edit, Workspace, replace


def identifiers_named(workspace: Workspace, like: str, name: str) -> list[tuple[str, Node]]:
    """Every identifier spelled `name` in the files of the same language as the file `like`."""
    paths = [
        path for path in workspace.paths(related_suffixes(like)) if name.encode() in workspace.text(path)
    ]
    return [
        (path, node)
        for path in paths
        for node in identifiers(workspace.parsed(path), workspace.text(path), name)
    ]


def rename_identifiers(workspace: Workspace, path: str, old: str, new: str) -> None:
    """Rename every identifier spelled `old`, whatever it refers to."""
    found = identifiers_named(workspace, path, old)
    renamed = {(file, node.type) for file, node in found}
    rivals = [
        (file, node) for file, node in identifiers_named(workspace, path, new) if (file, node.type) in renamed
    ]
    if rivals:
        places = listing(workspace.quote(file, node.start_byte) for file, node in rivals)
        raise NameCollisionError(
            f"Renaming {old} to {new} could collide with a name that already exists:{places}"
        )
    if language_of(path) == "go" and old[0].isupper() and not new[0].isupper():
        _check_one_package(workspace, path, found, new)
    workspace.flags.add(NAME_MATCH)
    workspace.apply(replace(file, node, new) for file, node in found)


def _check_one_package(workspace: Workspace, path: str, found: list[tuple[str, Node]], new: str) -> None:
    """Only its own package can use a Go name that starts in lower case."""
    outside = [(file, node) for file, node in found if dirname(file) != dirname(path)]
    if places := listing(workspace.quote(file, node.start_byte) for file, node in outside):
        raise UnsafeRefactorError(f"{new} would not be exported, but other packages use it:{places}")


def rename_words(workspace: Workspace, path: str | None, old: str, new: str) -> list[str]:
    """Replace the whole word in the files of `path`'s language, or in all files. Returns those changed."""
    if not new.replace("$", "_").isidentifier():
        raise InvalidNameError(f"{new!r} is not a valid name.")
    if path and not any(True for _ in words(workspace.text(path), old)):
        raise SymbolNotFoundError(f"The word {old} was not found in {path}.")
    edits = [
        Edit(file, start, start + len(old.encode()), new)
        for file in workspace.paths(related_suffixes(path) if path else ("",))
        for start in words(workspace.text(file), old)
    ]
    if not edits:
        raise SymbolNotFoundError(f"The word {old} was not found in the repository.")
    files = list(dict.fromkeys(edit.path for edit in edits))
    if taken := listing(
        workspace.quote(file, at) for file in files for at in words(workspace.text(file), new)
    ):
        workspace.notes.append(f"Check for a collision, since the word {new} was already in use:{taken}")
    workspace.flags.add(NAME_MATCH)
    workspace.apply(edits)
    return files
