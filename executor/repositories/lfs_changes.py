"""The Git LFS files of a change: storing them as git would, and holding their contents to the rules.

A change holds pointers, as a commit does. So whatever judges a file's contents must look behind them.
"""

import io
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from executor.code import limits
from executor.code.change import Change, FileChange, Prepared, States
from executor.code.errors import ExecutorError
from executor.code.files import FileState
from executor.code.globs import matches
from executor.code.guards import binary_refusal
from executor.code.objects import write_tree
from executor.repositories.lfs import CHUNK_BYTES, LargeFiles
from executor.repositories.pointers import (
    FILE_MODES,
    ChangedPointers,
    Pointer,
    changed_pointers,
    is_attributes_file,
    read_pointer,
    tracked_paths,
)

#: The flag of a change whose diff does not show all that it does, because of Git LFS.
LFS_FLAG = "git_lfs"
_MAX_NOTES = 100


def pointers_of(large: LargeFiles, change: Change, base: str) -> ChangedPointers:
    """Return the LFS files of a change to the commit `base`."""
    return changed_pointers(large.remote.root, change, base, _with_attributes(large, change, base))


def with_pointers(large: LargeFiles, change: Change, base: str) -> Change:
    """Return the change as `git add` would store it: with a pointer for each file that LFS tracks.

    The contents go to the cache. The old side of a file becomes its pointer too, if `base` stores that.
    """
    tracked = tracked_paths(large.remote.root, _with_attributes(large, change, base), change.paths)
    if not tracked:
        return change
    before, after = dict(change.before), dict(change.after)
    with large.remote.read(base) as files:
        for path in tracked:
            if (old := before[path]) and read_pointer(stored := files.read(path)) == Pointer.to(old.data):
                before[path] = stored
    for file in change.files:
        new, old = file.after, before.get(file.old_path or "")
        if file.path not in tracked or not (new and new.data and new.mode in FILE_MODES) or read_pointer(new):
            continue
        if not (old and old.data == new.data):  # A rename or a new mode keeps what git has stored.
            pointer = large.add(Pointer.to(new.data).oid, io.BytesIO(new.data))
            after[file.path] = FileState(pointer.encode(), new.mode)
    gone = {state: path for path, state in before.items() if read_pointer(state) and not after[path]}
    moves = {path: gone[state] for path, state in after.items() if state in gone}
    moves |= {file.new_path: file.old_path for file in change.files if file.old_path and file.new_path}
    return Change.between(before, after, moves)


def review_large_files(large: LargeFiles, change: Change, pointers: ChangedPointers) -> Prepared:
    """Return the change with the flags and notes for its LFS files, or refuse it.

    Each new pointer must have its object, and a binary file must be one that the policy names.
    """
    large.require(pointers.after)
    kinds = {path: _kind(large, pointer) for path, pointer in pointers.after.items()}
    binary = [path for path, kind in kinds.items() if kind == "binary"]
    replaced = {path: pointer for path, pointer in pointers.before.items() if path not in binary}
    with suppress(ExecutorError):  # A pointer whose object is lost can still be removed or replaced.
        large.fetch(replaced.values())
    binary += [path for path, old in replaced.items() if _kind(large, old) == "binary"]
    for path in binary:
        if not matches(path, large.remote.binary_files):
            raise binary_refusal(path, "a binary file in Git LFS")
    notes = [
        f"{path}: the diff shows a Git LFS pointer. It stands for a {kinds[path]} file of {new.size:,} bytes"
        + (f", in place of one of {old.size:,} bytes." if (old := pointers.before.get(path)) else ".")
        for path, new in pointers.after.items()
    ]
    notes += [
        f"{path}: its {old.size:,} bytes in Git LFS are no longer checked out there."
        for path, old in pointers.before.items()
        if path not in pointers.after
    ]
    if len(notes) > _MAX_NOTES:
        notes[_MAX_NOTES:] = [f"{len(notes) - _MAX_NOTES} more files are in Git LFS."]
    if ".lfsconfig" in change.paths:
        notes.append(
            ".lfsconfig: this can change where everyone sends and fetches large files. "
            "Those of this change go to the address that the branch has now."
        )
    flags = [*([LFS_FLAG] if notes else []), *(["binary_file"] if binary else [])]
    return Prepared(change, notes=notes, flags=flags)


def with_contents(large: LargeFiles, change: Change, pointers: ChangedPointers) -> tuple[Change, list[str]]:
    """Return the change with contents in place of its pointers, and the new files that are too large."""
    large.require(pointers.after)
    room = limits.MAX_CHANGE_BYTES

    def contents(side: Mapping[str, Pointer], states: States) -> States:
        nonlocal room
        found = {}
        for path, pointer in sorted(side.items(), key=lambda item: item[1].size):
            if pointer.size <= min(room, limits.MAX_FILE_BYTES) and large.is_cached(pointer):
                data, room = large.path(pointer.oid).read_bytes(), room - pointer.size
                found[path] = replace(states.get(path) or FileState(b""), data=data)
        return found

    after, before = contents(pointers.after, change.after), contents(pointers.before, change.before)
    files = [
        replace(
            file,
            before=before.get(file.old_path or "", file.before),
            after=after.get(file.new_path or "", file.after),
        )
        for file in change.files
    ]
    files += [FileChange(None, path, None, after[path]) for path in after if path not in change.after]
    return Change(tuple(files)), [path for path in pointers.after if path not in after]


def _with_attributes(large: LargeFiles, change: Change, base: str) -> str:
    """Return a tree that has the attributes which `base` has after the change."""
    files = {path: state for path, state in change.after.items() if is_attributes_file(path)}
    return write_tree(large.remote.root, base, files) if files else base


def _kind(large: LargeFiles, pointer: Pointer) -> str:
    """Return "binary" or "text", by the same test as for any other file, or "" if the object is lost."""
    if not large.is_cached(pointer):
        return ""
    with large.path(pointer.oid).open("rb") as file:
        return (
            "binary" if any(b"\0" in chunk for chunk in iter(lambda: file.read(CHUNK_BYTES), b"")) else "text"
        )
