"""Finds the lines that two texts share, deterministically and in bounded time.

Lines that occur once on both sides anchor the match (patience diff), and Myers' search fills the gaps.
When the work budget runs out, what remains counts as replaced: a longer diff, but still a true one.
"""

import io
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

_SEARCH_DEPTH = 96
_WORK_PER_LINE = 40

_Pair = tuple[int, int]


class Edit(NamedTuple):
    """`old[old_start:old_end]` becomes `new[new_start:new_end]`."""

    old_start: int
    old_end: int
    new_start: int
    new_end: int


def split_lines(data: bytes) -> list[bytes]:
    """Split after each LF and nowhere else, as git does, keeping the endings."""
    return io.BytesIO(data).readlines()


def find_edits(old: Sequence[bytes], new: Sequence[bytes]) -> list[Edit]:
    """The edits that turn `old` into `new`, in order."""
    budget = _WORK_PER_LINE * (len(old) + len(new))
    pending, edits = [Edit(0, len(old), 0, len(new))], []
    while pending:
        region = _trim(old, new, pending.pop())
        left, right = old[region.old_start : region.old_end], new[region.new_start : region.new_end]
        budget -= len(left) + len(right)
        if not left or not right or budget < 0:
            edits += [region] if left or right else []
        elif anchors := _unique_matches(left, right):
            pending += _gaps(region, anchors)
        else:
            edits += _gaps(region, _repeated_matches(left, right))
    return sorted(edits)


def _trim(old: Sequence[bytes], new: Sequence[bytes], region: Edit) -> Edit:
    old_start, old_end, new_start, new_end = region
    while old_start < old_end and new_start < new_end and old[old_start] == new[new_start]:
        old_start, new_start = old_start + 1, new_start + 1
    while old_start < old_end and new_start < new_end and old[old_end - 1] == new[new_end - 1]:
        old_end, new_end = old_end - 1, new_end - 1
    return Edit(old_start, old_end, new_start, new_end)


def _gaps(region: Edit, matches: list[_Pair]) -> Iterator[Edit]:
    """What lies between matched lines, which are counted from the region's start."""
    old_at, new_at = region.old_start, region.new_start
    for x, y in [*matches, (region.old_end - old_at, region.new_end - new_at)]:
        old_to, new_to = region.old_start + x, region.new_start + y
        if old_to > old_at or new_to > new_at:
            yield Edit(old_at, old_to, new_at, new_to)
        old_at, new_at = old_to + 1, new_to + 1


def _unique_matches(old: Sequence[bytes], new: Sequence[bytes]) -> list[_Pair]:
    """The longest run, in order on both sides, of lines that each side has exactly once."""
    old_counts, new_counts = Counter(old), Counter(new)
    places = {line: y for y, line in enumerate(new) if new_counts[line] == 1 == old_counts.get(line)}
    pairs = [(x, places[line]) for x, line in enumerate(old) if line in places]
    tails: list[int] = []
    lengths = []
    for _, y in pairs:
        length = bisect_left(tails, y)
        tails[length : length + 1] = [y]
        lengths.append(length)
    run: list[_Pair] = []
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == len(tails) - len(run) - 1:
            run.append(pair)
    return run[::-1]


def _repeated_matches(old: Sequence[bytes], new: Sequence[bytes]) -> list[_Pair]:
    """Match lines by Myers' search, a stretch at a time, leaving out lines that only one side has."""
    shared = set(old) & set(new)
    old_places = [x for x, line in enumerate(old) if line in shared]
    new_places = [y for y, line in enumerate(new) if line in shared]
    left, right = [old[x] for x in old_places], [new[y] for y in new_places]
    budget = min(_WORK_PER_LINE * (len(left) + len(right)), 2_000_000) + _SEARCH_DEPTH**2
    matches: list[_Pair] = []
    at = (0, 0)
    while at[0] < len(left) and at[1] < len(right) and budget > 0:
        found, at, work = _search(left, right, at)
        matches += found
        budget -= work
    return [(old_places[x], new_places[y]) for x, y in matches]


class _Trail(NamedTuple):
    """A path through the edit graph: it ends at (x, y) after `run` matching lines."""

    x: int
    y: int
    run: int
    previous: "_Trail | None"


def _search(old: list[bytes], new: list[bytes], start: _Pair) -> tuple[list[_Pair], _Pair, int]:
    """The matches on the path that gets furthest in a bounded number of edits, its end, and the work done."""
    best = _slide(old, new, *start, None)
    trails, work = [best], 1
    for _ in range(_SEARCH_DEPTH):
        if best.x >= len(old) or best.y >= len(new):
            break
        steps = [(trails[0].x, trails[0].y + 1, trails[0])]
        steps += [
            (above.x, above.y + 1, above) if below.x < above.x else (below.x + 1, below.y, below)
            for below, above in pairwise(trails)
        ]
        steps.append((trails[-1].x + 1, trails[-1].y, trails[-1]))
        trails = [_slide(old, new, *step) for step in steps]
        work += sum(trail.run + 1 for trail in trails)
        best = max(trails, key=lambda trail: min(trail.x, len(old)) + min(trail.y, len(new)))
    matches: list[_Pair] = []
    trail: _Trail | None = best
    while trail:
        matches += [(trail.x - back, trail.y - back) for back in range(1, trail.run + 1)]
        trail = trail.previous
    return matches[::-1], (best.x, best.y), work


def _slide(old: list[bytes], new: list[bytes], x: int, y: int, previous: _Trail | None) -> _Trail:
    run, room = 0, min(len(old) - x, len(new) - y)
    while run < room and old[x + run] == new[y + run]:
        run += 1
    return _Trail(x + run, y + run, run, previous)
