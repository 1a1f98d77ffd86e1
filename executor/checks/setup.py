"""Keep what a repository's set-up command leaves behind, so that it runs once and not for every check."""

import fcntl
import hashlib
import json
import os
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from executor.code.errors import ExecutorError
from executor.code.files import parents, read_state
from executor.code.globs import matches
from executor.repositories.scratch import locked, remove_tree

FORMAT_VERSION = 2
DEFAULT_INPUTS = (
    "*.lock", "*-lock.json", "*-lock.yaml", "package.json", "pyproject.toml", "setup.py", "setup.cfg",
    "Pipfile", "requirements*.txt", "requirements/**", "go.mod", "go.sum", "Cargo.toml", "Gemfile", "pom.xml",
    "*.gradle", "composer.json", "Makefile", ".python-version", ".nvmrc",
)  # fmt: skip


class SetupFailedError(ExecutorError):
    """The set-up command did not succeed."""

    code = "SETUP_FAILED"


@dataclass(frozen=True)
class Setup:
    """A shell command that installs dependencies, and globs for the files that decide what it installs."""

    command: str
    inputs: Sequence[str] = ()

    def inputs_among(self, paths: Sequence[str]) -> list[str]:
        """The paths that match the globs, or that the command itself names."""
        named = {word.removeprefix("./") for word in re.split(r"""[\s;&|<>()="']+""", self.command)}
        return sorted(path for path in paths if path in named or matches(path, self.inputs or DEFAULT_INPUTS))

    def key(self, inputs: Mapping[str, str], context: str) -> str:
        """What the result is cached under. `inputs` has the hash of each file that decides it."""
        described = json.dumps([FORMAT_VERSION, self.command, context, inputs], sort_keys=True)
        return hashlib.sha256(described.encode()).hexdigest()[:32]


def hashes(tree: Path, paths: Iterable[str]) -> dict[str, str]:
    """The hash of each of these files that exists."""
    states = ((path, read_state(tree, path)) for path in paths)
    return {path: hashlib.sha256(state.data).hexdigest() for path, state in states if state}


@dataclass(frozen=True)
class Installed:
    """A cached result: the paths that the command added to `tree`, and the home folder it filled."""

    tree: Path
    home: Path
    outputs: list[str]
    #: The hash of each source file that may have gone into something that the command built.
    sources: dict[str, str]


#: Runs the command in a tree with a home folder, and returns the `sources` of its result.
Install = Callable[[Path, Path], dict[str, str]]


def _keep_outputs(tree: Path, sources: set[str], folder: str = "") -> Iterator[str]:
    """Delete the sources, so that nothing can import a stale copy, and yield the outermost other paths."""
    for entry in list(os.scandir(tree / folder)):
        path, is_folder = folder + entry.name, entry.is_dir(follow_symlinks=False)
        if path not in sources and entry.name not in (".git", "__pycache__"):
            if is_folder or entry.is_symlink() or entry.is_file():
                yield path
        elif not is_folder:
            os.unlink(entry)
        elif path in sources:
            yield from _keep_outputs(tree, sources, f"{path}/")
        else:
            remove_tree(tree / path)


def _fill(entry: Path, paths: Sequence[str], install: Install) -> None:
    for name in ("tree", "home"):
        remove_tree(entry / name)
    (entry / "home").mkdir()
    built_from = install(entry / "tree", entry / "home")
    sources = {*paths, *(folder for path in paths for folder in parents(path))}
    outputs = sorted(_keep_outputs(entry / "tree", sources))
    (entry / "outputs.tmp").write_text(json.dumps({"outputs": outputs, "sources": built_from}))
    (entry / "outputs.tmp").replace(entry / "outputs.json")


@contextmanager
def cached(entry: Path, paths: Sequence[str], install: Install) -> Iterator[Installed]:
    """Hold the cache entry, first calling `install(tree, home)` if it is empty. Failures are not cached."""
    listing = entry / "outputs.json"
    while True:
        entry.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            held = stack.enter_context(locked(entry, fcntl.LOCK_SH))
            if listing.exists():
                os.utime(entry)
                yield Installed(entry / "tree", entry / "home", **json.loads(listing.read_text()))
                return
            # Poll instead of blocking, since whoever fills the entry then holds a shared lock for a whole
            # check.
            with suppress(BlockingIOError):
                fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if entry.exists() and not listing.exists():
                    _fill(entry, paths, install)
                continue
        time.sleep(0.05)
