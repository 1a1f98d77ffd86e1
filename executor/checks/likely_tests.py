"""Guessing which test files would notice a fault. A wrong guess costs time, and never changes a result."""

import posixpath
import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from executor.code.languages import SCRIPTS

_MOST_FILES, _MOST_BYTES = 5000, 200_000
#: The files that a runner takes, and not the helpers and data beside them.
_RUNNABLE = re.compile(
    r"(^|/)(test[^/]*|[^/]*_tests?)\.py$|_test\.go$|(^|/)tests/[^/]+\.rs$"
    r"|([._-](test|spec)|(^|/)test(-[^/]*)?|(^|/)(tests?|__tests__|spec)/.*)\.[cm]?[jt]sx?$"
)
_NOT_RUNNABLE = re.compile(
    r"(^|/)(node_modules|_*(fixtures?|mocks|snapshots)_*|testdata|support|helpers?)/"
    r"|(^|/)(setup|helpers?|utils?|common)\.\w+$|\.d\.ts$|\.test-d\."
)
#: A file of such a name is known by its folder's.
_ENTRY_POINTS = ("__init__", "index", "mod", "lib", "main")
_DEFINITION = re.compile(
    r"\b(?:def|class|fn|function\*?|func(?: \([^)]*\))?) +(\w+)|^(?:export )?(?:const|let) (\w+)"
    r"|^ *(?:async |static |public |private )*(?!if|for|while|switch|catch)(\w+)\(.*\{$"
)


def read_inside(folder: Path, path: str, most: int = -1) -> bytes | None:
    """Return a plain file of a copy, or None. A link could lead to any file of this machine."""
    file = folder / path
    with suppress(OSError, RuntimeError):
        if file.resolve() == folder.resolve() / path and file.is_file():
            with file.open("rb") as stream:
                return stream.read(most)
    return None


def family_of(path: str) -> str:
    """Return a suffix that files share if one runner can test them all."""
    return ".js" if path.endswith(SCRIPTS) else PurePosixPath(path).suffix


class LikelyTests:
    """The test files of a copy. `changed` are the paths that the change touches."""

    def __init__(self, folder: Path, paths: Iterable[str], changed: Collection[str]) -> None:
        self._folder, self._changed = folder, set(changed)
        found = [path for path in {*paths, *changed} if _RUNNABLE.search(path)]
        found.sort(key=lambda path: (path not in self._changed, path))
        self._paths = [path for path in found if not _NOT_RUNNABLE.search(path)][:_MOST_FILES]
        self._texts: dict[str, str] = {}

    def _text(self, path: str) -> str:
        if path not in self._texts:
            self._texts[path] = (read_inside(self._folder, path, _MOST_BYTES) or b"").decode(errors="replace")
        return self._texts[path]

    def _beside(self, source: str) -> list[str]:
        return [path for path in self._paths if family_of(path) == family_of(source) and self._text(path)]

    def for_line(self, source: str, line: int) -> list[str]:
        """Return the test files that have anything to do with a line of `source`, the likeliest first."""
        folder, stem = posixpath.dirname(source), PurePosixPath(source).stem
        module = posixpath.basename(folder) if stem in _ENTRY_POINTS and folder else stem
        function = self._defined_above(source, line)
        in_name = re.compile(rf"(^|[._/-]){re.escape(module.strip('_'))}s?[._/-]")

        def score(path: str) -> int:
            text = self._text(path)
            return (
                4 * bool(function and re.search(rf"\b{function}\b", text))
                + 4 * (path in self._changed)
                + 3 * bool(in_name.search(posixpath.basename(path)))
                + 2 * bool(re.search(rf"\b{re.escape(module)}\b", text))
                + 5 * (source.endswith(".go") and posixpath.dirname(path) == folder)
            )

        scores = {path: score(path) for path in self._beside(source)}
        if source.endswith(".rs") and "#[test]" in self._text(source):
            scores[source] = 10
        if source.endswith(".go"):  # Go runs a whole package, so one file of each is enough.
            best = {posixpath.dirname(path): path for path in sorted(scores, key=scores.__getitem__)}
            scores = {path: scores[path] for path in best.values()}

        def nearness(path: str) -> int:
            return len(posixpath.commonpath([path, source]))

        return sorted(filter(scores.get, scores), key=lambda path: (-scores[path], -nearness(path), path))

    def _defined_above(self, source: str, line: int) -> str:
        """Return the name of the nearest function or class that starts at or above the line."""
        for text in reversed(self._text(source).split("\n")[:line]):
            found = _DEFINITION.search(text[:300].rstrip())
            # Tests reach a private one through another.
            if found and not (name := found[found.lastindex or 0]).startswith("_"):
                return name
        return ""

    def holding(self, tests: Sequence[str], source: str) -> list[str]:
        """Return the file that seems to hold the first of these tests that can be placed, or none."""
        paths = self._beside(source)
        for name in tests[:20]:
            group, _, last = name.rpartition("::")
            modules = {path: f".{path.rpartition('.')[0].replace('/', '.')}" for path in paths}
            starts = [f".{'.'.join(parts[:end])}" for parts in [group.split(".")] for end in range(1, 9)]
            title = re.split(r"[\[/]", last.rpartition(" > ")[2])[0]
            found = [path for path in paths if path in name or modules[path].endswith(tuple(starts))]
            if found := [path for path in found or paths if title in self._text(path)] or found:
                return found[:1]
        return []
