"""A file as git sees it, and reading one from a work tree without following links."""

import errno
import os
import shutil
import stat
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from executor.code import limits
from executor.code.errors import FileWriteError

REGULAR = 0o100644
EXECUTABLE = 0o100755
SYMLINK = 0o120000
SUBMODULE = 0o160000
FOLDER = 0o040000
STOPOVER = ".rice-factor-incoming"


@dataclass(frozen=True)
class FileState:
    """A file's bytes and its git mode. The bytes of a link are its target, and of a submodule its commit."""

    data: bytes
    mode: int = REGULAR


def git_mode(mode: int) -> int:
    """The git mode for file system permissions."""
    if stat.S_ISLNK(mode):
        return SYMLINK
    return EXECUTABLE if mode & stat.S_IXUSR else REGULAR


def parents(path: str) -> list[str]:
    """The folders above a repository path, outermost first."""
    return [path[:index] for index, character in enumerate(path) if character == "/"]


def read_state(root: Path, path: str) -> FileState | None:
    """The file at `path`; None for nothing, a folder, or anything behind a linked folder."""
    full = f"{root}/{path}"
    try:
        found = os.lstat(full)
        if any(os.path.islink(f"{root}/{folder}") for folder in parents(path)):
            return None
        if stat.S_ISLNK(found.st_mode):
            return FileState(os.fsencode(os.readlink(full)), SYMLINK)
        if not stat.S_ISREG(found.st_mode):
            return None
        limits.enforce(found.st_size, limits.MAX_FILE_BYTES, f"bytes in {path}")
        with open(full, "rb") as file:
            return FileState(file.read(), git_mode(found.st_mode))
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ENAMETOOLONG):
            return None
        raise FileWriteError(f"Cannot read {path}: {error.strerror}.") from error


def create_file(path: Path, state: FileState, *, sync: bool = False) -> None:
    """Write `state` to a path where nothing is yet."""
    if state.mode == SYMLINK:
        os.symlink(state.data, path)
        return
    permissions = 0o777 if state.mode == EXECUTABLE else 0o666
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, permissions), "wb") as file:
        file.write(state.data)
        if sync:
            file.flush()
            os.fsync(file.fileno())


def remove_file(root: Path, path: str) -> None:
    """Remove a file, and the folders that this leaves empty."""
    (root / path).unlink(missing_ok=True)
    for folder in reversed(parents(path)):
        try:
            (root / folder).rmdir()
        except OSError:
            return


def make_room(target: Path) -> None:
    """Create the folders above `target`, and clear away empty folders in its place."""
    target.parent.mkdir(parents=True, exist_ok=True)
    if not target.is_symlink():
        for folder, _, _ in os.walk(target, topdown=False):
            os.rmdir(folder)


def move_file(source: Path, target: Path) -> None:
    """Put `source` in the place of `target` in one step, even from another file system."""
    try:
        source.replace(target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        stopover = target.with_name(STOPOVER)
        stopover.unlink(missing_ok=True)
        shutil.copy2(source, stopover, follow_symlinks=False)
        if not stopover.is_symlink():
            sync_path(stopover)
        stopover.replace(target)


def replace_file(path: Path, data: bytes) -> None:
    """Durably write one of our own files, so that a reader finds the old or the new one whole."""
    temporary = path.with_name(f"{path.name}.tmp")
    temporary.unlink(missing_ok=True)
    try:
        create_file(temporary, FileState(data), sync=True)
        share(temporary)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
    sync_path(path.parent)


def share(path: Path) -> None:
    """Make one of our files as accessible as its shared (setgid) folder, whatever the umask."""
    with suppress(PermissionError):  # Another user created the file, and has already shared it.
        allowed = path.parent.stat().st_mode
        if allowed & stat.S_ISGID:
            path.chmod(stat.S_IMODE(path.stat().st_mode) | allowed & (0o2077 if path.is_dir() else 0o066))


def sync_path(path: Path) -> None:
    """Make a file's contents, or the names in a folder, durable."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
