"""Trailers: the `Key: value` lines that end a commit message, such as `Signed-off-by`."""

import re
from collections.abc import Iterable

# A line, together with the indented lines that continue it.
_FOLDED_LINE = re.compile(r"(?m)^.+(?:\n[ \t].*)*")
_TRAILER = re.compile(r"[A-Za-z0-9-]+[ \t]*:|\(cherry picked from commit ")
_WRITTEN_BY_GIT = ("Signed-off-by: ", "(cherry picked from commit ")


def is_trailer(line: str) -> bool:
    """Return whether the line has the form of a trailer."""
    return bool(_TRAILER.match(line))


def split_trailers(body: str) -> tuple[str, list[str]]:
    """Split a message without its subject into its text and its trailers, which keep their folding.

    As in git-interpret-trailers(1), the last paragraph holds trailers if all its lines are trailers, or if
    a quarter of them are and git wrote one of those. Its other lines stay with the text.
    """
    body = body.rstrip()
    start = max((blank.end() for blank in re.finditer(r"(?m)^[ \t]*\n", body)), default=0)
    lines = _FOLDED_LINE.findall(body[start:])
    trailers = [line for line in lines if is_trailer(line)]
    others = [line for line in lines if not is_trailer(line)]
    allowed = 3 * len(trailers) if any(line.startswith(_WRITTEN_BY_GIT) for line in trailers) else 0
    if sum(not line.startswith("#") for line in others) > allowed:
        return body, []
    return (body[:start] + "\n".join(others)).rstrip(), trailers


def join_message(paragraphs: Iterable[str], trailers: Iterable[str]) -> str:
    """Join the paragraphs that are not empty, and end with one block that has each trailer once."""
    return "\n\n".join(filter(None, [*paragraphs, "\n".join(dict.fromkeys(trailers))]))
