"""Reads one file of a recipe as text, however an editor saved it."""

import re
from pathlib import Path

from executor.text import decode_document, without_colours
from recipes.errors import RecipeError

MAX_BYTES = 1_000_000

_CONFLICT = re.compile(r"^<{7}( |$)|^>{7} \S", re.MULTILINE)


class BinaryDocumentError(RecipeError):
    """The file holds something other than text."""


def read_document(path: Path) -> str:
    """Return the file's text with LF line endings. A binary, huge or half-merged file is refused."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise RecipeError(f"{path}: cannot be read: {error.strerror}") from error
    text = without_colours(decode_document(content))
    if "\0" in text:
        raise BinaryDocumentError.at(path, line_at(text, text.index("\0")), "is binary, not text")
    if len(content) > MAX_BYTES:
        raise RecipeError(f"{path}: is larger than the limit of {MAX_BYTES:,} bytes")
    if conflict := _CONFLICT.search(text):
        problem = "holds a merge conflict marker; resolve the conflict first"
        raise RecipeError.at(path, line_at(text, conflict.start()), problem)
    return text


def line_at(text: str, offset: int) -> int:
    """The number of the line that holds a character."""
    return text.count("\n", 0, offset) + 1
