"""Chooses the faults for a change: at most one to a line, spread over its files and functions."""

from bisect import bisect_left, bisect_right
from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import accumulate, islice

from tree_sitter import Node

from executor.code.refactor.syntax import error_count, parse
from executor.mutation.edits import Edit
from executor.mutation.fault import Fault
from executor.mutation.languages import FUNCTIONS, Language, language_of
from executor.mutation.noise import is_exempt_path, is_generated, is_noise, opts_out
from executor.mutation.omissions import omission_faults
from executor.mutation.operators import expression_faults

#: Larger files, longer lines and deeper nesting are taken for generated code.
MAX_FILE_BYTES = 1_000_000
MAX_LINE_BYTES = 500
MAX_DEPTH = 100


def can_plant_in(path: str) -> bool:
    """Whether a file of this name is source code in a supported language, and not a test or the like."""
    return language_of(path) is not None and not is_exempt_path(path)


def plan_faults(files: Mapping[str, bytes], lines: Mapping[str, Collection[int]], most: int) -> list[Fault]:
    """Up to `most` faults in these lines of these files, in the order in which to try them.

    Files take turns, as do the functions in each, so any first part of the list is a fair sample.
    The same input gives the same list. A file that `lines` does not name gets no fault.
    """
    by_file = [
        _File(path, source, language, lines[path]).faults()
        for path, source in sorted(files.items())
        if lines.get(path) and (language := language_of(path)) and can_plant_in(path)
        if len(source) <= MAX_FILE_BYTES and not is_generated(source)
    ]
    return list(islice(_in_turn(by_file), max(most, 0)))


def _in_turn(groups: Iterable[Iterator[Fault]]) -> Iterator[Fault]:
    waiting = deque(groups)
    while waiting:
        if fault := next(group := waiting.popleft(), None):
            yield fault
            waiting.append(group)


class _File:
    """One file, and the lines of it that may get a fault."""

    def __init__(self, path: str, source: bytes, language: Language, wanted: Collection[int]) -> None:
        self.path, self.source, self.language = path, source, language
        self.lines = source.split(b"\n")
        self.starts = [0, *accumulate(len(line) + 1 for line in self.lines)]
        self.wanted = sorted({number for number in wanted if self._may_change(number)})

    def _may_change(self, number: int) -> bool:
        if not 0 < number <= len(self.lines) or len(self.lines[number - 1]) > MAX_LINE_BYTES:
            return False
        previous = self.lines[number - 2] if number > 1 else b""
        return not opts_out(self.lines[number - 1].decode("latin-1"), previous.decode("latin-1"))

    def _touches_wanted(self, start: int, end: int) -> bool:
        first, last = bisect_right(self.starts, start), bisect_right(self.starts, end)
        return bisect_left(self.wanted, first) < bisect_right(self.wanted, last)

    def faults(self) -> Iterator[Fault]:
        """The file's faults. Each is checked only when it is asked for, since that takes a parse."""
        root = parse(self.path, self.source)
        by_line: dict[int, list[Edit]] = defaultdict(list)
        owners: dict[int, int] = {}
        for owner, edit in self._edits(root):
            if self._touches_wanted(edit.start, edit.start):
                by_line[number := bisect_right(self.starts, edit.start)].append(edit)
                owners.setdefault(number, owner)
        for edits in by_line.values():
            edits.sort(key=lambda edit: edit.rank)
        by_function: dict[int, list[int]] = defaultdict(list)
        for number in sorted(by_line, key=lambda number: (by_line[number][0].rank, number)):
            by_function[owners[number]].append(number)

        def chosen(numbers: list[int]) -> Iterator[Fault]:
            for number in numbers:
                yield from islice(self._valid(root, number, by_line[number]), 1)

        yield from _in_turn(map(chosen, by_function.values()))

    def _edits(self, root: Node) -> Iterator[tuple[int, Edit]]:
        """Each possible edit, after the offset of the named function that it is in."""
        stack = [(root, -1, 0)]
        while stack:
            node, owner, depth = stack.pop()
            if (
                depth > MAX_DEPTH
                or not self._touches_wanted(node.start_byte, node.end_byte)
                or is_noise(node)
            ):
                continue
            if node.type in FUNCTIONS and (owner < 0 or node.child_by_field_name("name")):
                owner = node.start_byte
            if not node.has_error:
                for edit in (*expression_faults(node, self.language), *omission_faults(node, self.language)):
                    yield owner, edit
            stack += [(child, owner, depth + 1) for child in reversed(node.named_children)]

    def _valid(self, root: Node, number: int, edits: list[Edit]) -> Iterator[Fault]:
        """The faults with which the line still parses. Only the declarations around it are parsed again."""
        start, end = self.starts[number - 1], self.starts[number]
        around = [each for each in root.children if each.start_byte < end and start < each.end_byte]
        first = min(start, *(each.start_byte for each in around))
        last = max(end, *(each.end_byte for each in around))
        errors = sum(map(error_count, around))
        for edit in edits:
            if fault := edit.as_fault(self.path, number, self.lines[number - 1], start):
                planted = self.source[first : edit.start] + edit.after.encode() + self.source[edit.end : last]
                if error_count(parse(self.path, planted + b"\n")) <= errors:
                    yield fault
