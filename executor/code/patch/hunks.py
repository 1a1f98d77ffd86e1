"""Decides where a hunk ends when its counts may be wrong and prose may follow it."""

import re
from dataclasses import replace

from executor.code.patch.headers import labels_agree
from executor.code.patch.model import Header, Reading

FENCE = re.compile(rb"(?:```++|~~~++)[ \t]*+([\w+-]*+)[^`]*+$")
COMMIT_START = re.compile(rb"From \S+ +\w{3} \w{3} +\d|commit [0-9a-f]{7,}|# HG changeset|Subject: ")
# Header lines that are a change in themselves, and so must never be taken for prose.
FILE_ACTION = re.compile(rb"(?:old|new file|deleted file) mode \d{6}|(?:rename|copy) from \S+\s*$")
_BOUNDARY = re.compile(
    rb"@@|diff -|Index: |Only in |Binary files |Submodule |\*\*\* (?:\w+ File:|End |Begin Patch)"
    rb"|</(?:patch|diff)>|%s|%s|%s" % (FENCE.pattern, COMMIT_START.pattern, FILE_ACTION.pattern)
)
_INSET = re.compile(rb"([ \t>]++)(diff --git |--- \S|\*\*\* Begin Patch)")
_VERSION = re.compile(rb"\d+\.\d+\.\d")
_HEADER = re.compile(rb"@@ *-(\d{1,9})(?:,(\d{1,9}))? +\+(\d{1,9})(?:,(\d{1,9}))? *(?:@@|$)")
_BULLET = re.compile(rb"[-+] (?:[\w`\"'\[(\x80-\xff]|\*\*?\w)|---+\s*$")
_SIGNS = (b" ", b"-", b"+")
_EDITS = (b"-", b"+")
_SPACE_RESTORED = "restored the space in front of its context lines"
PLUS_RESTORED = "restored the '+' in front of its blank lines"


def read_header(line: bytes) -> tuple[Header | None, bytes]:
    """The numbers on a `@@` line, if it has them all, and the text that follows."""
    line = line.rstrip()
    if found := _HEADER.match(line):
        return Header(*(int(number or 1) for number in found.groups())), line[found.end() :].strip()
    return None, line[2:].rpartition(b"@@")[2].strip() or line.strip(b"@ .")


def is_edit(line: bytes) -> bool:
    """Whether a line is surely an addition or a removal, and not an item of a list."""
    return line.startswith(_EDITS) and not _BULLET.match(line)


def starts_file(lines: list[bytes], at: int) -> bool:
    """Whether a `---` line and a `+++` line are at `at`."""
    return at + 1 < len(lines) and lines[at].startswith(b"--- ") and lines[at + 1].startswith(b"+++ ")


def starts_file_by_new_name(lines: list[bytes], at: int) -> bool:
    """Whether a `+++` line that has lost its `---` line is at `at`."""
    return at + 1 < len(lines) and lines[at].startswith(b"+++ b/") and lines[at + 1].startswith(b"@@")


def inset_at(lines: list[bytes], at: int) -> bytes:
    """The indentation or quoting of a diff that starts at `at`, if one does."""
    found = _INSET.match(lines[at])
    if not found:
        return b""
    following = b"".join(lines[at + 1 : at + 2])
    return b"" if found[2].startswith(b"---") and not following.startswith(found[1] + b"+++ ") else found[1]


def find_end(lines: list[bytes], start: int, header: Header | None) -> int:
    """The first line from `start` that cannot belong to the hunk."""
    old_left, new_left = (header.old_count, header.new_count) if header else (0, 0)
    in_prose = False
    for at in range(start, len(lines)):
        line = lines[at]
        sign = line[:1]
        if line.startswith(b"--"):
            counted = old_left > 0 and new_left > 0
            if _is_next_file(lines, at, counted) or _is_signature(lines, at, old_left == 1 and not new_left):
                return at
        elif sign == b"+":
            in_prose = False
            if (old_left, new_left) != (0, 1) and starts_file_by_new_name(lines, at):
                return at
        elif sign not in _SIGNS:
            if _BOUNDARY.match(line):
                return at
            in_prose = in_prose or _is_unmarked(line) or bool(header and old_left == new_left == 0)
        if in_prose and inset_at(lines, at):
            return at
        if sign != b"\\":
            old_left, new_left = old_left - (sign != b"+"), new_left - (sign != b"-")
    return len(lines)


