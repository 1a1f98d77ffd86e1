"""Cuts a diff into parts small enough to draw at once, and picks those that come with the page."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby

from ricefactor.dashboard.diffs.files import FileDiff, Line

PART_LINES = 300
# How many lines come with the page. The browser fetches the rest as the reader scrolls.
PAGE_LINES = 900
_CHARACTERS_PER_LINE = 200


@dataclass
class Block:
    """Lines that sit together side by side: context, or removals with the additions that follow."""

    lines: list[Line]
    #: The number of the hunk that it begins, from 1.
    hunk: int = 0


@dataclass
class Part:
    """Consecutive blocks of one file."""

    file: FileDiff
    number: int
    blocks: list[Block] = field(default_factory=list)
    size: int = 0
    inline: bool = False

    @property
    def last_old(self) -> int:
        """The highest old line number in it, by which the browser finds a line that is not loaded yet."""
        return max((line.old or 0 for block in self.blocks for line in block.lines), default=0)

    @property
    def last_new(self) -> int:
        """The highest new line number in it."""
        return max((line.new or 0 for block in self.blocks for line in block.lines), default=0)


def lay_out(files: list[FileDiff]) -> list[tuple[FileDiff, list[Part]]]:
    """Pair each file with its parts."""
    layout = []
    used = 0
    for file in files:
        parts: list[Part] = []
        for block in _blocks(file):
            size = len(block.lines) + sum(len(line.text) for line in block.lines) // _CHARACTERS_PER_LINE
            if not parts or parts[-1].size + size > PART_LINES:
                parts.append(Part(file, len(parts)))
            parts[-1].blocks.append(block)
            parts[-1].size += size
        for part in parts:
            used += 0 if file.folded else part.size
            part.inline = used <= PAGE_LINES and not file.folded
        layout.append((file, parts))
    return layout


def _blocks(file: FileDiff) -> Iterator[Block]:
    step = PART_LINES // 2
    for number, hunk in enumerate(file.hunks, 1):
        begins = number if hunk.header else 0
        for _, run in groupby(hunk.lines, key=lambda line: line.kind == "same"):
            lines = list(run)
            removed = [line for line in lines if line.kind == "del"]
            others = [line for line in lines if line.kind != "del"]
            for start in range(0, max(len(removed), len(others)), step):
                yield Block(removed[start : start + step] + others[start : start + step], begins)
                begins = 0
