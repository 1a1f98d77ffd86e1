"""Reads a well-formed git diff into files and numbered lines, for display only."""

import codecs
import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from executor.code.change import Change
from executor.text import decode_bytes, is_utf8
from ricefactor.dashboard.visible import has_hidden

_HUNK_HEADER = re.compile(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")
_QUOTED = r'"(?:[^"\\]|\\.)*"'
_MODES = {"100644": "regular", "100755": "executable", "120000": "symbolic link", "160000": "submodule"}


@dataclass(slots=True)
class Line:
    """One line of a hunk. A number is None on the side that lacks the line."""

    kind: Literal["same", "add", "del"]
    old: int | None
    new: int | None
    text: str
    ending: Literal["LF", "CRLF", "none"]


@dataclass
class Hunk:
    """A run of lines under one `@@` header."""

    header: str
    lines: list[Line] = field(default_factory=list)


@dataclass
class FileDiff:
    """What happens to one file."""

    old_path: str = ""
    path: str = ""
    status: Literal["modified", "added", "deleted", "renamed", "copied"] = "modified"
    old_mode: str = ""
    new_mode: str = ""
    binary: bool = False
    hunks: list[Hunk] = field(default_factory=list)
    #: The whole file on each side, where the caller has it.
    before: bytes = b""
    after: bytes = b""

    @property
    def name(self) -> str:
        """The last component of its path."""
        return self.path.rpartition("/")[2]

    @property
    def folder(self) -> str:
        """The rest of its path."""
        return self.path.rpartition("/")[0]

    @cached_property
    def lines(self) -> list[Line]:
        """The lines of all hunks."""
        return [line for hunk in self.hunks for line in hunk.lines]

    @cached_property
    def whole(self) -> list[Line]:
        """`lines`, with the unchanged rest of the file around them if that is known."""
        rows = decode_bytes(self.after).removesuffix("\n").split("\n") if self.after else []
        whole: list[Line] = []
        old = new = 1
        for line in [*self.lines, None]:
            gap = (
                len(rows) + 1 - new if line is None else line.new - new if line.new else (line.old or 0) - old
            )
            for step, row in enumerate(rows[new - 1 : new - 1 + gap]):
                text = row.removesuffix("\r")
                whole.append(Line("same", old + step, new + step, text, "LF" if text == row else "CRLF"))
            if line:
                whole.append(line)
                old, new = old + gap + (line.kind != "add"), new + gap + (line.kind != "del")
        return whole

    @property
    def has_more(self) -> bool:
        """Whether `whole` has lines that the hunks leave out."""
        return self.after.count(b"\n") > len(self.lines) - self.removed

    @cached_property
    def added(self) -> int:
        """How many lines it adds."""
        return sum(line.kind == "add" for line in self.lines)

    @cached_property
    def removed(self) -> int:
        """How many lines it removes."""
        return sum(line.kind == "del" for line in self.lines)

    @cached_property
    def mixes_endings(self) -> bool:
        """Whether both LF and CRLF occur, so that each CRLF needs pointing out."""
        return {"LF", "CRLF"} <= {line.ending for line in self.lines}

    @cached_property
    def adds_hidden(self) -> bool:
        """Whether its name or an added line has invisible or direction-changing characters."""
        return has_hidden("\n".join([self.path, *(line.text for line in self.lines if line.kind == "add")]))

    @property
    def remarks(self) -> list[str]:
        """Changes that the lines do not show by themselves."""
        return list(filter(None, (self._mode_remark(), self._ending_remark(), self._encoding_remark())))

    def _encoding_remark(self) -> str:
        if not is_utf8(self.after):
            return "Not UTF-8"
        return "" if self.after.isascii() or is_utf8(self.before) else "Converted to UTF-8"

    def _mode_remark(self) -> str:
        old, new = (_MODES.get(mode, mode) for mode in (self.old_mode, self.new_mode))
        if old and new and old != new:
            return f"Mode: {old} → {new}"
        return "" if (new or old) in ("", "regular") else (new or old).capitalize()

    def _ending_remark(self) -> str:
        old, new = (
            {line.ending for line in self.lines if line.kind != other} - {"none"} for other in ("add", "del")
        )
        if not self.mixes_endings:
            return "CRLF" if "CRLF" in old | new else ""
        if len(old) == len(new) == 1:
            return f"Line endings: {old.pop()} → {new.pop()}"
        return "Mixed line endings"


def parse_diff(text: str) -> list[FileDiff]:
    """Return the diff's files in order. Hunks are read by count, so no content passes for a header."""
    files: list[FileDiff] = []
    rows = text.removesuffix("\n").split("\n")
    at = 0
    while at < len(rows):
        row = rows[at]
        at += 1
        if row.startswith("diff --git "):
            path = _unchanged_path(row.removeprefix("diff --git "))
            files.append(FileDiff(path, path))
        elif row.startswith("--- ") and (not files or files[-1].hunks):
            files.append(FileDiff())
            _read_header(files[-1], row)
        elif files and (counts := _HUNK_HEADER.match(row)):
            files[-1].hunks.append(Hunk(row.removesuffix("\r")))
            at = _read_hunk(files[-1].hunks[-1], counts, rows, at)
        elif files:
            _read_header(files[-1], row)
    return files


def parse_change(change: Change) -> list[FileDiff]:
    """Like `parse_diff`, and each file also knows its whole contents."""
    files = []
    for source in change.files:
        for file in parse_diff(source.diff_text):
            file.before = source.before.data if source.before else b""
            file.after = source.after.data if source.after and file.status != "deleted" else b""
            files.append(file)
    return files


def _read_hunk(hunk: Hunk, counts: re.Match[str], rows: list[str], at: int) -> int:
    old, old_count, new, new_count = map(int, counts.groups("1"))
    old_end, new_end = old + old_count, new + new_count
    while at < len(rows) and (old < old_end or new < new_end):
        sign, text = rows[at][:1], rows[at][1:]
        at += 1
        line = Line("same", old, new, text, "LF")
        if sign == "+":
            line.kind, line.old = "add", None
        elif sign == "-":
            line.kind, line.new = "del", None
        if at < len(rows) and rows[at].startswith("\\"):
            line.ending = "none"
            at += 1
        elif text.endswith("\r"):
            line.text, line.ending = text[:-1], "CRLF"
        old, new = old + (sign != "+"), new + (sign != "-")
        hunk.lines.append(line)
    return at


def _read_header(file: FileDiff, row: str) -> None:
    match row.split(" ", 2):
        case ["new", "file", mode]:
            file.status, file.new_mode = "added", mode.removeprefix("mode ")
        case ["deleted", "file", mode]:
            file.status, file.old_mode = "deleted", mode.removeprefix("mode ")
        case ["old", "mode", mode]:
            file.old_mode = mode
        case ["new", "mode", mode]:
            file.new_mode = mode
        case ["index", _, "120000" as mode]:
            file.old_mode = file.new_mode = mode
        case ["rename" | "copy" as verb, "from", name]:
            file.status, file.old_path = "renamed" if verb == "rename" else "copied", _unquote(name)
        case ["rename" | "copy", "to", name]:
            file.path = _unquote(name)
        case ["---", *_] if row != "--- /dev/null" and not file.path:
            file.old_path = file.path = _marker_path(row)
        case ["+++", *_] if row != "+++ /dev/null":
            file.path = _marker_path(row)
        case ["Binary" | "GIT", *_]:
            file.binary = True


def _marker_path(row: str) -> str:
    return re.sub("^[ab]/", "", _unquote(row[4:].partition("\t")[0]))


def _unchanged_path(names: str) -> str:
    """The path in `a/PATH b/PATH`. Where the two differ, rename lines follow and correct it."""
    quoted = re.match(_QUOTED, names)
    return _unquote(quoted[0] if quoted else names[: len(names) // 2]).removeprefix("a/")


def _unquote(name: str) -> str:
    if not re.fullmatch(_QUOTED, name):
        return name
    escaped = name[1:-1].encode(errors="surrogateescape")
    return codecs.decode(escaped, "unicode_escape").encode("latin-1").decode(errors="surrogateescape")
