"""The one form that every proposal is prepared into: whole files, before and after."""

import hashlib
import io
import json
import os
import stat
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from executor.code import limits
from executor.code.errors import ExecutorArtifactError
from executor.code.files import SUBMODULE, FileState, create_file, make_room, read_state, remove_file
from executor.code.render import render_binary, render_binary_notice, render_header, render_hunks, shown_as
from executor.text import encoding_of, is_utf8, storable

__all__ = ["Change", "FileChange", "FileState", "Prepared", "States", "Stats"]

_FORMAT = b"rice-factor change 1\n"

States = Mapping[str, FileState | None]


class Stats(NamedTuple):
    """How many lines a diff adds and removes."""

    added: int
    removed: int


@dataclass(frozen=True)
class FileChange:
    """One file created (no old side), deleted (no new side), edited or renamed."""

    old_path: str | None
    new_path: str | None
    before: FileState | None
    after: FileState | None

    @property
    def path(self) -> str:
        """The name the file ends up with, or had if it is deleted."""
        return self.new_path or self.old_path or ""

    @cached_property
    def stats(self) -> Stats:
        """Lines added and removed in this file."""
        if self.is_binary:
            return Stats(0, 0)
        return Stats(*(sum(hunks.count(sign) for _, hunks in self._sections) for sign in (b"\n+", b"\n-")))

    @property
    def diff(self) -> bytes:
        """This file's part of the canonical diff."""
        return b"".join(part for section in self._sections for part in section)

    @property
    def diff_text(self) -> str:
        """`diff` for display. Each side is read in its own encoding, and a huge one is left out."""
        if self.is_binary:
            return storable(
                os.fsdecode(render_binary_notice(self.old_path, self.new_path, self.before, self.after))
            )
        if (size := sum(len(hunks) for _, hunks in self._sections)) > limits.MAX_PATCH_BYTES:
            names = os.fsdecode(render_header(self.old_path, self.new_path, self.before, self.after))
            return storable(f"{names}This file's diff has {size:,} bytes. Download the diff to see it.\n")
        if is_utf8(diff := self.diff):
            return storable(diff.decode())
        old, new = (encoding_of(state.data) if state else "utf-8" for state in (self.before, self.after))
        text = []
        for header, hunks in self._sections:
            text += [
                os.fsdecode(header),
                *(line.decode(old if line[:1] == b"-" else new, "replace") for line in io.BytesIO(hunks)),
            ]
        return storable("".join(text))

    @property
    def is_binary(self) -> bool:
        """Whether either side is not text."""
        return any(state and b"\0" in state.data for state in (self.before, self.after))

    @cached_property
    def _sections(self) -> list[tuple[bytes, bytes]]:
        before, after = self.before, self.after
        if before and after and stat.S_IFMT(before.mode) != stat.S_IFMT(after.mode):
            # git spells a change between file and link as a deletion and a creation.
            deletion = FileChange(self.old_path, None, before, None)
            return deletion._sections + FileChange(None, self.new_path, None, after)._sections
        if self.is_binary:
            return [(render_binary(self.old_path, self.new_path, before, after), b"")]
        hunks = render_hunks(shown_as(before), shown_as(after))
        return [(render_header(self.old_path, self.new_path, before, after), hunks)]


