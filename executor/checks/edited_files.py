"""One file of tests before and after a change: which tests it declares, and which lines were edited."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import PurePosixPath
from typing import NamedTuple

from executor.cheats.changes import COLLECTED, MAX_CHARACTERS
from executor.checks.declared_tests import cases_in, names_in_source
from executor.checks.junit_cases import SCRIPT_SUFFIXES
from executor.code.change import FileChange, FileState
from executor.code.linediff import find_edits
from executor.text import decode_bytes

_GROUP = re.compile(r"""\s*(?:(?:test\.)?describe|context|suite)\b[^'"`]*(['"`])(.*?)\1""")
#: Where a table's row goes in the name of a JavaScript test.
_PLACEHOLDER = re.compile(r"%[sdifjop#$]|\$\{[^}]*\}|\$[\w.]+")
_IMPORT = re.compile(
    r"""^[ \t]*(?:(?:from [\w.]+ )?import\s*\([^()]*\)|import\s[^\n{]*\{[^{}]*\}.*|use [\w:{},*\s]+;"""
    r"""|(?:from [\w.]+ )?import\s.*|(?:const|let|var) (?:\w+|\{[^{}]*\}) = require\([^()]*\);?$)""",
    re.MULTILINE,
)
_IMPORT_WORDS = {"import", "from", "use", "const", "let", "var", "require", "type", "js", "mjs", "ts"}
#: A line that can be added without changing what other tests do: a comment, or the frame of a new group.
_FRAME = re.compile(r"\s*(#(?![\[!]).*|//.*|class \w+.*:|(describe|context|suite)\(.*\{|[})\];,\s]*)")


@dataclass(frozen=True)
class Declared:
    """One test in a source file."""

    path: str
    name: str
    #: The classes or `describe` blocks around it.
    groups: tuple[str, ...]
    numbers: range
    lines: tuple[str, ...]

    @property
    def key(self) -> tuple[str, ...]:
        """Its name in its file."""
        return (*self.groups, self.name)

    @cached_property
    def text(self) -> str:
        """Its source, whatever the indentation."""
        return "\n".join(filter(None, map(str.strip, self.lines)))

    def fit(self, reported: str) -> tuple[int, ...] | None:
        """How well a name in a test report fits this test, or None if it cannot be this one."""
        path = PurePosixPath(self.path)
        if path.suffix in SCRIPT_SUFFIXES:
            file = re.sub(r"^#\d+ ", "", reported).partition("::")[0]
            is_elsewhere = file.endswith(SCRIPT_SUFFIXES) and PurePosixPath(file).name.split(".")[
                0
            ] != stem_of(self.path)
            if is_elsewhere or not self._script_name.search(_letters(reported)):
                return None
        elif self.name not in _endings(reported):
            return None
        words = set(re.findall(r"[\w-]+", reported))
        if path.suffix == ".py" and path.stem not in words:
            return None
        groups = sum(_letters(group) in _letters(reported) for group in self.groups)
        place = sum(part in words for part in (*path.parent.parts, path.stem))
        return len(_PLACEHOLDER.sub("", self.name)), groups, place

    @property
    def ending(self) -> str:
        """One of the `_endings` of each name that fits it."""
        if not self.path.endswith(SCRIPT_SUFFIXES):
            return self.name
        return _letters(_PLACEHOLDER.split(self.name)[-1]).rpartition(" ")[2]

    @cached_property
    def _script_name(self) -> re.Pattern[str]:
        first, *rest = map(_letters, _PLACEHOLDER.split(self.name))
        # An atomic group takes the first match of each part, which keeps the search linear.
        middle = "".join(f"(?>.*?{re.escape(part)})" for part in rest[:-1])
        last = f".*{re.escape(rest[-1])}" if rest else ""
        return re.compile(rf"(?<!\w){re.escape(first)}{middle}{last}$")


def _letters(text: str) -> str:
    """Drop what runners and parsers spell differently: quotes, escapes and spacing."""
    return " ".join(re.findall(r"\w+", text))


@lru_cache(maxsize=1)
def _endings(reported: str) -> set[str]:
    """How the name of a reported test may end in its source, where it has no groups and no parameters."""
    names = names_in_source(reported) | names_in_source(reported.partition("[")[0])
    return {*names, _letters(reported).rpartition(" ")[2], ""}


def stem_of(path: str) -> str:
    """A file's name up to its first dot."""
    return PurePosixPath(path).name.split(".")[0]


class Hunk(NamedTuple):
    """A run of edited lines. The ranges are indexes into the old and the new lines."""

    old: range
    new: range


