"""Moves a work tree's files from one side of a change to the other, and back."""

import os
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from executor.code.change import Change
from executor.code.errors import FileWriteError
from executor.code.files import (
    EXECUTABLE,
    STOPOVER,
    SYMLINK,
    FileState,
    create_file,
    git_mode,
    make_room,
    move_file,
    parents,
    read_state,
    remove_file,
    sync_path,
)
from executor.code.guards import check_current
from executor.code.journal import Journal
from executor.text import name_some


def write_files(root: Path, journal: Journal) -> None:
    """Write the change and compare the result with it.

    All that needs disk space is done in the scratch folder first. Links there keep the old files, so that
    `restore_files` works on a full disk too.
    """
    change, scratch = journal.change, journal.scratch
    origins = {file.new_path: file.old_path for file in change.files}
    staged = {
        path: scratch / f"new-{number}" for number, path in enumerate(change.paths) if change.after[path]
    }
    for number, path in enumerate(change.paths):
        if state := change.after[path]:
            create_file(staged[path], state)
            if (origin := origins[path]) and state.mode != SYMLINK:
                _copy_access(root / origin, staged[path], state)
        if change.before[path]:
            with suppress(OSError):
                os.link(root / path, scratch / f"old-{number}", follow_symlinks=False)
    _sync([file for file in staged.values() if not file.is_symlink()])
    check_current(root, change)
    journal.writing = True
    for path, state in change.after.items():
        if not state:
            remove_file(root, path)
    for path, file in staged.items():
        make_room(root / path)
        move_file(file, root / path)
    _sync_folders(root, change)
    if differing := change.reversed().stale_paths(root):
        raise FileWriteError(
            f"After writing, {name_some(differing)} did not match what was approved. "
            "Another program may be writing there, or the file system may not keep file modes."
        )


def restore_files(root: Path, journal: Journal) -> list[str]:
    """Put back what `write_files` replaced. Returns the paths left alone, which match neither side."""
    change, scratch = journal.change, journal.scratch
    for path in change.paths:
        with suppress(OSError):
            (root / path).with_name(STOPOVER).unlink()
    for path, state in change.after.items():
        if state and not change.before[path] and _can_discard(root, path, state):
            remove_file(root, path)
    for number, path in enumerate(change.paths):
        state = change.before[path]
        if state and read_state(root, path) == change.after[path] and not _is_blocked(root, path):
            if read_state(scratch, f"old-{number}") != state:
                scratch.mkdir(exist_ok=True)
                (scratch / f"old-{number}").unlink(missing_ok=True)
                create_file(scratch / f"old-{number}", state, sync=True)
            make_room(root / path)
            move_file(scratch / f"old-{number}", root / path)
    _sync_folders(root, change)
    return change.stale_paths(root)


def _can_discard(root: Path, path: str, state: FileState) -> bool:
    """Whether a created file may be removed: it still holds what we wrote, or only its folders were made."""
    return read_state(root, path) == state or not (os.path.lexists(root / path) or _is_blocked(root, path))


def _is_blocked(root: Path, path: str) -> bool:
    """Whether a file or link stands where `path` needs a folder, or a full folder where it goes."""
    place = root / path
    if any((root / folder).is_symlink() or (root / folder).is_file() for folder in parents(path)):
        return True
    return not place.is_symlink() and any(files for _, _, files in os.walk(place))


def _copy_access(source: Path, target: Path, state: FileState) -> None:
    """Keep the owner and permissions of a replaced file, which git's modes leave out."""
    old = source.lstat()
    if stat.S_ISLNK(old.st_mode):
        return
    permissions = old.st_mode & 0o777
    if git_mode(permissions) != state.mode:
        readers = (permissions & 0o444) >> 2 | 0o100
        permissions = permissions | readers if state.mode == EXECUTABLE else permissions & ~0o111
    with suppress(OSError):
        os.chown(target, old.st_uid, old.st_gid)
    target.chmod(permissions)


def _sync_folders(root: Path, change: Change) -> None:
    """Sync the folders whose names changed: a file's own, and those above one that came or went."""
    names = {path.rpartition("/")[0] for path in change.paths}
    for path in change.paths:
        if not (change.before[path] and change.after[path]):
            names.update(("", *parents(path)))
    _sync([root / name for name in names if (root / name).is_dir()])


def _sync(paths: list[Path]) -> None:
    """Sync the paths. Many are synced in parallel, so that they share one flush of the disk."""
    if len(paths) < 4:
        for path in paths:
            sync_path(path)
        return
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(sync_path, paths))
