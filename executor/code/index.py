"""Updates git's index as `git commit` does: on a copy, under git's own lock, put in place last."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from executor.code.errors import GitApplyError, RepositoryBusyError
from executor.code.files import EXECUTABLE, REGULAR, SYMLINK
from executor.code.git import blob_id, git, git_dir
from executor.code.journal import Journal
from executor.code.locking import attempts

# The lock is a link to this name: made in one step, and known for ours after a crash.
_OWNER = "held-by-rice-factor"
_PATIENCE = 3.0


def lock_index(root: Path) -> None:
    """Keep other git commands off the index, waiting briefly for one that has it."""
    lock = git_dir(root) / "index.lock"
    for _ in attempts(_PATIENCE):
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


def stage(root: Path, journal: Journal, modes: Mapping[str, int], algorithm: str) -> dict[str, str]:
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
    git(root, "update-index", *arguments, env=env, pass_fds=[journal.file.fileno()])

    contents = {path: state.data for path, state in journal.change.after.items() if state}
    blobs = {path: blob_id(data, algorithm) for path, data in contents.items()}
    if len(blobs) <= 32 and _lists(copy.read_bytes(), blobs):
        return blobs
    listing = git(root, "ls-files", "-z", "--stage", env=env).split(b"\0")[:-1]
    staged = {path: entry.split()[1].decode() for entry, path in (line.split(b"\t", 1) for line in listing)}
    for path, data in contents.items():
        blobs[path] = staged.get(path.encode(), "")
        if not is_stored_form(blobs[path], data, algorithm):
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


def is_stored_form(blob: str, data: bytes, algorithm: str) -> bool:
    """Whether `blob` holds `data`, as it is or with the line endings that git may convert."""
    return blob in (blob_id(data, algorithm), blob_id(data.replace(b"\r\n", b"\n"), algorithm))


def _lists(index: bytes, blobs: Mapping[str, str]) -> bool:
    """Whether each blob is seen next to its name, as a plain index entry has it. Saves asking git."""
    names = {path.encode(): bytes.fromhex(blob) for path, blob in blobs.items()}
    return all(blob + len(name).to_bytes(2) + name + b"\0" in index for name, blob in names.items())
