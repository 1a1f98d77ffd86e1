"""The repository as a plan's operations see it: UTF-8 text, with earlier operations' edits in place."""

import ast
import codecs
import re
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby

from tree_sitter import Node

from executor.code.errors import LimitExceededError
from executor.code.files import SYMLINK
from executor.code.paths import protection
from executor.code.refactor.errors import InvalidNameError, UnsafeRefactorError
from executor.code.refactor.syntax import error_count, has_grammar, parse
from executor.code.tree import Tree
from executor.text import is_utf8

NAME_MATCH = "name_match"
"""The flag on a change in which something was matched by its spelling alone."""

OLD_NAME_REMAINS = "old_name_remains"
"""The flag on a change after which code may still ask for the old name."""

_INSTALLED = re.compile(r"(^|/)(node_modules|site-packages|__pycache__)/")
_CODING = re.compile(rb"(?:.*\n)??[ \t\f]*#.*?coding[:=][ \t]*([-\w.]+)")


@dataclass(frozen=True, order=True)
class Edit:
    """Replace the bytes from `start` to `end` of a file's UTF-8 text."""

    path: str
    start: int
    end: int
    text: str


def replace(path: str, node: Node, text: str) -> Edit:
    """The edit that replaces a node."""
    return Edit(path, node.start_byte, node.end_byte, text)


def insert(path: str, offset: int, text: str) -> Edit:
    """The edit that adds text."""
    return Edit(path, offset, offset, text)


def line_number(text: bytes, offset: int) -> int:
    """The line, counted from 1, that holds a byte."""
    return text.count(b"\n", 0, offset) + 1


def line_start(text: bytes, offset: int) -> int:
    """Where the line that holds a byte begins."""
    return text.rfind(b"\n", 0, offset) + 1


def line_end(text: bytes, offset: int) -> int:
    """Where the line after the one that holds a byte begins."""
    return text.find(b"\n", offset) + 1 or len(text)


def newline_of(text: bytes) -> str:
    """The line ending that the text's first line has."""
    return "\r\n" if text[: line_end(text, 0)].endswith(b"\r\n") else "\n"


def quote_line(path: str, text: bytes, offset: int) -> str:
    """`path:line: source`, for messages."""
    start = max(line_start(text, offset), offset - 100)
    line = text[start : min(line_end(text, offset), offset + 100)].decode(errors="ignore")
    return f"{path}:{line_number(text, offset)}: {line.strip()}"


class Draft:
    """Reads and edits files through a `Tree`, keeping each one's encoding, and collects notes."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.notes: list[str] = []
        self.flags: set[str] = set()
        self._texts: dict[str, tuple[bytes, str]] = {}
        self._syntax: dict[str, tuple[bytes, Node]] = {}

    def paths(self, suffixes: tuple[str, ...] = ("",)) -> list[str]:
        """The repository's own files with one of these endings, without installed packages."""
        named = (path for path in self.tree.paths() if path.endswith(suffixes))
        return [path for path in named if not _INSTALLED.search(path) and not protection(path)]

    def exists(self, path: str) -> bool:
        """Whether there is a file at `path`."""
        return self.tree.read(path) is not None

    def text(self, path: str) -> bytes:
        """The file as UTF-8 with no byte order mark; empty for a link, or a binary or huge file."""
        return self._decoded(path)[0]

    def _decoded(self, path: str) -> tuple[bytes, str]:
        if path not in self._texts:
            try:
                state = self.tree.read(path)
            except LimitExceededError:
                state = None
            data = state.data if state and state.mode != SYMLINK and b"\0" not in state.data else b""
            encoding = _encoding(data)
            self._texts[path] = (data if encoding == "utf-8" else data.decode(encoding).encode(), encoding)
        return self._texts[path]

    def parsed(self, path: str, text: bytes | None = None) -> Node:
        """The syntax tree of the file, or of an earlier `text` of it."""
        text = self.text(path) if text is None else text
        if path not in self._syntax or self._syntax[path][0] != text:
            self._syntax[path] = (text, parse(path, text))
        return self._syntax[path][1]

    def warn_of_old_name(self, note: str) -> None:
        """Flag the change, and tell the reviewer why."""
        self.flags.add(OLD_NAME_REMAINS)
        self.notes.append(note)

    def quote(self, path: str, offset: int) -> str:
        """`path:line: source` for a byte of a file."""
        return quote_line(path, self.text(path), offset)

    def write(self, path: str, text: bytes) -> None:
        """Create or replace a file, in the encoding it has."""
        encoding = self._decoded(path)[1]
        try:
            self.tree.write(path, text.decode().encode(encoding))
        except UnicodeEncodeError as error:
            letters = error.object[error.start : error.end]
            raise InvalidNameError(
                f"{path} is saved as {encoding}, which cannot hold {letters!r}."
            ) from error
        self._texts[path] = (text, encoding)

    def move(self, source: str, target: str) -> None:
        """Rename a file, changing nothing in it."""
        self.tree.move(source, target)
        for path in (source, target):
            self._texts.pop(path, None)

    def apply(self, edits: Iterable[Edit]) -> None:
        """Make edits whose offsets all refer to the present text. Refuses to break a file's syntax."""
        for path, group in groupby(sorted(set(edits)), key=lambda edit: edit.path):
            before = self.text(path)
            after = _edited(before, group)
            if has_grammar(path) and self._breaks(path, before, after):
                raise UnsafeRefactorError(f"{path} would no longer parse.")
            self.write(path, after)

    def _breaks(self, path: str, before: bytes, after: bytes) -> bool:
        if path.endswith((".py", ".pyi")):
            if compiles(after):
                return False
            if compiles(before):
                return True
        return error_count(self.parsed(path, before)) < error_count(self.parsed(path, after))


def _edited(text: bytes, edits: Iterable[Edit]) -> bytes:
    pieces, done = [], 0
    for edit in edits:
        if edit.start < done:
            raise UnsafeRefactorError(f"Two edits overlap at {quote_line(edit.path, text, edit.start)}")
        pieces += [text[done : edit.start], edit.text.encode()]
        done = edit.end
    return b"".join([*pieces, text[done:]])


def _encoding(data: bytes) -> str:
    """A codec that gives back exactly these bytes."""
    if declared := _CODING.match(data):
        try:
            name = codecs.lookup(declared[1].decode()).name
            if name != "utf-8" and data.decode(name).encode(name) == data:
                return name
        except (LookupError, UnicodeError):
            pass
    if data.startswith(codecs.BOM_UTF8) and is_utf8(data):
        return "utf-8-sig"
    return "utf-8" if is_utf8(data) else "latin-1"


def compiles(text: bytes) -> bool:
    """Whether this interpreter's own parser accepts the source. Nothing is run."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            ast.parse(text.decode())
        except (SyntaxError, ValueError, RecursionError):
            return False
    return True