def read_body(body: list[bytes], header: Header | None, *, closed: bool) -> list[Reading]:
    """The ways to read `body`, best first. A body that is `closed`, as by a fence, holds no prose."""
    counted = _counted_end(body, header)
    longest = _end_of_context(body, counted, closed)
    spaced = next((at for at in range(longest, len(body)) if body[at].rstrip(b"\r\n") != b" "), len(body))
    # Blank context that the counts do not vouch for may be padding.
    ends = [spaced, longest] if spaced > longest != counted else [longest]
    readings = [reading for end in ends for reading in _with_and_without_gap(body[:end])]
    prose = None if closed else _start_of_prose(body, counted)
    if prose is not None and prose < longest:
        readings = _with_prose(readings, body[:prose], body[prose:longest])
    readings = _with_blank_additions(readings, body, header)
    indented = [reading for reading in readings if any(line.startswith(b"  ") for line in reading.lines)]
    return readings + [_without_context_signs(reading, body) for reading in indented]


def _with_blank_additions(readings: list[Reading], body: list[bytes], header: Header | None) -> list[Reading]:
    """Add the readings in which empty lines between two additions have lost their `+`."""
    if not any(reading.repair for reading in readings):
        return readings
    blanks: set[int] = set()
    last_added = None
    for at, line in enumerate(line for line in body if not line.startswith(b"\\ ")):
        if line.startswith(b"+") and last_added is not None:
            blanks.update(range(last_added + 1, at))
        if line.strip(b"\r\n"):
            last_added = at if line.startswith(b"+") else None
    restored = [
        replace(
            reading,
            lines=[b"+" + line[1:] if at in blanks else line for at, line in enumerate(reading.lines)],
            repair=PLUS_RESTORED,
        )
        for reading in (readings if blanks else ())
    ]
    if not header:
        return readings + [reading for reading in restored if reading.old]
    return [reading for reading in restored if header.counts(reading)] + readings


def _with_prose(readings: list[Reading], body: list[bytes], tail: list[bytes]) -> list[Reading]:
    """Add the reading in which `tail` is prose. The file can confirm removals, but not additions."""
    removals = [line[1:] for line in tail if line.startswith(b"-")]
    if any(line.startswith(b"+") for line in tail):
        if tail[0].startswith(_SIGNS):
            return readings
        readings = [replace(reading, doubtful=not removals) for reading in readings]
    repair = "ignored the list or text after it"
    return readings + [replace(each, repair=repair, ignored=removals) for each in _with_and_without_gap(body)]


def _with_and_without_gap(body: list[bytes]) -> list[Reading]:
    """Counts that are too high can be met by the empty lines after the diff."""
    filled = _after_last(body, (*_SIGNS, b"\\"))
    has_gap = filled < len(body) and not b"".join(body[filled:]).strip()
    return [_reading(body), _reading(body[:filled])] if has_gap else [_reading(body)]


def _without_context_signs(reading: Reading, body: list[bytes]) -> Reading:
    """The reading in which the space at the start of a context line is its own indentation."""
    originals = (line for line in body if not line.startswith(b"\\ "))
    lines = [line if line.startswith(_EDITS) else b" " + line for line in originals]
    return replace(reading, lines=lines[: len(reading.lines)], repair=_SPACE_RESTORED)


def _is_next_file(lines: list[bytes], at: int, counted: bool) -> bool:
    """Removing `-- x` and adding `++ y` looks just like the header of another file."""
    if not starts_file(lines, at):
        return False
    hunk_follows = at + 2 < len(lines) and lines[at + 2].startswith(b"@@")
    agree = labels_agree(lines[at], lines[at + 1])
    return (hunk_follows and agree) or (not counted and (hunk_follows or agree))


def _is_signature(lines: list[bytes], at: int, counted: bool) -> bool:
    """A mail ends with `-- ` and git's version, which looks just like removing `- `."""
    if lines[at].rstrip() != b"--" or at + 1 == len(lines):
        return False
    following = lines[at + 1]
    if counted:
        return bool(_VERSION.match(following))
    return (
        bool(following.strip())
        and not following.startswith((*_SIGNS, b"\\"))
        and not _BOUNDARY.match(following)
    )


