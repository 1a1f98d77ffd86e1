"""Prepares exact edits: in this file, replace this text with that. Nothing is guessed or repaired."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from executor.code import errors, limits
from executor.code.change import Change
from executor.code.guards import check_submodules, check_text
from executor.code.paths import clean_path
from executor.code.sources import Source
from executor.code.tree import Tree
from executor.text import encoding_of


@dataclass(frozen=True)
class Edit:
    """`old` must occur once in the file. An empty one creates the file, and a `new` of None deletes it."""

    path: str
    old: str
    new: str | None


def apply_edits(source: Source, edits: Sequence[Edit]) -> Change:
    """The change that the edits make, one after another."""
    limits.enforce(len(edits), limits.MAX_HUNKS, "edits")
    tree = Tree(source)
    check_submodules(source, {clean_path(edit.path) for edit in edits})
    for number, edit in enumerate(edits, 1):
        path = tree.real_path(edit.path, follow_last=edit.new is not None)
        where, state = f"Edit {number}, {path}", tree.read(path)
        if state is None and (edit.old or edit.new is None):
            raise errors.ContextNotFoundError(
                f"{where}: there is no such file. To create it, leave old empty."
            )
        if edit.new is None:
            tree.delete(path)
        else:
            check_text(path, state)
            tree.write(path, _replace(state.data if state else b"", edit.old, edit.new, where))
    if not (change := tree.change()).files:
        raise errors.NoChangesError("The edits leave every file as it is now.")
    return change


def _replace(data: bytes, old: str, new: str, where: str) -> bytes:
    """Replace the one occurrence of `old`, keeping the file's encoding and line endings."""
    if data and not old:
        raise errors.FileAlreadyExistsError(
            f"{where}: the file exists, so old must quote the text to replace."
        )
    encoding = encoding_of(data).removesuffix("-sig")
    text = data.decode(encoding, "surrogateescape")
    if "\r\n" in text and "\n" not in text.replace("\r\n", ""):
        old, new = (re.sub(r"\r?\n", "\r\n", side) for side in (old, new))
    first = text.find(old)
    if first < 0:
        raise errors.ContextNotFoundError(
            f"{where}: old is not in the file. Read it again, and quote it exactly."
        )
    if old and (second := text.find(old, first + 1)) >= 0:
        lines = " and ".join(str(text.count("\n", 0, place) + 1) for place in (first, second))
        raise errors.AmbiguousContextError(f"{where}: old occurs more than once (lines {lines}). Quote more.")
    try:
        start, end = (len(text[:at].encode(encoding, "surrogateescape")) for at in (first, first + len(old)))
        return data[:start] + new.encode(encoding) + data[end:]
    except UnicodeEncodeError as error:
        character = error.object[error.start]
        raise errors.MalformedPatchError(
            f"{where}: its encoding, {encoding}, cannot hold {character!r}."
        ) from None
