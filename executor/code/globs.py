"""Matches repository paths against the patterns used for declared files, the test lock and policy."""

from collections.abc import Iterable
from fnmatch import fnmatchcase


def matches(path: str, patterns: Iterable[str]) -> bool:
    """Whether any pattern covers `path`.

    `*` stays within one name and `**` spans folders. A wildcard with no slash matches a file's name at
    any depth. Anything else starts at the root, and naming a folder covers all that is in it.
    """
    return any(path == pattern or _matches(path.split("/"), pattern) for pattern in patterns)


def _matches(names: list[str], pattern: str) -> bool:
    if "/" not in pattern and any(wildcard in pattern for wildcard in "*?["):
        return fnmatchcase(names[-1], pattern)
    reached = {0} if pattern else set()
    for part in pattern.split("/"):
        if not reached:
            return False
        if part == "**":
            reached = set(range(min(reached), len(names)))
        elif part not in ("", "."):
            reached = {
                depth + 1
                for depth in reached
                if depth < len(names) and (names[depth] == part or fnmatchcase(names[depth], part))
            }
    return bool(reached)
