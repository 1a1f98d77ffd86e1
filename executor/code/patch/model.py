"""What the stages of patch intake hand to each other."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from executor.code.errors import LimitExceededError
from executor.secret_scan import mask
from executor.text import decode_bytes, storable

_MAX_REMARKS = 200
_MAX_WORK = 400_000_000  # in line comparisons: a few seconds


class Header(NamedTuple):
    """The numbers in a hunk's `@@` line."""

    old_start: int
    old_count: int
    new_start: int
    new_count: int

    def counts(self, reading: "Reading") -> bool:
        """Whether the reading has as many lines as are announced here."""
        return (self.old_count, self.new_count) == (len(reading.old), len(reading.new))


@dataclass(frozen=True)
class Reading:
    """One way to read a hunk's body. Each line starts with its sign and ends in LF.

    `repair` says what this reading assumes. `doubtful` marks one that must not be used even if it fits.
    `ignored` are lines it takes for prose, though they would be removals if the file had them.
    """

    lines: list[bytes]
    old_unterminated: bool = False
    new_unterminated: bool = False
    repair: str = ""
    doubtful: bool = False
    ignored: list[bytes] = field(default_factory=list)

    @cached_property
    def old(self) -> list[bytes]:
        """The lines that the file should have."""
        return [line[1:] for line in self.lines if not line.startswith(b"+")]

    @cached_property
    def new(self) -> list[bytes]:
        """The lines that it has afterwards."""
        return [line[1:] for line in self.lines if not line.startswith(b"-")]


@dataclass
class Hunk:
    """A hunk, with its possible readings in order of preference. The file decides between them."""

    header: Header | None
    heading: bytes
    readings: list[Reading]
    at_end_of_file: bool = False
    ends_text: bool = False  # nothing follows it, so it may have been cut short
    ends_abruptly: bool = False  # and that in the middle of a line, or inside a code fence


@dataclass
class Section:
    """What a patch says about one file. Names are as written; None is a side that is not named."""

    commit: int  # which commit of a series it belongs to
    git_names: tuple[str, str] | None = None
    old_name: str | None = None
    new_name: str | None = None
    source: str | None = None  # these two are exact paths, from rename lines and the like
    target: str | None = None
    creates: bool = False
    deletes: bool = False
    copies: bool = False
    old_mode: int | None = None
    new_mode: int | None = None
    old_blob: str = ""
    new_blob: str = ""
    binary: bool = False
    binary_patch: bytes = b""  # what follows git's `GIT binary patch` line
    hunks: list[Hunk] = field(default_factory=list)


class Report:
    """Collects what the reviewer is told about one patch, and bounds the work spent on it."""

    def __init__(self) -> None:
        self._repairs: dict[str, None] = {}
        self._notes: dict[str, None] = {}
        self._work = 0

    def repair(self, text: str) -> None:
        """Record something that was wrong with the patch, and how it was read."""
        self._repairs[text] = None

    def note(self, text: str) -> None:
        """Record something worth knowing about a patch that is not at fault."""
        self._notes[text] = None

    def repairs(self) -> list[str]:
        """The repairs, each once."""
        return _bounded(list(self._repairs))

    def notes(self) -> list[str]:
        """The notes, each once."""
        return _bounded(list(self._notes))

    def spend(self, work: int) -> None:
        """Count work, and refuse a patch that needs far more than any real one."""
        self._work += work
        if self._work > _MAX_WORK:
            raise LimitExceededError(
                "Placing the hunks takes too much searching. Send a patch with exact line numbers."
            )


def quote(line: bytes) -> str:
    """A line of a patch or a file, for a message."""
    text = mask(decode_bytes(line.rstrip(b"\r\n")))
    return repr(text if len(text) <= 100 else f"{text[:100]}...")


def _bounded(remarks: list[str]) -> list[str]:
    more = [f"And {len(remarks) - _MAX_REMARKS:,} more."] if len(remarks) > _MAX_REMARKS else []
    return [storable(remark) for remark in remarks[:_MAX_REMARKS]] + more
