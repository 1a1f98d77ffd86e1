"""A possible fault as a range of bytes, and how it becomes a `Fault` that a person can read and repeat."""

import re
from dataclasses import dataclass
from enum import IntEnum, auto

from tree_sitter import Node

from executor.mutation.fault import Fault

#: The most characters in a fault's `before` or `after`.
MAX_FAULT_TEXT = 80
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

    def as_fault(self, path: str, number: int, line: bytes, offset: int) -> Fault | None:
        """The fault in this line, which starts at `offset`. None if it cannot be told briefly."""
        first, last = self.start - offset, self.end - offset
        line = line.rstrip()
        if last > len(line):
            return None
        start, end = first, last
        if not _is_unique(line, start, end) and (context := self.context):
            wider = context.start_byte - offset, context.end_byte - offset
            if 0 <= wider[0] <= first and last <= wider[1] <= min(len(line), wider[0] + MAX_FAULT_TEXT // 2):
                start, end = wider
        while not _is_unique(line, start, end):
            if following := _TOKEN.match(line, end):
                end = following.end()
            if preceding := _TOKEN.match(line[:start][::-1]):
                start -= preceding.end()
            if not following and not preceding:
                return None
        try:
            before = line[start:end].decode()
            after = line[start:first].decode() + self.after + line[last:end].decode()
        except UnicodeDecodeError:
            return None
        # A backtick would end the quotation in "No test fails if `a` is `b`".
        if before == after or "`" in before or max(len(before), len(after)) > MAX_FAULT_TEXT:
            return None
        return Fault(path, number, before, after)


def _is_unique(line: bytes, start: int, end: int) -> bool:
    return line.find(line[start:end]) == line.rfind(line[start:end])


def replace(node: Node, after: str, rank: Rank, context: Node | None = None) -> Edit:
    """An edit that replaces a whole node."""
    return Edit(node.start_byte, node.end_byte, after, rank, context)
