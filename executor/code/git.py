"""Finds repositories and runs git in them, with no hooks and no prompts."""

import hashlib
import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple, cast

from executor.code.errors import GitApplyError, NotARepositoryError

_OPTIONS = ("-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor=false")
_SETTINGS = {"GIT_LITERAL_PATHSPECS": "1", "GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0"}
# Any other GIT_ variable may aim git at another repository, as happens inside a hook.
_INHERITED = ("GIT_AUTHOR_", "GIT_COMMITTER_", "GIT_CONFIG", "GIT_EXEC_PATH")
_NEARLY_FULL = 4 * 1024 * 1024


class GitObject(NamedTuple):
    """An object's id and contents."""

    id: str
    data: bytes


def find_root(path: Path) -> Path:
    """The top of the git work tree that holds `path`."""
    path = Path(path).resolve()
    for folder in (path, *path.parents) if path.exists() else ():
        if is_repository(folder):
            return folder
    raise NotARepositoryError(f"{path} is not in a git repository. Run `git init` there, or name another.")


def is_repository(root: Path) -> bool:
    """Whether `root` is the top of a git work tree."""
    return os.path.isfile(f"{root}/.git/HEAD") or os.path.isfile(f"{root}/.git")


def git_dir(root: Path) -> Path:
    """The work tree's own git directory, also for a linked worktree or a submodule."""
    if not is_repository(root):
        raise NotARepositoryError(f"{root} is not the top of a git repository. Was it moved?")
    marker = root / ".git"
    if marker.is_dir():
        return marker
    return (root / os.fsdecode(marker.read_bytes()).removeprefix("gitdir:").strip()).resolve()


def common_dir(root: Path) -> Path:
    """The git directory that holds the objects and branches, which linked worktrees share."""
    own = git_dir(root)
    pointer = own / "commondir"
    return (own / os.fsdecode(pointer.read_bytes()).strip()).resolve() if pointer.exists() else own


def hash_name(root: Path) -> str:
    """The hash function that names the repository's objects."""
    config = (common_dir(root) / "config").read_bytes()
    return "sha256" if re.search(rb"(?im)^[ \t]*objectformat *= *sha256", config) else "sha1"


def blob_id(data: bytes, algorithm: str) -> str:
    """The id that git gives a file's contents."""
    return hashlib.new(algorithm, b"blob %d\0%s" % (len(data), data)).hexdigest()


def git(
    root: Path,
    *args: str,
    input: bytes = b"",
    env: Mapping[str, str] | None = None,
    pass_fds: Sequence[int] = (),
) -> bytes:
    """Run git and return its output. Raises GitApplyError, in git's own words, when it fails."""
    with _start(root, args, env or {}, pass_fds) as process:
        output, complaint = process.communicate(input)
    if process.returncode:
        reason = complaint.decode(errors="replace").strip() or f"exit status {process.returncode}"
        raise GitApplyError(f"git failed in {root}: {reason}{_lack_of_space(root)}")
    return output


def _lack_of_space(root: Path) -> str:
    """Of a ref or an index that it could not write, git does not say why."""
    with suppress(OSError, NotARepositoryError):
        usage = shutil.disk_usage(common_dir(root))
        if usage.total and usage.free < _NEARLY_FULL:
            return " (there is almost no space left on the disk)"
    return ""


def git_paths(root: Path, *args: str) -> list[str]:
    """The NUL-separated fields that a git command prints with `-z`."""
    return os.fsdecode(git(root, *args)).split("\0")[:-1]


class ObjectReader:
    """Reads any number of objects through one git process."""

    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        self._requests = cast(IO[bytes], process.stdin)
        self._replies = cast(IO[bytes], process.stdout)
        self._complaints = cast(IO[bytes], process.stderr)

    def read(self, name: str) -> GitObject | None:
        """The object with this id or revision name, if there is one."""
        try:
            os.write(self._requests.fileno(), os.fsencode(name) + b"\n")
            header = self._replies.readline().split()
        except BrokenPipeError:
            header = []
        if not header:
            raise GitApplyError(f"git failed: {self._complaints.read().decode(errors='replace').strip()}")
        if not header[-1].isdigit():
            return None
        return GitObject(header[0].decode(), self._replies.read(int(header[-1]) + 1)[:-1])


@contextmanager
def object_reader(root: Path) -> Iterator[ObjectReader]:
    """An `ObjectReader` on the repository."""
    with _start(root, ("cat-file", "--batch"), {}, ()) as process:
        yield ObjectReader(process)


def _start(
    root: Path, args: Sequence[str], env: Mapping[str, str], pass_fds: Sequence[int]
) -> "subprocess.Popen[bytes]":
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("GIT_") or name.startswith(_INHERITED)
    }
    try:
        return subprocess.Popen(
            ["git", "-C", root, *_OPTIONS, *args],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={**inherited, **_SETTINGS, **env},
            pass_fds=pass_fds,
        )
    except OSError as error:
        raise GitApplyError(f"Cannot run git: {error.strerror}. Is it installed and on PATH?") from error