def _counted_end(body: list[bytes], header: Header | None) -> int | None:
    """Where the header's counts are used up exactly, if that happens after an edit."""
    if not header:
        return None
    old, new, edited = 0, 0, False
    for at, line in enumerate(body):
        if not line.startswith(b"\\"):
            old += not line.startswith(b"+") if header.old_count else line.startswith(b"-")
            new += not line.startswith(b"-")
            edited = edited or line.startswith(_EDITS)
        if (old, new) == (header.old_count, header.new_count):
            end = at + 1 + (at + 1 < len(body) and body[at + 1].startswith(b"\\"))
            return end if edited and not _ends_in_prose(body[:end]) else None
    return None


def _ends_in_prose(body: list[bytes]) -> bool:
    """Counts that are too high can be met by the text after the hunk."""
    start = _after_last(body, _EDITS)
    unmarked = next((at for at in range(start, len(body)) if _is_unmarked(body[at])), None)
    if unmarked is None:
        return _is_list_after_gap(body)
    return not _may_be_added(body, unmarked, across_gap=True)


def _may_be_added(body: list[bytes], at: int, *, across_gap: bool) -> bool:
    """Whether an unmarked line follows an addition, and so may have lost its `+` or been wrapped."""
    before = at
    while across_gap and before and not body[before - 1].strip():
        before -= 1
    return before > 0 and body[before - 1].startswith(b"+") and body[at].strip() != b"..."


def _is_list_after_gap(body: list[bytes]) -> bool:
    at = len(body)
    while at and body[at - 1].startswith(b"-") and _BULLET.match(body[at - 1]):
        at -= 1
    return 0 < at < len(body) and not body[at - 1].startswith((*_SIGNS, b"\\"))


def _end_of_context(body: list[bytes], counted: int | None, closed: bool) -> int:
    """The end of the context after the last edit. Blank lines at its end count only if the header says so."""
    end = _after_last(body, _EDITS)
    for at in range(end, len(body)):
        if _is_unmarked(body[at]) and (counted or not _may_be_added(body, at, across_gap=closed)):
            break
        if body[at].strip():
            end = at + 1
    return max(end, counted or 0)


def _start_of_prose(body: list[bytes], counted: int | None) -> int | None:
    """The earliest place from which the rest could be text about the patch."""
    edits = [at for at, line in enumerate(body) if line.startswith(_EDITS)]
    if not edits:
        return None
    earliest = 1 + max([edits[0], *(at for at in edits if is_edit(body[at]))])
    if counted is not None and counted >= earliest:
        if counted == len(body) or not body[counted].startswith(b" "):
            return counted
        earliest = counted
    for at in range(earliest, len(body)):
        if _is_unmarked(body[at]) and _may_be_added(body, at, across_gap=False):
            return None
        following = body[at + 1] if at + 1 < len(body) else b""
        if _is_unmarked(body[at]) or (not body[at].strip(b"\r\n") and _BULLET.match(following)):
            while not body[at - 1].strip():
                at -= 1
            return at
    return None


def _after_last(body: list[bytes], signs: tuple[bytes, ...]) -> int:
    return next((at for at in range(len(body), 0, -1) if body[at - 1].startswith(signs)), 0)


def _is_unmarked(line: bytes) -> bool:
    return bool(line.strip()) and not line.startswith((*_SIGNS, b"\\ "))


def _reading(body: list[bytes]) -> Reading:
    """Give every line a sign, and turn the no-newline markers into flags."""
    lines: list[bytes] = []
    unterminated, repair = set(), ""
    for line in body:
        if line.startswith(_SIGNS):
            lines.append(line)
        elif line.startswith(b"\\ "):
            unterminated.add(lines[-1][:1] if lines else b"")
        else:
            lines.append(b" " + line)
            repair = _SPACE_RESTORED
    # A marker on context speaks for the new side only if nothing is added after it.
    shared = b" " in unterminated
    new_unterminated = b"+" in unterminated or (shared and lines[-1].startswith(b" "))
    return Reading(lines, shared or b"-" in unterminated, new_unterminated, repair)
