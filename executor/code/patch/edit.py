"""Works out a file's new contents from its hunks, keeping its line endings and byte order mark."""

import codecs
from dataclasses import replace
from functools import cached_property
from itertools import groupby, pairwise
from typing import NamedTuple

from executor.code.errors import MalformedPatchError
from executor.code.linediff import split_lines
from executor.code.patch.charset import in_encoding_of
from executor.code.patch.hunks import PLUS_RESTORED
from executor.code.patch.locate import Locator, Place, already_applied, stated_start
from executor.code.patch.model import Hunk, Reading, Report

_BOM = codecs.BOM_UTF8


class _Splice(NamedTuple):
    """The file's `lines[start:end]` become `added`, by hunk `number`."""

    start: int
    end: int
    number: int
    added: list[bytes]


def edit_text(
    data: bytes, hunks: list[Hunk], path: str, report: Report, *, proven: bool, numbered: bool
) -> bytes:
    """`data` with the hunks applied. See `Locator` for `proven` and `numbered`."""
    if not proven:
        hunks = in_encoding_of(data, hunks, path, report)
    # A mark that the patch does not mention belongs to the file, and not to its first line.
    mentioned = any(line.startswith(_BOM) for hunk in hunks for line in hunk.readings[0].old[:1])
    lines = split_lines(data if mentioned else data.removeprefix(_BOM))
    report.spend(40 * len(lines) + len(data) // 8)
    locator = Locator(lines, report, proven=proven, numbered=numbered)
    unterminated = bool(lines) and not lines[-1].endswith(b"\n")
    if unterminated:
        lines[-1] += b"\n"
    editor = _Editor(lines, unterminated, path, report, verbatim=proven)
    for number, hunk in enumerate(hunks, 1):
        label = f"{path}, hunk {number}"
        _check_edits(hunk, label)
        place = locator.place(hunk, label)
        _check_whole(
            hunk,
            place.reading,
            lines[place.start + len(place.reading.old) :][:4] if hunk.ends_text else [],
            label,
        )
        _report_header(hunk, place, label, report)
        editor.add(number, place, label, sound=bool(hunk.header and hunk.header.counts(place.reading)))
    result = editor.result()
    if data.startswith(_BOM) and not mentioned and result:
        return _BOM + result.removeprefix(_BOM)
    return result.removeprefix(_BOM) if mentioned and not data.startswith(_BOM) else result


def new_text(hunks: list[Hunk], path: str, report: Report) -> bytes:
    """The contents of a new file."""
    parts = []
    for number, hunk in enumerate(hunks, 1):
        label = f"{path}, hunk {number}"
        reading = _as_additions(hunk, label)
        _check_whole(hunk, reading, [], label)
        _report_header(hunk, Place(reading, 0), label, report)
        parts.append(b"".join(reading.new).removesuffix(b"\n" if reading.new_unterminated else b""))
    return b"".join(parts)


def _as_additions(hunk: Hunk, label: str) -> Reading:
    """A new file has no context, so a blank line between its lines is one of them."""
    readings = (each for each in hunk.readings if not any(line.startswith(b"-") for line in each.lines))
    reading = next(readings, None)
    if reading is None or reading.doubtful or any(line.strip() for line in reading.old):
        raise MalformedPatchError(f"{label}: every line of a new file must start with '+'.")
    lines = list(reading.lines)
    while lines and lines[-1].startswith(b" "):
        lines.pop()
    added = [b"+" + line[1:] for line in lines]
    repair = reading.repair if added == lines else PLUS_RESTORED
    return replace(reading, lines=added, repair=repair)


class _Editor:
    """Collects what the hunks do to the file's lines. Here even an unterminated one ends in LF."""

    def __init__(
        self, lines: list[bytes], unterminated: bool, path: str, report: Report, *, verbatim: bool
    ) -> None:
        self._lines = lines
        self._was_unterminated = self._unterminated = unterminated
        self._path = path
        self._report = report
        self._verbatim = verbatim
        self._splices: list[_Splice] = []
        self._last_is_converted = False

    def add(self, number: int, place: Place, label: str, *, sound: bool) -> None:
        reading, start = place
        found = self._lines[start : start + len(reading.old)]
        if [line.rstrip(b"\r\n") for line in found] != [line.rstrip(b"\r\n") for line in reading.old]:
            self._report.repair(f"{label}: matched it despite differences in trailing spaces.")
        verbatim = self._knows_endings(place) and (sound or not self._mixes_endings(reading))
        splices = self._splice(number, place, verbatim)
        self._splices += splices
        was_unterminated = self._unterminated
        if start + len(reading.old) == len(self._lines):
            self._settle_final_newline(reading)
        changes = any(splice.added != self._lines[splice.start : splice.end] for splice in splices)
        if not changes and was_unterminated == self._unterminated and not _is_idle(reading):
            raise already_applied(label)

    def result(self) -> bytes:
        lines, at = [], 0
        splices = sorted(self._splices)
        for first, second in pairwise(splices):
            if second.start < first.end or (first.start, first.end) == (second.start, second.end):
                raise MalformedPatchError(
                    f"{self._path}: hunks {first.number} and {second.number} change the same lines."
                )
        for splice in splices:
            lines += self._lines[at : splice.start]
            if splice.added and splice.start == len(self._lines) and self._was_unterminated and lines:
                lines[-1] = _with_ending(lines[-1], self._ending_near(splice.start))
            lines += splice.added
            at = splice.end
        text = b"".join(lines + self._lines[at:])
        if not self._unterminated:
            return text
        return text[:-2] if self._last_is_converted and text.endswith(b"\r\n") else text[:-1]

    def _knows_endings(self, place: Place) -> bool:
        """Whether the patch shows the file's line endings rightly, so that those it adds are meant."""
        reading, start = place
        count = len(reading.old) - (self._was_unterminated and start + len(reading.old) == len(self._lines))
        pairs = list(zip(reading.old, self._lines[start : start + max(count, 0)], strict=False))
        pairs = [pair for pair in pairs if pair[0].strip()] or pairs
        agree = all(ours.endswith(b"\r\n") == theirs.endswith(b"\r\n") for ours, theirs in pairs)
        has_endings = len(self._lines) > self._was_unterminated
        return agree and (bool(pairs) or self._verbatim or not has_endings)

    def _mixes_endings(self, reading: Reading) -> bool:
        """Whether the file has one kind of ending, and the hunk is not out to convert a line to the other."""
        added, removed = ({line[1:] for line in reading.lines if line[:1] == sign} for sign in (b"+", b"-"))
        flipped = (_with_ending(line, b"\n" if line.endswith(b"\r\n") else b"\r\n") for line in added)
        return self._has_one_ending and removed.isdisjoint(flipped)

    @cached_property
    def _has_one_ending(self) -> bool:
        ended = self._lines[: len(self._lines) - self._was_unterminated]
        return len({line.endswith(b"\r\n") for line in ended}) == 1

    def _splice(self, number: int, place: Place, verbatim: bool) -> list[_Splice]:
        splices, at = [], place.start
        for is_context, group in groupby(place.reading.lines, lambda line: line.startswith(b" ")):
            run = list(group)
            added = [line[1:] for line in run if line.startswith(b"+")]
            end = at + len(run) - len(added)
            if not is_context:
                splices.append(_Splice(at, end, number, added if verbatim else self._adapted(added, at, end)))
                self._last_is_converted |= end == len(self._lines) and not verbatim
            at = end
        return splices

    def _adapted(self, added: list[bytes], start: int, end: int) -> list[bytes]:
        """Each added line takes the ending of the line that it replaces, or else follows."""
        adapted = [
            _with_ending(line, self._ending_near(min(at, end - 1))) for at, line in enumerate(added, start)
        ]
        if adapted != added:
            self._report.repair(f"{self._path}: gave the added lines the file's own line endings.")
        return adapted

    def _ending_near(self, index: int) -> bytes:
        index = max(min(index, len(self._lines) - 1 - self._was_unterminated), 0)
        return b"\r\n" if self._lines[index].endswith(b"\r\n") else b"\n"

    def _settle_final_newline(self, reading: Reading) -> None:
        """The file keeps its final newline, or its lack of one, unless the patch changes that."""
        if reading.old_unterminated != reading.new_unterminated or not self._lines:
            self._unterminated = reading.new_unterminated
        elif reading.old_unterminated != self._was_unterminated:
            state = "still has no" if self._was_unterminated else "keeps its"
            self._report.repair(
                f"{self._path}: the patch is wrong about the file's end; it {state} final newline."
            )


def _with_ending(line: bytes, ending: bytes) -> bytes:
    return line[:-1].removesuffix(b"\r") + ending


def _is_idle(reading: Reading) -> bool:
    return reading.old == reading.new and reading.old_unterminated == reading.new_unterminated


def _check_edits(hunk: Hunk, label: str) -> None:
    if not any(line.startswith((b"+", b"-")) for line in hunk.readings[0].lines):
        raise MalformedPatchError(
            f"{label} adds and removes nothing. If the patch was cut short, send all of it."
        )


def _check_whole(hunk: Hunk, reading: Reading, following: list[bytes], label: str) -> None:
    """Tell a wrong count from a patch that was cut short. `following` are the file's next few lines."""
    sign = reading.lines[-1][:1] if reading.lines else b"-"
    if not (hunk.header and hunk.ends_text) or sign == b" ":
        return
    old_short, new_short = hunk.header.old_count - len(reading.old), hunk.header.new_count - len(reading.new)
    if old_short <= 0 and new_short <= 0:
        return
    if sign == b"+" and not following and old_short > 0 and not hunk.ends_abruptly:
        return  # The file has no more old lines to list, so the header is what is wrong.
    if old_short == new_short:
        # Only context can be missing, and trimming the text would have taken blank context off its end.
        trimmed = old_short <= len(following) and not b"".join(following[:old_short]).strip()
        cut = not trimmed and (hunk.ends_abruptly or old_short > 3)
    else:
        far_short = new_short > max(3, len(reading.new))
        cut = hunk.ends_abruptly or far_short or bool(following) or (sign == b"-" and new_short > old_short)
    if cut:
        raise MalformedPatchError(
            f"{label} stops before the end that its header announces, so the patch seems to be cut short. "
            "Send all of it, or correct the header."
        )


def _report_header(hunk: Hunk, place: Place, label: str, report: Report) -> None:
    reading, start = place
    if reading.repair:
        report.repair(f"{label}: {reading.repair}.")
    if not hunk.header:
        report.repair(f"{label}: it has no line numbers; placed it at line {start + 1}.")
        return
    stated, real = (hunk.header.old_count, hunk.header.new_count), (len(reading.old), len(reading.new))
    if stated != real:
        report.repair(
            f"{label}: corrected its line counts from -{stated[0]} +{stated[1]} to -{real[0]} +{real[1]}."
        )
    if start != stated_start(hunk, reading):
        report.repair(f"{label}: found it at line {start + 1}, not at line {hunk.header.old_start}.")
