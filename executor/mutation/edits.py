"""A possible fault as a range of bytes, and how it becomes a `Fault` that a person can read and repeat."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum, auto

from tree_sitter import Node

from executor.mutation.fault import Fault

#: The most characters in a fault's `before` or `after`.
MAX_FAULT_TEXT = 80
_BRIEF = 60
_TOKEN = re.compile(rb"\s*(?:[\w\x80-\xff]+|\S)")


class Rank(IntEnum):
    """Which fault a line gets, and which lines go first: those most like the mistakes that people make."""

    BOUNDARY = auto()
    LOGIC = auto()
    ARITHMETIC = auto()
    NEGATION = auto()
    FUNCTION = auto()
    CONSTANT = auto()
    STATEMENT = auto()
    RESULT = auto()
    ITEM = auto()
    STRING = auto()
    VALUE = auto()


@dataclass(frozen=True)
class Edit:
    """A replacement for some bytes of a file."""

    start: int
    end: int
    after: str
    rank: Rank
    #: The expression to quote if the replaced text alone does not say which part of the line is meant.
    context: Node | None = None
    #: Whether to quote it in any case, if it is short.
    quote_context: bool = False

    def _quotations(self, line: bytes, offset: int) -> Iterator[tuple[int, int]]:
        """Parts of the line that hold the edit, the clearest first."""
        start, end = self.start - offset, self.end - offset
        wider = []
        if self.context:
            first, last = self.context.start_byte - offset, self.context.end_byte - offset
            wider = [
                (left, right)
                for left, right in ((first, last), (start, last), (first, end))
                if 0 <= left <= start and end <= right <= min(len(line), left + _BRIEF)
                if b"`" not in line[left:right]
            ]
        if self.quote_context and wider and wider[0] == (first, last):
            yield wider[0]
        yield from [(start, end), *wider]
        while (start, end) != (0, len(line)):
            following, preceding = _TOKEN.match(line, end), _TOKEN.match(line[:start][::-1])
            start, end = (
                start - preceding.end() if preceding else 0,
                following.end() if following else len(line),
            )
            yield start, end

    def as_fault(self, path: str, number: int, line: bytes, offset: int) -> Fault | None:
        """The fault in this line, which starts at `offset`. None if it cannot be told briefly."""
        first, last = self.start - offset, self.end - offset
        line = line.rstrip()
        if last > len(line):
            return None
        spans = self._quotations(line, offset)
        if not (span := next((span for span in spans if _is_unique(line, *span)), None)):
            return None
        start, end = span
        try:
            before = line[start:end].decode()
            after = line[start:first].decode() + self.after + line[last:end].decode()
        except UnicodeDecodeError:
            return None
        # A backtick would end the quotation in "No test fails if `a` is `b`".
        if before == after or "`" in before + after or max(len(before), len(after)) > MAX_FAULT_TEXT:
            return None
        return Fault(path, number, before, after)


def _is_unique(line: bytes, start: int, end: int) -> bool:
    return line.find(line[start:end]) == line.rfind(line[start:end])


def replace(node: Node, after: str, rank: Rank, context: Node | None = None) -> Edit:
    """An edit that replaces a whole node."""
    return Edit(node.start_byte, node.end_byte, after, rank, context)
