"""Reads a well-formed git diff into files and numbered lines, for display only."""

import re

from executor.code import SYMLINK, Change, unquote
from ricefactor.dashboard.diffs.files import FileDiff, Hunk, Line

_HUNK_HEADER = re.compile(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")
_QUOTED = r'"(?:[^"\\]|\\.)*"'


def parse_diff(text: str) -> list[FileDiff]:
    """Return the diff's files in order. Hunks are read by count, so no content is taken for a header."""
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
    return [file for index in range(len(change.files)) for file in _sections(change, index)]


def parse_file(change: Change, address: str) -> FileDiff:
    """One file of `parse_change`, without the cost of the others."""
    index, section = map(int, address.split("."))
    return _sections(change, index)[section]


def _sections(change: Change, index: int) -> list[FileDiff]:
    """Parse one changed file. One that becomes a link, or the reverse, gives a deletion and a creation."""
    source = change.files[index]
    files = parse_diff(source.diff_text)
    for section, file in enumerate(files):
        file.address = f"{index}.{section}"
        if source.before and file.status != "added":
            file.before = source.before.data
            # The diff names a mode only where it changes, but a link must always be shown as one.
            file.old_mode = f"{SYMLINK:o}" if source.before.mode == SYMLINK else file.old_mode
        if source.after and file.status != "deleted":
            file.after = source.after.data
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
    return unquote(name.encode(errors="surrogateescape"))
