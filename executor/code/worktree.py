"""Questions about a whole work tree: its files, its fingerprint, and how it differs from a commit."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

from executor.code import limits
from executor.code.change import Change
from executor.code.errors import GitApplyError, ProtectedPathError
from executor.code.files import REGULAR, SUBMODULE, SYMLINK, FileState, git_mode, read_state
from executor.code.git import (
    blob_id,
    find_root,
    git,
    git_paths,
    git_text,
    index_entries,
    is_repository,
    object_reader,
)
from executor.code.paths import protection


def list_files(root: Path) -> list[str]:
    """The files that git tracks or would offer to add, without protected ones. In a plain folder, all."""
    if is_repository(root):
        found = git_paths(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    else:
        found = [path.relative_to(root).as_posix() for path in root.rglob("*")]
    return sorted({path for path in found if _is_file(f"{root}/{path}") and not protection(path)})


def tree_fingerprint(root: Path) -> str:
    """A hash of the names, modes and contents of `list_files`. Only changed files are read."""
    entries: dict[str, str] = {}
    algorithm = "sha1"
    if is_repository(root):
        changed = git_paths(root, "ls-files", "-z", "--modified", "--others", "--exclude-standard")
        for path, entry in index_entries(root).items():
            entries[path] = f"{entry.mode:o} {entry.id}"
            algorithm = "sha256" if len(entry.id) == 64 else "sha1"
            if entry.skipped or entry.assumed:  # Git does not check these for changes, so we must.
                changed.append(path)
    else:
        changed = list_files(root)
    entries |= {path: _entry(f"{root}/{path}", algorithm) for path in changed}
    listing = (
        f"{path}\0{entry}\0" for path, entry in sorted(entries.items()) if entry and not protection(path)
    )
    return hashlib.sha256(os.fsencode("".join(listing))).hexdigest()


def change_from_worktree(path: Path, base: str | None = None) -> Change:
    """All that differs between a checkout and `base` (by default HEAD), new files included."""
    root = find_root(path)
    committed = _differing(root, base)
    untracked = git_paths(root, "ls-files", "-z", "--others", "--exclude-standard")
    before: dict[str, FileState | None] = {}
    after: dict[str, FileState | None] = {}
    size, filtered = 0, _filtered(root, committed)
    keeps_modes = git_text(root, "config", "--type=bool", "--default=true", "core.fileMode") == "true"
    with object_reader(root) as objects:
        for name in {*committed, *(name for name in untracked if not protection(name))}:
            mode, new_mode, blob = committed.get(name, (0, REGULAR, ""))
            found = objects.read(blob) if mode else None
            old, new = FileState(found.data, mode) if found else None, read_state(root, name)
            if new and new.mode != SYMLINK and not keeps_modes:
                new = FileState(new.data, new_mode or REGULAR)
            if old and (name in filtered or (new and b"\r\n" in new.data and b"\r\n" not in old.data)):
                old = FileState(git(root, "cat-file", "--filters", f"--path={name}", blob), mode)
            if old != new:
                before[name], after[name] = old, new
                size += sum(len(state.data) for state in (old, new) if state)
                limits.enforce(size, limits.MAX_CHANGE_BYTES, "bytes in the files of one change")
    gone = {state: name for name, state in sorted(before.items()) if state and state.data and not after[name]}
    return Change.between(
        before, after, {name: gone[state] for name, state in after.items() if state in gone}
    )


def _filtered(root: Path, paths: Iterable[str]) -> set[str]:
    """The paths that git stores in another form, as it does for LFS."""
    output = git(
        root, "check-attr", "-z", "--stdin", "filter", input=b"".join(os.fsencode(p) + b"\0" for p in paths)
    )
    fields = os.fsdecode(output).split("\0")
    return {
        path
        for path, value in zip(fields[::3], fields[2::3], strict=False)
        if value not in ("unspecified", "unset")
    }


def _differing(root: Path, base: str | None) -> dict[str, tuple[int, int, str]]:
    """The old mode, new mode and old blob of each tracked path that may differ from `base`; 0 for no file."""
    try:
        tree = git(root, "rev-parse", "--verify", "--end-of-options", f"{base or 'HEAD'}^{{tree}}")
    except GitApplyError as error:
        if base:
            raise GitApplyError(f"{root} has no commit called {base}.") from error
        tree = git(root, "hash-object", "-t", "tree", "--stdin")
    fields = git_paths(root, "diff-index", "-z", "--ignore-submodules=none", tree.decode().strip(), "--")
    differing = {}
    for entry, name in zip(fields[::2], fields[1::2], strict=True):
        old_mode, new_mode, blob, *_ = entry.removeprefix(":").split()
        if SUBMODULE in (int(old_mode, 8), int(new_mode, 8)):
            raise ProtectedPathError(f"The submodule {name} has changed, and a proposal cannot carry that.")
        differing[name] = (int(old_mode, 8), int(new_mode, 8), blob)
    return differing


def _is_file(path: str) -> bool:
    return os.path.isfile(path) or os.path.islink(path)


def _entry(path: str, algorithm: str) -> str:
    """A file's mode and blob id, as git's index would list them. Empty if there is no file."""
    if os.path.islink(path):
        return f"{SYMLINK:o} {blob_id(os.fsencode(os.readlink(path)), algorithm)}"
    if not os.path.isfile(path):
        return ""
    found = os.stat(path)
    if found.st_size > limits.MAX_FILE_BYTES or not os.access(path, os.R_OK):
        return f"{found.st_size} {found.st_mtime_ns}"
    return f"{git_mode(found.st_mode):o} {blob_id(Path(path).read_bytes(), algorithm)}"
