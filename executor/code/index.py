"""Updates git's index as `git commit` does: edit a copy under git's lock, then move it into place."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from executor.code.attributes import as_added, attribute_files
from executor.code.errors import GitApplyError, RepositoryBusyError
from executor.code.files import EXECUTABLE, REGULAR, SYMLINK
from executor.code.git import DURABLY, blob_id, git, git_dir, index_entries
from executor.code.journal import Journal
from executor.code.locking import attempts
from executor.code.sources import Folder

# Our lock is a symbolic link to this name, so it is created atomically and recognised after a crash.
_OWNER = "held-by-rice-factor"
_LOCK_TIMEOUT_SECONDS = 3.0


def lock_index(root: Path) -> None:
    """Keep other git commands off the index, waiting briefly for one that has it."""
    lock = git_dir(root) / "index.lock"
    for _ in attempts(_LOCK_TIMEOUT_SECONDS):
        try:
            return lock.symlink_to(_OWNER)
        except FileExistsError:
            continue
    raise RepositoryBusyError(f"Another git command is running. If none is, remove {lock}.")


def holds_index(root: Path) -> bool:
    """Whether git's index lock is ours."""
    lock = git_dir(root) / "index.lock"
    return lock.is_symlink() and os.readlink(lock) == _OWNER


def unlock_index(root: Path) -> None:
    """Release the index lock, if it is ours."""
    if holds_index(root):
        (git_dir(root) / "index.lock").unlink()


def stage(root: Path, journal: Journal, modes: Mapping[str, int]) -> dict[str, str]:
    """Stage the written files in the copy, and return the ids of their blobs, checked against the change."""
    index, copy = git_dir(root) / "index", journal.scratch / "index"
    if index.exists():
        try:
            copy.hardlink_to(index)  # git replaces an index, and never writes into one
        except OSError:
            shutil.copy2(index, copy)
    arguments = ["--force-remove", *(f"./{path}" for path in journal.change.paths if path not in modes)]
    arguments += ["--no-force-remove", "--add"]
    for mode, option in ((SYMLINK, "--add"), (REGULAR, "--chmod=-x"), (EXECUTABLE, "--chmod=+x")):
        arguments += [option, *(f"./{path}" for path in modes if modes[path] == mode)]
    env = {"GIT_INDEX_FILE": str(copy.absolute())}
    git(root, *DURABLY, "update-index", *arguments, env=env, pass_fds=[journal.file.fileno()])

    contents = {path: state.data for path, state in journal.change.after.items() if state}
    blobs = {path: entry.id for path, entry in index_entries(root, contents, env).items()} if contents else {}
    for path, data in contents.items():
        if not is_stored_form(root, path, blobs.get(path, ""), data):
            raise GitApplyError(
                f"git would not commit {path} as it was reviewed: a filter in .gitattributes or a sparse "
                "checkout is in the way. Apply without a commit."
            )
    return blobs


def publish(root: Path, journal: Journal) -> None:
    """Bring the index in line with the new commit, and release it. Safe to repeat."""
    copy = journal.scratch / "index"
    if copy.exists() and holds_index(root):
        copy.replace(git_dir(root) / "index")
    elif copy.exists():  # someone removed our lock after a crash, and may have staged more since
        git(root, "reset", "--quiet", "--", *journal.change.paths)
        copy.unlink()
    unlock_index(root)


def is_stored_form(root: Path, path: str, blob: str, data: bytes) -> bool:
    """Return whether the blob holds `data`: as it is, with LF for CRLF, or as attributes convert it.

    What a filter makes of it does not count, since that could be anything.
    """
    if blob in (blob_like(blob, data), blob_like(blob, data.replace(b"\r\n", b"\n"))):
        return True
    added = as_added({path: data}, attribute_files(Folder(root), [path]), {}, blob)
    return path in added and blob == blob_like(blob, added[path])


def blob_like(other: str, data: bytes) -> str:
    """The id of `data`, by the hash function that made the id `other`."""
    return blob_id(data, "sha256" if len(other) == 64 else "sha1")