@dataclass(frozen=True)
class Change:
    """What a reviewer approves and the applier writes. All its files change at once."""

    files: tuple[FileChange, ...]

    def __post_init__(self) -> None:
        object.__setattr__(self, "files", tuple(sorted(self.files, key=lambda file: file.path)))

    @classmethod
    def between(cls, before: States, after: States, moves: Mapping[str, str] | None = None) -> "Change":
        """The change between two states of the same paths. `moves` maps new names to old ones."""
        gone = {path: state for path, state in before.items() if state and not after[path]}
        files = []
        for path, state in sorted(after.items()):
            if not state or state == before[path]:
                continue
            origin = (moves or {}).get(path)
            if before[path]:
                files.append(FileChange(path, path, before[path], state))
            elif origin in gone:
                files.append(FileChange(origin, path, gone.pop(origin), state))
            else:
                files.append(FileChange(None, path, None, state))
        return cls((*files, *(FileChange(path, None, state, None) for path, state in gone.items())))

    @property
    def paths(self) -> list[str]:
        """Every path touched, sorted, with both sides of a rename."""
        return sorted({path for file in self.files for path in (file.old_path, file.new_path) if path})

    @cached_property
    def before(self) -> States:
        """What each touched path holds before the change; None where there is no file."""
        return dict.fromkeys(self.paths) | {f.old_path: f.before for f in self.files if f.old_path}

    @cached_property
    def after(self) -> States:
        """What each touched path holds after the change."""
        return dict.fromkeys(self.paths) | {f.new_path: f.after for f in self.files if f.new_path}

    @cached_property
    def diff(self) -> bytes:
        """The canonical diff, which `git apply` accepts."""
        return b"".join(file.diff for file in self.files)

    @property
    def diff_text(self) -> str:
        """The diff for display, safe to store as text."""
        return "".join(file.diff_text for file in self.files)

    @property
    def stats(self) -> Stats:
        """Lines added and removed in all files."""
        return Stats(sum(f.stats.added for f in self.files), sum(f.stats.removed for f in self.files))

    @property
    def size(self) -> int:
        """The bytes in all its files, before and after."""
        return sum(len(state.data) for file in self.files for state in (file.before, file.after) if state)

    @cached_property
    def digest(self) -> str:
        """SHA-256 over every path, mode and content, before and after. An approval binds to it."""
        digest = hashlib.sha256()
        for part in self._parts():
            digest.update(part)
        return digest.hexdigest()

    def reversed(self) -> "Change":
        """The change that undoes this one."""
        return Change(tuple(FileChange(f.new_path, f.old_path, f.after, f.before) for f in self.files))

    def stale_paths(self, root: Path) -> list[str]:
        """The touched paths that no longer hold what the change was prepared from."""
        return [path for path, state in self.before.items() if read_state(root, path) != state]

    def write_to(self, directory: Path) -> None:
        """Write the result into a scratch copy, with no journal. A repository needs `apply_change`."""
        for path in self.paths:
            if read_state(directory, path):
                remove_file(directory, path)
        for path, state in self.after.items():
            if state and state.mode != SUBMODULE:
                target = directory / path
                if not target.parent.resolve().is_relative_to(directory.resolve()):
                    raise ExecutorArtifactError(f"{path} leads out of {directory}.")
                make_room(target)
                create_file(target, state)

    def to_bytes(self) -> bytes:
        """The stored form: a version line, then the compressed files."""
        return self._stored

    @cached_property
    def _stored(self) -> bytes:
        packer = zlib.compressobj(1)
        return b"".join([_FORMAT, *map(packer.compress, self._parts()), packer.flush()])

    @classmethod
    def from_bytes(cls, data: bytes) -> "Change":
        """Read what `to_bytes` wrote."""
        data = bytes(data)  # database drivers hand over a memoryview
        if not data.startswith(_FORMAT):
            raise ExecutorArtifactError("The stored change is damaged, or from a newer Rice Factor.")
        try:
            stream = io.BytesIO(zlib.decompress(memoryview(data)[len(_FORMAT) :]))
        except zlib.error as error:
            raise ExecutorArtifactError("The stored change is damaged. Submit it again.") from error
        files = []
        for old_path, new_path, *sides in json.loads(stream.readline()):
            before, after = (FileState(stream.read(side[0]), side[1]) if side else None for side in sides)
            files.append(FileChange(old_path, new_path, before, after))
        return cls(tuple(files))

    def _parts(self) -> Iterator[bytes]:
        """A table of names, sizes and modes, then the contents in its order."""
        table = [
            [file.old_path, file.new_path, *(s and [len(s.data), s.mode] for s in (file.before, file.after))]
            for file in self.files
        ]
        yield json.dumps(table, separators=(",", ":")).encode() + b"\n"
        yield from (state.data for file in self.files for state in (file.before, file.after) if state)


@dataclass
class Prepared:
    """A change, with what its reviewer should know.

    `repairs` says how a patch was corrected, and `notes` says anything else. `flags` are identifiers that
    forbid auto-approval. `tree` is the `tree_fingerprint`, if the result depends on untouched files.
    """

    change: Change
    repairs: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    flags: list[str] = field(default_factory=list)
    tree: str | None = None
