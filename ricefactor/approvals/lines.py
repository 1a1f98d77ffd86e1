"""Follows lines of one revision's diff to where they are in another revision."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from difflib import get_close_matches
from enum import StrEnum
from functools import cache, cached_property
from itertools import groupby

from executor.code import Change, FileChange, FileState
from executor.repositories import find_renames
from executor.text import decode_bytes, storable
from ricefactor.dashboard.diffs.files import Line
from ricefactor.dashboard.diffs.parse import parse_change

#: How many lines a quotation holds.
_QUOTED_LINES = 20
#: How many characters of a line are quoted, or compared with its possible replacements.
_LINE_WIDTH = 300
#: How many added lines on either side are tried as the replacement of a removed one.
_CANDIDATES = 20


class LineState(StrEnum):
    """What has become of the lines that a comment was written on."""

    UNCHANGED = "unchanged"
    CHANGED = "changed"
    GONE = "gone"
    #: One of the two revisions has no diff, or the lines were never in the file.
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Place:
    """A file of a diff, or its lines from `start_line` to `line` on the old or the new side."""

    path: str
    side: str
    line: int | None = None
    start_line: int | None = None

    def __str__(self) -> str:
        lines = "-".join(str(number) for number in (self.start_line, self.line) if number)
        return f"{self.path}:{lines}" if lines else self.path


@dataclass(frozen=True)
class Followed:
    """Where a place is now. Lines that are gone have no numbers, and unknown ones keep theirs."""

    place: Place
    state: LineState
    #: The text of the lines when the comment was written.
    original_code: str = ""
    #: Their text now.
    code: str = ""

    @property
    def is_in_diff(self) -> bool:
        return self.state in (LineState.UNCHANGED, LineState.CHANGED)


class LineFollower:
    """Follows places between the revisions of one proposal. Each pair of files is compared only once."""

    def __init__(self, change_with: Callable[[str], Change | None]) -> None:
        self._change_with = cache(change_with)
        self._renames = cache(self._find_renames)
        self._comparison = cache(_Comparison)

    def follow(self, place: Place, written_on: str, shown: str) -> Followed:
        """Find a place of the diff with the digest `written_on` in the diff with the digest `shown`."""
        unknown = Followed(place, LineState.UNCHANGED if written_on == shown else LineState.UNKNOWN)
        earlier = self._change_with(written_on) if place.path else None
        if not (earlier and (file := _file_at(earlier, place.path))):
            return unknown
        before = _contents(file, place.side)
        original = _quote(_split(before), place)
        if not (later := self._change_with(shown)):
            return replace(unknown, original_code=original)
        if written_on == shown:
            return Followed(replace(place, path=file.path), LineState.UNCHANGED, original, original)
        successor = _successor(file, later) or _file_at(
            later, self._renames(written_on, shown).get(file.path)
        )
        if successor is None:
            return Followed(Place(place.path, place.side), LineState.GONE, original)
        if place.line is None:
            return Followed(Place(successor.path, place.side), LineState.UNCHANGED)
        comparison = self._comparison(before, _contents(successor, place.side))
        if place.line > len(comparison.old) or comparison.is_binary:
            return unknown
        wanted = range(place.start_line or place.line, place.line + 1)
        found = [number for number in map(comparison.find, wanted) if number]
        if not found:
            return Followed(Place(successor.path, place.side), LineState.GONE, original)
        first, last = min(found), max(found)
        now = Place(successor.path, place.side, last, first if first < last else None)
        is_same = comparison.old[wanted.start - 1 : place.line] == comparison.new[first - 1 : last]
        state = LineState.UNCHANGED if is_same else LineState.CHANGED
        return Followed(now, state, original, _quote(comparison.new, now))

    def _find_renames(self, written_on: str, shown: str) -> dict[str, str]:
        """Map old names to new ones, for new files that the author renamed and files that the branch did."""
        left, right = (
            {file.path: file.after or file.before for file in change.files} if change else {}
            for change in map(self._change_with, (written_on, shown))
        )
        paths = dict.fromkeys([*left, *right])
        return {old: new for new, old in find_renames(paths | left, paths | right).items()}


class _Comparison:
    """Two versions of a file. Line endings and encodings do not count as differences."""

    def __init__(self, old: bytes, new: bytes) -> None:
        self.old, self.new = _split(old), _split(new)
        self.is_binary = b"\0" in old or b"\0" in new
        self._kept: dict[int, int] = {}
        #: For each removed line: its position in its run of removals, and the lines added in their place.
        self._removed: dict[int, tuple[int, list[Line]]] = {}
        for is_kept, group in groupby(self._diff(), key=lambda line: line.kind == "same"):
            lines = list(group)
            if is_kept:
                self._kept |= {line.old or 0: line.new or 0 for line in lines}
            else:
                added = [line for line in lines if line.new]
                numbers = [line.old for line in lines if line.old]
                self._removed |= {number: (at, added) for at, number in enumerate(numbers)}

    def _diff(self) -> list[Line]:
        if self.is_binary or self.old == self.new:
            return [Line("same", number, number, "", "LF") for number in range(1, len(self.old) + 1)]
        old, new = (FileState("".join(f"{row}\n" for row in rows).encode()) for rows in (self.old, self.new))
        return parse_change(Change((FileChange("file", "file", old, new),)))[0].whole

    @cached_property
    def _moved(self) -> dict[str, int]:
        """The new number of each text that was removed once and added once, as when a function moves."""
        removed = Counter(self.old[number - 1] for number in self._removed)
        numbers = set(range(1, len(self.new) + 1)) - set(self._kept.values())
        added = Counter(self.new[number - 1] for number in numbers)
        return {
            text: number
            for number in numbers
            if removed[text := self.new[number - 1]] == added[text] == 1 and any(map(str.isalnum, text))
        }

    def find(self, number: int) -> int | None:
        """Return the new number of an old line, or of the line that replaced it. None if nothing did."""
        if number not in self._removed:
            return self._kept.get(number)
        text = self.old[number - 1]
        if text in self._moved:
            return self._moved[text]
        at, added = self._removed[number]
        at = min(at, len(added) - 1)
        nearby = added[max(0, at - _CANDIDATES) : at + _CANDIDATES]
        # Of equal candidates the nearest wins, so it is entered last.
        nearby.sort(key=lambda line: -abs((line.new or 0) - (added[at].new or 0)))
        candidates = {
            line.text.strip()[:_LINE_WIDTH]: line.new for line in nearby if line.text not in self._moved
        }
        closest = get_close_matches(text.strip()[:_LINE_WIDTH], list(candidates), n=1)
        return candidates[closest[0]] if closest else next(reversed(candidates.values()), None)


def _file_at(change: Change, path: str | None) -> FileChange | None:
    """Return the file that has this name after the change, or else the one that had it before."""
    named = [file for file in change.files if path and path in (file.new_path, file.old_path)]
    return next((file for file in named if file.new_path == path), named[0] if named else None)


def _successor(file: FileChange, later: Change) -> FileChange | None:
    """Return the later change of the same file of the branch, or else of the file with the same name."""
    same_origin = (each for each in later.files if file.old_path and each.old_path == file.old_path)
    return next(same_origin, None) or _file_at(later, file.path)


def _contents(file: FileChange, side: str) -> bytes:
    state = file.before if side == "old" else file.after
    return state.data if state else b""


def _split(data: bytes) -> list[str]:
    """Split a file into lines as git does, without their endings."""
    text = decode_bytes(data).removeprefix("\ufeff")
    return [row.rstrip("\r") for row in text.removesuffix("\n").split("\n")] if text else []


def _quote(rows: list[str], place: Place) -> str:
    chosen = rows[(place.start_line or place.line) - 1 : place.line] if place.line else []
    more = ["…"] if len(chosen) > _QUOTED_LINES else []
    return "\n".join([*(storable(row.rstrip(), _LINE_WIDTH) for row in chosen[:_QUOTED_LINES]), *more])
