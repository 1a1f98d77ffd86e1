"""Finds the one place in a file where a hunk belongs, or says why there is none."""

import codecs
from collections import defaultdict
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

from executor.code.errors import (
    AlreadyAppliedError,
    AmbiguousContextError,
    ContextNotFoundError,
    MalformedPatchError,
)
from executor.code.patch.model import Hunk, Reading, Report, quote


class Place(NamedTuple):
    """The reading of a hunk that fits, and the index of the file's line where it starts."""

    reading: Reading
    start: int


class Locator:
    """Places the hunks of one file. Lines are compared without their endings and trailing spaces.

    `proven` means that the patch names this very file by its hash. `numbered` means that line numbers
    refer to the file as it is, and not perhaps to an earlier state.
    """

    def __init__(self, lines: list[bytes], report: Report, *, proven: bool, numbered: bool) -> None:
        self._lines = lines
        self._keys = _keys(lines)
        self._report = report
        self._proven = proven
        self._numbered = numbered or proven
        self._drift = 0  # how far from its stated line the last hunk was found

    def place(self, hunk: Hunk, label: str) -> Place:
        """Where `hunk` goes. `label` names the file and the hunk in errors."""
        for reading in hunk.readings:
            if any(key in self._places for key in _keys(reading.ignored)):
                continue
            start = self._start(hunk, reading, label)
            if start is None:
                continue
            if reading.doubtful:
                raise MalformedPatchError(
                    f"{label}: the lines starting with '+' after it may be additions or a list. "
                    "Put the diff in a code fence, or send it alone."
                )
            if not self._proven and self._is_repeat(hunk, reading, start):
                raise already_applied(label)
            if (stated := stated_start(hunk, reading)) is not None:
                self._drift = start - stated
            return Place(reading, start)
        if any(self._shows_result(hunk, reading) for reading in hunk.readings):
            raise already_applied(label)
        raise ContextNotFoundError(
            f"{label}: {self._explain(hunk.readings[0])} Make the patch again from the current file."
        )

    def _start(self, hunk: Hunk, reading: Reading, label: str) -> int | None:
        stated = stated_start(hunk, reading) if self._numbered else None
        if not reading.old:
            return self._insertion_point(hunk, stated, label)
        keys = _keys(reading.old)
        if reading.old_unterminated or reading.new_unterminated or hunk.at_end_of_file:
            start = len(self._keys) - len(keys)
            return start if self._matches(keys, start) else None
        expected = [] if stated is None else sorted({stated, stated + self._drift})
        starts = [start for start in expected if self._matches(keys, start)] or self._search(keys)
        if len(starts) > 1:
            starts = [start for start in starts if self._matches_closely(reading.old, start)] or starts
        if len(starts) > 1 and hunk.heading and not hunk.header:
            starts = [start for start in starts if self._is_under(hunk.heading, start)] or starts
        if len(starts) > 1:
            places = ", ".join(str(start + 1) for start in starts[:10]) + (
                ", ..." if len(starts) > 10 else ""
            )
            raise AmbiguousContextError(
                f"{label}: its context matches in {len(starts)} places (lines {places}). "
                "Add more context, or give the exact line number."
            )
        return starts[0] if starts else None

    def _insertion_point(self, hunk: Hunk, stated: int | None, label: str) -> int:
        """With no context, only a line number that nothing contradicts can say where lines go."""
        if not self._lines:
            return 0
        if hunk.at_end_of_file:
            return len(self._lines)
        if stated is None or self._drift or not hunk.header or hunk.header.old_count:
            raise AmbiguousContextError(
                f"{label}: it has no context and no reliable line number. Add context."
            )
        if stated > len(self._lines):
            raise ContextNotFoundError(
                f"{label}: it adds lines after line {stated}, but the file has {len(self._lines)}."
            )
        if not self._proven:
            self._report.note(f"{label}: it has no context, so only its line number places it.")
        return stated

    def _is_repeat(self, hunk: Hunk, reading: Reading, start: int) -> bool:
        """Whether the old lines fit only because the applied hunk leaves them, or a twin, behind."""
        new = _keys(reading.new)
        if len(new) > len(reading.old):
            leading = sum(1 for _ in takewhile(lambda line: line.startswith(b"+"), reading.lines))
            if self._matches(new, start) or (reading.old and self._matches(new, start - leading)):
                return True
        stated = stated_start(hunk, reading)
        if (stated is not None and start in (stated, stated + self._drift)) or self._matches(new, start):
            return False
        if hunk.heading and not self._is_under(hunk.heading, start):
            results = (at for at in self._search(new) if self._is_result(reading, at))
            if any(self._is_under(hunk.heading, at) for at in results):
                return True
        if not hunk.header or stated is None:
            return False
        return self._is_result(reading, hunk.header.new_start - 1) or self._is_result(reading, stated)

    def _shows_result(self, hunk: Hunk, reading: Reading) -> bool:
        if not any(line.strip() for line in reading.new):
            return not self._lines
        if hunk.header and not any(line.startswith(b" ") for line in reading.lines):
            return self._is_result(reading, hunk.header.new_start - 1)
        return any(self._is_result(reading, start) for start in self._search(_keys(reading.new)))

    def _is_result(self, reading: Reading, start: int) -> bool:
        """Whether the new lines are at `start`. A removal at its edge shows only at the file's edge."""
        if not reading.new or not self._matches(_keys(reading.new), start):
            return False
        if any(line.startswith(b"+") for line in reading.lines):
            return True
        open_start = reading.lines[0].startswith(b"-") and start > 0
        open_end = reading.lines[-1].startswith(b"-") and start + len(reading.new) < len(self._lines)
        return not open_start and not open_end

    def _matches(self, keys: list[bytes], start: int) -> bool:
        return start >= 0 and self._keys[start : start + len(keys)] == keys

    def _matches_closely(self, lines: list[bytes], start: int) -> bool:
        self._report.spend(30 * len(lines))
        pairs = zip(lines, self._lines[start : start + len(lines)], strict=True)
        return all(ours.rstrip(b"\r\n") == theirs.rstrip(b"\r\n") for ours, theirs in pairs if ours.strip())

    @cached_property
    def _places(self) -> dict[bytes, list[int]]:
        places = defaultdict(list)
        for index, key in enumerate(self._keys):
            places[key].append(index)
        return dict(places)

    def _anchored(self, keys: list[bytes]) -> list[int]:
        """The starts that line up the rarest of `keys` that the file has with each place it has it."""
        known = [(len(self._places[key]), offset) for offset, key in enumerate(keys) if key in self._places]
        if not known:
            return []
        count, offset = min(known)
        self._report.spend(count * (len(keys) + 30))
        return [index - offset for index in self._places[keys[offset]] if index >= offset]

    def _search(self, keys: list[bytes]) -> list[int]:
        if any(key not in self._places for key in keys):
            return []
        return [start for start in self._anchored(keys) if self._matches(keys, start)]

    def _is_under(self, heading: bytes, start: int) -> bool:
        """Whether `heading` is the first line of the hunk, or opens a block that holds it."""
        depth = None
        for index in range(start, -1, -1):
            self._report.spend(30)
            key = self._keys[index]
            indent = len(key) - len(key.lstrip())
            if key and (depth is None or indent < depth):
                if key.lstrip() == heading or (
                    key.lstrip().startswith(heading) and not heading[-1:].isalnum()
                ):
                    return True
                depth = indent
        return False

    def _explain(self, reading: Reading) -> str:
        """Name the first line that is at fault, where the rest fits best."""
        keys = _keys(reading.old)
        starts = self._anchored(keys)[:20]
        if not starts:
            return f"the file has no line {quote(next((key for key in keys if key), b''))}."

        def agreement(start: int) -> int:
            return sum(map(bytes.__eq__, keys, self._keys[start : start + len(keys)]))

        for index, key in enumerate(keys, max(starts, key=agreement)):
            if index >= len(self._keys):
                return f"it expects {quote(key)} after the end of the file."
            if key != self._keys[index]:
                spacing = " (only the spacing differs)" if key.split() == self._keys[index].split() else ""
                return (
                    f"it expects {quote(key)} where line {index + 1} is {quote(self._keys[index])}{spacing}."
                )
        return "it belongs at the end of the file, but its lines are not the last ones."


def stated_start(hunk: Hunk, reading: Reading) -> int | None:
    """The index at which the header puts the hunk. One with no old lines goes after the line it names."""
    if not hunk.header:
        return None
    return max(hunk.header.old_start - bool(reading.old), 0)


def already_applied(label: str) -> AlreadyAppliedError:
    """The refusal for a hunk or a file whose result is already there."""
    return AlreadyAppliedError(f"{label} is already applied. If other parts are not, send only those.")


def _keys(lines: list[bytes]) -> list[bytes]:
    keys = [line.rstrip() for line in lines]
    return [key.removeprefix(codecs.BOM_UTF8) for key in keys[:1]] + keys[1:]
