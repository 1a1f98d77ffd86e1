"""Reads and writes sets of text files, which are held by their paths in the repository."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from executor.repositories.scratch import remove_tree
from recipes.errors import InterruptedBuildError

Files = dict[str, str]

# What running Python and its tools leaves behind. It is never part of a result.
CACHES = frozenset(
    {"__pycache__", ".pytest_cache", ".ruff_cache", ".mypy_cache", ".hypothesis", ".coverage", ".DS_Store"}
)


def is_under(path: str, *folders: str) -> bool:
    """Whether a relative path is one of the folders, or inside one."""
    return any(path == folder or path.startswith(f"{folder}/") for folder in folders)


def under(files: Mapping[str, str], *folders: str) -> Files:
    """Return the files that are inside one of the folders."""
    return {path: text for path, text in files.items() if is_under(path, *folders)}


def walk(root: Path, folder: str = "") -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Yield each file with its path from `root`. Links are listed and never followed."""
    with os.scandir(root / folder) as entries:
        for entry in list(entries):
            path = f"{folder}/{entry.name}" if folder else entry.name
            if entry.is_dir(follow_symlinks=False) and entry.name not in CACHES:
                yield from walk(root, path)
            else:
                yield path, entry


def read_text(path: Path) -> str:
    """Return a file's text, which `write_files` turns back into the same bytes."""
    return path.read_bytes().decode(errors="surrogateescape")


def read_folders(root: Path, paths: Iterable[str]) -> Files:
    """Return the regular files at or inside these paths. A path that does not exist is left out."""
    files: Files = {}
    for each in paths:
        if (root / each).is_dir():
            found = (path for path, entry in walk(root, each) if _is_content(entry))
            files |= {path: read_text(root / path) for path in sorted(found)}
        elif (root / each).is_file():
            files[each] = read_text(root / each)
    return files


def _is_content(entry: os.DirEntry[str]) -> bool:
    return entry.name not in CACHES and entry.is_file(follow_symlinks=False)


def write_files(root: Path, files: Mapping[str, str]) -> None:
    """Write the files, making folders as needed."""
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(text.encode(errors="surrogateescape"))


def remove(path: Path) -> None:
    """Remove a file, link or folder, even one that generated code made unreadable."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
    else:
        remove_tree(path)


def is_real_path(root: Path, path: str) -> bool:
    """Return whether `path` can be reached from `root` without following a symbolic link."""
    return (root / path).resolve() == root.resolve() / path


def require_real_folders(root: Path, *paths: str) -> None:
    """Stop the build if one of the paths leads through a link, where our own writes could leave `root`."""
    for path in paths:
        if not is_real_path(root, path):
            raise InterruptedBuildError(
                f"{path} is, or is inside, a symbolic link; builds need a real folder."
            )
