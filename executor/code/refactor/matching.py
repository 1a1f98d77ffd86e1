"""Renames that go by spelling alone: whole identifiers, or whole words of any text."""

from posixpath import dirname

from tree_sitter import Node

from executor.code.languages import language_of, related_suffixes
from executor.code.refactor.draft import NAME_MATCH, Draft, Edit, replace
from executor.code.refactor.errors import (
    InvalidNameError,
    NameCollisionError,
    SymbolNotFoundError,
    UnsafeRefactorError,
    listing,
)
from executor.code.refactor.syntax import identifiers, words


def identifiers_named(draft: Draft, like: str, name: str) -> list[tuple[str, Node]]:
    """Every identifier spelled `name` in the files of the same language as the file `like`."""
    paths = [path for path in draft.paths(related_suffixes(like)) if name.encode() in draft.text(path)]
    return [
        (path, node) for path in paths for node in identifiers(draft.parsed(path), draft.text(path), name)
    ]


def rename_identifiers(draft: Draft, path: str, old: str, new: str) -> None:
    """Rename every identifier spelled `old`, whatever it refers to."""
    found = identifiers_named(draft, path, old)
    renamed = {(file, node.type) for file, node in found}
    rivals = [
        (file, node) for file, node in identifiers_named(draft, path, new) if (file, node.type) in renamed
    ]
    if rivals:
        places = listing(draft.quote(file, node.start_byte) for file, node in rivals)
        raise NameCollisionError(
            f"Renaming {old} to {new} could collide with a name that already exists:{places}"
        )
    if language_of(path) == "go" and old[0].isupper() and not new[0].isupper():
        _check_one_package(draft, path, found, new)
    draft.flags.add(NAME_MATCH)
    draft.apply(replace(file, node, new) for file, node in found)


def _check_one_package(draft: Draft, path: str, found: list[tuple[str, Node]], new: str) -> None:
    """Only its own package can use a Go name that starts in lower case."""
    outside = [(file, node) for file, node in found if dirname(file) != dirname(path)]
    if places := listing(draft.quote(file, node.start_byte) for file, node in outside):
        raise UnsafeRefactorError(f"{new} would not be exported, but other packages use it:{places}")


def rename_words(draft: Draft, path: str | None, old: str, new: str) -> list[str]:
    """Replace the whole word in the files of `path`'s language, or in all files. Returns those changed."""
    if not new.replace("$", "_").isidentifier():
        raise InvalidNameError(f"{new!r} is not a valid name.")
    if path and not any(True for _ in words(draft.text(path), old)):
        raise SymbolNotFoundError(f"The word {old} was not found in {path}.")
    edits = [
        Edit(file, start, start + len(old.encode()), new)
        for file in draft.paths(related_suffixes(path) if path else ("",))
        for start in words(draft.text(file), old)
    ]
    if not edits:
        raise SymbolNotFoundError(f"The word {old} was not found in the repository.")
    files = list(dict.fromkeys(edit.path for edit in edits))
    if taken := listing(draft.quote(file, at) for file in files for at in words(draft.text(file), new)):
        draft.notes.append(f"Check for a collision, since the word {new} was already in use:{taken}")
    draft.flags.add(NAME_MATCH)
    draft.apply(edits)
    return files
