"""Throw-away copies of a work tree. They share no file with it, so nothing done to them can reach it."""

import fcntl
import os
import shutil
import stat
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from executor.code.errors import GitApplyError
from executor.code.files import parents
from executor.code.git import common_dir, git, git_dir, git_paths, hash_name, is_repository
from executor.code.paths import DIFFS_PATH, LOG_PATH

_SETTLING_SECONDS = 60


def remove_tree(folder: Path) -> None:
    """Remove a folder, even one whose owner has been locked out of parts of it."""
    with suppress(RecursionError):
        shutil.rmtree(folder, ignore_errors=True)
        if not folder.exists():
            return
        folder.chmod(0o700)
        for parent, names, _ in os.walk(folder):
            for path in (Path(parent, name) for name in names):
                with suppress(OSError):
                    if not path.is_symlink():
                        path.chmod(0o700)
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def locked(folder: Path, how: int) -> Iterator[int]:
    """Hold a lock on a folder. The kernel releases it if this process dies."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, how)
        yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """An empty folder that is removed afterwards, or by `sweep` if this process dies."""
    parent.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(dir=parent))
    with locked(folder, fcntl.LOCK_SH):
        try:
            yield folder
        finally:
            remove_tree(folder)


def sweep(parent: Path, older_than: float = _SETTLING_SECONDS) -> None:
    """Remove the folders in `parent` that nobody holds and that have not been touched for that long."""
    for folder in parent.glob("*/"):
        with suppress(OSError), locked(folder, fcntl.LOCK_EX | fcntl.LOCK_NB):
            if time.time() - folder.stat().st_mtime >= older_than:
                remove_tree(folder)


def _copy_file(source: str, target: str, found: os.stat_result) -> None:
    """A third of the system calls that `shutil.copy` makes, which counts over thousands of files."""
    reader = os.open(source, os.O_RDONLY | os.O_NOFOLLOW)
    try:
        writer = os.open(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL, found.st_mode & 0o755 | 0o600)
        try:
            left = found.st_size
            while left > 0 and (data := os.read(reader, 1 << 20)):
                left -= len(data)
                while data:
                    data = data[os.write(writer, data) :]
        finally:
            os.close(writer)
    finally:
        os.close(reader)


def copy_tree(root: Path, target: Path) -> list[str]:
    """Copy the files that git tracks or would offer to add, submodules included. Returns their paths."""
    listed = git_paths(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    target.mkdir(parents=True, exist_ok=True)
    usable = {"": True}
    copied: list[str] = []
    for path in dict.fromkeys(listed):
        folder, source = path.rpartition("/")[0], f"{root}/{path}"
        if folder not in usable:  # Git still lists the files of a folder that a link has replaced.
            usable[folder] = not any(os.path.islink(f"{root}/{above}") for above in parents(path))
        if not usable[folder] or path == LOG_PATH or path.startswith(f"{DIFFS_PATH}/"):
            continue
        try:
            found = os.lstat(source)
        except (FileNotFoundError, NotADirectoryError):
            continue
        if not copied or copied[-1].rpartition("/")[0] != folder:
            os.makedirs(f"{target}/{folder}", exist_ok=True)
        if stat.S_ISREG(found.st_mode):
            _copy_file(source, f"{target}/{path}", found)
        elif stat.S_ISLNK(found.st_mode):
            os.symlink(os.readlink(source), f"{target}/{path}")
        else:
            inner = copy_tree(root / path, target / path) if is_repository(root / path) else []
            copied += [f"{path.rstrip('/')}/{name}" for name in inner]
            continue
        copied.append(path)
    return copied


def imitate_repository(root: Path, target: Path, objects: Path) -> None:
    """Let git work in a copy, reading history from `objects`. It gets no remotes, hooks or credentials."""
    own = target / ".git"
    for folder in ("objects/info", "refs/heads"):
        (own / folder).mkdir(parents=True)
    (own / "objects/info/alternates").write_text(f"{objects}\n")
    if hash_name(root) != "sha1":
        (own / "config").write_text(
            "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n"
        )
    (own / "HEAD").write_text("ref: refs/heads/scratch\n")
    with suppress(GitApplyError):  # There may be no commit yet.
        for line in git(root, "show-ref", "--head", "--tags").splitlines():
            commit, name = os.fsdecode(line).split(" ", 1)
            reference = own / ("refs/heads/scratch" if name == "HEAD" else name)
            reference.parent.mkdir(parents=True, exist_ok=True)
            reference.write_text(f"{commit}\n")
    for source in (
        git_dir(root) / "index",
        *git_dir(root).glob("sharedindex.*"),
        common_dir(root) / "shallow",
    ):
        with suppress(FileNotFoundError):
            shutil.copyfile(source, own / source.name)