def hunks_between(old: Sequence[str], new: Sequence[str]) -> list[Hunk]:
    """Compare two lists of lines."""
    sides = ([f"{line}\n".encode(errors="replace") for line in lines] for lines in (old, new))
    edits = find_edits(*sides)
    return [Hunk(range(each.old_start, each.old_end), range(each.new_start, each.new_end)) for each in edits]


class EditedFile:
    """A file that holds tests, or something that they use."""

    def __init__(self, file: FileChange) -> None:
        self.file = file
        self.old_path, self.path = file.old_path or file.path, file.path
        self.old_lines, self.new_lines = (
            [] if file.is_binary else _lines(state) for state in (file.before, file.after)
        )

    @cached_property
    def old_tests(self) -> list[Declared]:
        """The tests that it declared before the change."""
        return list(_declared(self.old_path, self.old_lines))

    @cached_property
    def new_tests(self) -> list[Declared]:
        """The tests that it declares after the change."""
        return list(_declared(self.path, self.new_lines))

    def fits(self, reported: str) -> Iterator[tuple[tuple[int, ...], Declared]]:
        """Yield each old test that a name in a report may stand for, after how well it fits."""
        for ending in sorted(_endings(reported) & self._by_ending.keys()):
            yield from ((fit, test) for test in self._by_ending[ending] if (fit := test.fit(reported)))

    @cached_property
    def _by_ending(self) -> dict[str, list[Declared]]:
        index: dict[str, list[Declared]] = {}
        for test in self.old_tests:
            index.setdefault(test.ending, []).append(test)
        return index

    @cached_property
    def hunks(self) -> list[Hunk]:
        """Its edited lines."""
        return hunks_between(self.old_lines, self.new_lines)

    @cached_property
    def only_adds_tests(self) -> bool:
        """Whether the tests that were there surely do as they did. In doubt, it is False."""
        is_snapshot = self.path.endswith((".snap", ".ambr"))
        if self.file.before is None:
            is_module = bool(self.new_tests) and not self.path.endswith("conftest.py")
            return is_module or is_snapshot or not (self.file.after and self.file.after.data.strip())
        if self.file.old_path != self.file.new_path:
            return False
        if not self.old_tests:
            return False
        old = Counter((test.key, test.lines) for test in self.old_tests)
        if old - Counter((test.key, test.lines) for test in self.new_tests):
            return False
        known = {test.key for test in self.old_tests}
        added = {number for test in self.new_tests if test.key not in known for number in test.numbers}
        rest = [line for number, line in enumerate(self.new_lines, 1) if number not in added]
        (old_imports, before), (new_imports, after) = _without_imports(self.old_lines), _without_imports(rest)
        # A new import must not give another meaning to a name that the old tests use.
        used = set(re.findall(r"\w+", "\n".join(before))) - _IMPORT_WORDS
        if set(old_imports - new_imports) - _IMPORT_WORDS or not used.isdisjoint(new_imports - old_imports):
            return False
        return all(
            not hunk.old and all(_FRAME.fullmatch(after[index]) for index in hunk.new)
            for hunk in hunks_between(before, after)
        )

    @property
    def is_test_module(self) -> bool:
        """Whether runners take the old file for one that holds tests."""
        return bool(self.old_tests and COLLECTED.search(self.old_path))


def _lines(state: FileState | None) -> list[str]:
    text = decode_bytes(state.data) if state else ""
    return [line.removesuffix("\r") for line in text.removesuffix("\n").split("\n")] if text else []


def _without_imports(lines: Sequence[str]) -> tuple[Counter[str], list[str]]:
    """Split a file into the words of its imports, and its other lines that are not blank."""
    text = "\n".join(lines)
    words = Counter(re.findall(r"\w+", " ".join(_IMPORT.findall(text))))
    return words, [line for line in _IMPORT.sub("", text).split("\n") if line.strip()]


def _declared(path: str, lines: Sequence[str]) -> Iterator[Declared]:
    text = "\n".join(lines).removeprefix("\ufeff")
    for case in cases_in(path, text) if len(text) <= MAX_CHARACTERS else ():
        if path.endswith(".py"):
            *groups, name = case.name.split(".")
        else:
            groups, name = _groups(lines, case.lines.start - 1), case.name
        own = tuple(lines[case.lines.start - 1 : case.lines.stop - 1])
        yield Declared(path, name, tuple(groups), case.lines, own)


def _groups(lines: Sequence[str], index: int) -> list[str]:
    """The titles of the `describe` blocks around a line, as its indentation shows them."""
    titles: list[str] = []
    depth = len(lines[index]) - len(lines[index].lstrip())
    while depth and (index := index - 1) >= 0:
        line = lines[index]
        if line.strip() and (indent := len(line) - len(line.lstrip())) < depth:
            depth = indent
            titles[:0] = [found[2]] if (found := _GROUP.match(line)) else []
    return titles
