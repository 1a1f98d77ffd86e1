"""The test lock: while it is in force, no change may add, edit, move or delete a test.

It is the file `.project/.lock`. `keep_lock` adds a copy in the git directory, which outlasts `git clean`.
"""

import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from executor.code.audit import timestamp
from executor.code.errors import ExecutorError, TestsLockedError, file_errors
from executor.code.files import replace_file
from executor.code.git import is_repository
from executor.code.globs import matches
from executor.code.paths import LOCK_PATH, fold, own_path, state_dir
from executor.code.sources import KEPT_LOCK, Source, source_of
from executor.code.tree import Tree
from executor.text import decode_document

DEFAULT_PATTERNS = ("tests/**", "test_*", "*_test.*", "*.test.*", "*.spec.*")


@dataclass(frozen=True)
class TestLock:
    """The tests that existed at locking, with their hashes, and the patterns that cover later ones."""

    __test__ = False  # pytest would collect it by its name

    files: dict[str, str]
    patterns: tuple[str, ...]
    test_plan_id: str | None
    locked_at: str

    def covers(self, path: str) -> bool:
        """Whether the lock forbids touching `path`. Case is ignored, as some file systems do."""
        return path in self.files or matches(fold(path), map(fold, self.patterns))

    def changed_files(self, root: Path) -> list[str]:
        """The locked files that were edited or removed by other means than a proposal."""
        return [path for path, recorded in sorted(self.files.items()) if _hash(root / path) != recorded]

    def to_bytes(self) -> bytes:
        """The stored form."""
        stored = {
            "version": 1,
            "test_plan_id": self.test_plan_id,
            "locked_at": self.locked_at,
            "patterns": self.patterns,
            "test_files": self.files,
        }
        return json.dumps(stored, indent=2).encode() + b"\n"


def lock_tests(
    root: Path, test_plan_id: str | None = None, patterns: Sequence[str] = DEFAULT_PATTERNS
) -> TestLock:
    """Lock every file that `patterns` cover, replacing any earlier lock."""
    with file_errors("write the test lock"):
        lock = make_lock(root, test_plan_id, patterns)
        place = own_path(root, LOCK_PATH)
        place.parent.mkdir(exist_ok=True)
        replace_file(place, lock.to_bytes())
        if is_repository(root) and (state_dir(root) / KEPT_LOCK).exists():
            keep_lock(root)
    return lock


def make_lock(root: Path, test_plan_id: str | None, patterns: Sequence[str]) -> TestLock:
    """A lock on the tests that are in `root` now. It is in force once it is stored."""
    files = {path: _hash(root / path) for path in sorted(_test_files(Tree(root), patterns))}
    return TestLock(files, tuple(patterns), test_plan_id, timestamp())


def keep_lock(root: Path) -> None:
    """Bring the copy in the git directory up to date with the file, if there is one."""
    if is_repository(root) and (root / LOCK_PATH).is_file():
        stored, copy = (root / LOCK_PATH).read_bytes(), state_dir(root) / KEPT_LOCK
        if not copy.exists() or copy.read_bytes() != stored:
            replace_file(copy, stored)


def unlock_tests(root: Path) -> bool:
    """Remove the lock, even a damaged one. Returns whether there was one."""
    kept = [state_dir(root) / KEPT_LOCK] if is_repository(root) else []
    places = list(filter(os.path.lexists, [root / LOCK_PATH, *kept]))
    with file_errors("remove the test lock"):
        for place in places:
            place.unlink()
    return bool(places)


def read_lock(root: Path | Source) -> TestLock | None:
    """The lock, if tests are locked. A damaged lock raises, since nobody can tell what it covered."""
    try:
        if (data := source_of(root).test_lock()) is None:
            return None
        stored = json.loads(decode_document(data))
        files = {path.replace("\\", "/"): str(digest) for path, digest in stored["test_files"].items()}
        patterns = stored.get("patterns", list(DEFAULT_PATTERNS))
        if not isinstance(patterns, list) or stored.get("version", 1) != 1:
            raise ValueError("unknown format")
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise TestsLockedError(
            f"The test lock {LOCK_PATH} is damaged, so every file counts as locked. "
            "Write it again with `rice-factor lock`, or remove it with `rice-factor unlock --reason ...`."
        ) from error
    return TestLock(
        files, tuple(map(str, patterns)), stored.get("test_plan_id"), str(stored.get("locked_at", ""))
    )


def _test_files(tree: Tree, patterns: Sequence[str]) -> Iterator[str]:
    """The files that match, and those that a matching link or linked folder stands for."""
    paths = tree.paths()
    for path in paths:
        if matches(path, patterns):
            yield path
        if os.path.islink(tree.root / path) and (matches(path, patterns) or matches(f"{path}/_", patterns)):
            try:
                target = tree.real_path(path, follow_last=True)
            except ExecutorError:
                continue
            yield from (other for other in paths if f"{other}/".startswith(f"{target}/"))


def _hash(path: Path) -> str:
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        return f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"
