"""Sees what an agent really changed in its worktree, whatever it says it did."""

import hashlib
import os
import re
from collections.abc import Sequence
from pathlib import Path

from recipes.errors import RefusedError, summary
from recipes.files import CACHES, is_under, remove, walk

MAX_FILE_BYTES = 1_000_000
MAX_FILES = 1000

_TEST_SETTINGS = re.compile(
    r"(^|/)(conftest\.py|\.?pytest\.(ini|toml)|tox\.ini|setup\.cfg|pyproject\.toml|\.coveragerc|\.?ruff\.toml"
    r"|pyrightconfig\.json|(site|user)customize\.py|[^/]*\.pth)$"
)


class Watcher:
    """Compares contents, and knows nothing of .gitignore, which an agent could hide behind."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._seen: dict[str, tuple[tuple[int, ...], str]] = {}

    def changes(self) -> list[str]:
        """The paths that differ since the last look. Caches are removed, so that none can be poisoned."""
        before, self._seen = self._seen, {}
        for path, entry in walk(self.root):
            if entry.name in CACHES:
                remove(Path(entry.path))
                continue
            status = entry.stat(follow_symlinks=False)
            signature = (
                status.st_ino,
                status.st_mode,
                status.st_size,
                status.st_mtime_ns,
                status.st_ctime_ns,
            )
            known = before.get(path)
            self._seen[path] = known if known and known[0] == signature else (signature, _content(entry))
        old, new = ({path: each[1] for path, each in seen.items()} for seen in (before, self._seen))
        return sorted(path for path in old.keys() | new.keys() if old.get(path) != new.get(path))


def require_allowed(
    root: Path, changed: Sequence[str], role: str, allowed: Sequence[str], tests_root: str
) -> None:
    """Refuses changes outside `allowed`, and files that a diff cannot carry."""
    who = f"The {role.replace('_', ' ')}"
    if outside := [path for path in changed if not is_under(path, *allowed)]:
        where = f"outside the allowed folder ({', '.join(allowed) or 'it may write nothing'})"
        frozen = [path for path in outside if is_under(path, tests_root) or _TEST_SETTINGS.search(path)]
        if frozen and role != "test_generator":
            raise RefusedError(
                f"{who} changed frozen tests or their configuration, {where}: {summary(frozen)}."
            )
        raise RefusedError(f"{who} wrote {where}: {summary(outside)}.")
    if len(changed) > MAX_FILES:
        raise RefusedError(f"{who} wrote more than {MAX_FILES} files.")
    for path in changed:
        if os.path.lexists(root / path) and (problem := _unfit(root / path)):
            raise RefusedError(f"{who} wrote {path!r}, which {problem}.")


def _unfit(path: Path) -> str:
    if path.is_symlink():
        return "is a symbolic link, and could lead outside the allowed folder"
    if not path.is_file() and not path.is_dir():
        return "is not a regular file"
    if not str(path).isprintable():
        return "has control characters in its name"
    if path.stat().st_size > MAX_FILE_BYTES:
        return f"is larger than {MAX_FILE_BYTES:,} bytes"
    try:
        return "is a binary file" if path.is_file() and "\0" in path.read_bytes().decode() else ""
    except UnicodeDecodeError:
        return "is a binary file, or is not UTF-8"


def _content(entry: os.DirEntry[str]) -> str:
    if entry.is_symlink():
        return f"link to {os.readlink(entry.path)}"
    if not entry.is_file():
        return "special file"
    with open(entry.path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
