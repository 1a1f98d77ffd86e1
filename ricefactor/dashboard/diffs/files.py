"""A changed file as it is displayed: its lines, and notes on changes that the lines do not show."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from io import BytesIO
from typing import Literal

from executor.text import encoding_of, is_utf8
from ricefactor.lib.hidden import has_hidden

_PICTURES = {kind: f"image/{kind}" for kind in ("png", "jpeg", "gif", "webp", "avif", "bmp")}
_PICTURES |= {"jpg": "image/jpeg", "ico": "image/x-icon"}
_LOCK_FILE = re.compile(
    r"\.lock$|[.-]lock\.(json|yaml|hcl)$|^(go\.sum|npm-shrinkwrap\.json|Package\.resolved)$"
)
_GENERATED = re.compile(r"\.min\.(js|css)$|\.(js|css)\.map$|_pb2(_grpc)?\.pyi?$|\.pb\.(go|cc|h)$")
_GENERATED_HEADER = re.compile(rb"@generated\b|generated.{0,200}do not edit", re.IGNORECASE | re.DOTALL)
_MODES = {"100644": "regular", "100755": "executable", "120000": "symbolic link", "160000": "submodule"}


@dataclass(slots=True)
class Line:
    """One line of a hunk. A number is None on the side that lacks the line."""

    kind: Literal["same", "add", "del"]
    old: int | None
    new: int | None
    text: str
    ending: Literal["LF", "CRLF", "none"]


@dataclass
class Hunk:
    """A run of lines under one `@@` header."""

    header: str
    lines: list[Line] = field(default_factory=list)


@dataclass
class FileDiff:
    """What happens to one file."""

    old_path: str = ""
    path: str = ""
    status: Literal["modified", "added", "deleted", "renamed", "copied"] = "modified"
    old_mode: str = ""
    new_mode: str = ""
    binary: bool = False
    hunks: list[Hunk] = field(default_factory=list)
    #: The whole file on each side, where the caller has it.
    before: bytes = b""
    after: bytes = b""
    # The key by which `parse_file` finds this file in its change.
    address: str = ""

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def folder(self) -> str:
        return self.path.rpartition("/")[0]

    @property
    def image_type(self) -> str:
        """The media type, if it is a picture that browsers show."""
        return _PICTURES.get(self.name.rpartition(".")[2].lower(), "") if self.binary else ""

    @cached_property
    def lines(self) -> list[Line]:
        """The lines of all hunks."""
        return [line for hunk in self.hunks for line in hunk.lines]

    @cached_property
    def whole(self) -> list[Line]:
        """`lines`, with the unchanged rest of the file around them if that is known."""
        encoding = encoding_of(self.after).removesuffix("-sig")
        rows = [row.decode(encoding, "replace") for row in BytesIO(self.after)]
        whole: list[Line] = []
        old = new = 1
        for line in self.lines:
            gap = line.new - new if line.new else (line.old or old) - old
            whole += [*_unchanged(rows[new - 1 : new - 1 + gap], old, new), line]
            old, new = old + gap + (line.kind != "add"), new + gap + (line.kind != "del")
        return [*whole, *_unchanged(rows[new - 1 :], old, new)]

    @cached_property
    def positions(self) -> dict[int, int]:
        """The index of each line in `whole`, keyed by the line's `id()`."""
        return {id(line): at for at, line in enumerate(self.whole)}

    def gap_before(self, index: int) -> range:
        """The new side's numbers of the lines left out before a hunk, or after the last one."""
        if not self.has_more:
            return range(0)
        shown = [
            [line.new for line in hunk.lines if line.new]
            for hunk in self.hunks[max(0, index - 1) : index + 1]
        ]
        start = shown[0][-1] + 1 if index and shown[0] else 1
        total = self.after.count(b"\n") + (not self.after.endswith(b"\n"))
        return range(start, shown[-1][0] if index < len(self.hunks) and shown[-1] else total + 1)

    @property
    def last_shift(self) -> int:
        """How much higher the new side's numbers are than the old side's, after the last hunk."""
        return self.added - self.removed

    @property
    def last_gap(self) -> range:
        """The lines left out after the last hunk."""
        return self.gap_before(len(self.hunks))

    @cached_property
    def fingerprint(self) -> str:
        """The hash that a "viewed" mark is tied to. It stays the same if a merge leaves the edits alone."""
        edits = [(line.kind, line.text, line.ending) for line in self.lines if line.kind != "same"]
        facts = (self.old_path, self.path, self.old_mode, self.new_mode, edits, self.binary and self.after)
        return hashlib.sha256(ascii(facts).encode()).hexdigest()[:16]

    @cached_property
    def machine_made(self) -> str:
        """The label "Lock file" or "Generated" for a file that people seldom read, or else ""."""
        if _LOCK_FILE.search(self.name):
            return "Lock file"
        # A header that this very change adds to a file is no reason to hide the rest.
        header = (self.after if self.status == "added" else self.before)[:500]
        return "Generated" if _GENERATED.search(self.name) or _GENERATED_HEADER.search(header) else ""

    @property
    def folded(self) -> bool:
        """Whether the file is collapsed when the page opens."""
        return bool(self.machine_made) and not self.adds_hidden

    @cached_property
    def has_more(self) -> bool:
        """Whether `whole` has lines that the hunks leave out."""
        return not self.binary and self.after.count(b"\n") > len(self.lines) - self.removed

    @cached_property
    def added(self) -> int:
        return sum(line.kind == "add" for line in self.lines)

    @cached_property
    def removed(self) -> int:
        return sum(line.kind == "del" for line in self.lines)

    @cached_property
    def mixes_endings(self) -> bool:
        """Whether both LF and CRLF occur, so that each CRLF needs pointing out."""
        return {"LF", "CRLF"} <= {line.ending for line in self.lines}

    @cached_property
    def adds_hidden(self) -> bool:
        """Whether its name or an added line has invisible or direction-changing characters."""
        return has_hidden("\n".join([self.path, *(line.text for line in self.lines if line.kind == "add")]))

    @property
    def remarks(self) -> list[str]:
        """Changes that the lines do not show by themselves."""
        return list(filter(None, (self._mode_remark(), self._ending_remark(), self._encoding_remark())))

    def _encoding_remark(self) -> str:
        if self.binary:
            return ""
        if not is_utf8(self.after):
            return "Not UTF-8"
        return "" if self.after.isascii() or is_utf8(self.before) else "Converted to UTF-8"

    def _mode_remark(self) -> str:
        old, new = (_MODES.get(mode, mode) for mode in (self.old_mode, self.new_mode))
        if old and new and old != new:
            return f"Mode: {old} → {new}"
        return "" if (new or old) in ("", "regular") else (new or old).capitalize()

    def _ending_remark(self) -> str:
        old, new = (
            {line.ending for line in self.lines if line.kind != other} - {"none"} for other in ("add", "del")
        )
        if not self.mixes_endings:
            return "CRLF" if "CRLF" in old | new else ""
        if len(old) == len(new) == 1:
            return f"Line endings: {old.pop()} → {new.pop()}"
        return "Mixed line endings"


def _unchanged(rows: list[str], old: int, new: int) -> Iterator[Line]:
    for step, row in enumerate(rows):
        if row.endswith("\r\n"):
            yield Line("same", old + step, new + step, row[:-2], "CRLF")
        else:
            yield Line(
                "same", old + step, new + step, row.removesuffix("\n"), "LF" if row[-1] == "\n" else "none"
            )
