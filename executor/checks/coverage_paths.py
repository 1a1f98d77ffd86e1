"""Finding the repository's file for each name in a coverage report.

A name that fits no file, or several, is left out. The file is then listed as not measured, which is better
than showing another file's lines on it.
"""

import os
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path, PurePath

from executor.code.files import parents, read_state
from executor.text import decode_document

#: The ways in which a report may mean one file. Cobertura gives one for each of its source folders.
Names = tuple[str, ...]
_DEPENDENCIES = {".git", "node_modules", "site-packages", "dist-packages"}
_INSTALLED = re.compile(
    r"^/(usr/(local/)?(lib|include|share)|rustc)/|/(node_modules|(site|dist)-packages|\.cargo)/"
)
_GO_MODULE = re.compile(r"""^\s*module\s+\(?\s*["`]?([^\s"`]+)""", re.MULTILINE)


class Files:
    """The files of the copy in `folder`. `roots` are the paths at which the command saw that folder."""

    def __init__(self, folder: Path, roots: Sequence[PurePath]) -> None:
        self._folder = folder
        self._roots = sorted({f"{root}/" for root in (folder, *roots)}, key=len, reverse=True)
        self._paths: set[str] = set()
        self._by_name: dict[str, list[str]] = defaultdict(list)
        for place, folders, names in os.walk(folder):
            folders[:] = [name for name in folders if name not in _DEPENDENCIES]
            for name in names:
                self._paths.add(path := os.path.relpath(f"{place}/{name}", folder))
                self._by_name[name].append(path)

    def by_path(self, wanted: Collection[Names], report: str) -> dict[Names, str]:
        """For absolute paths, and paths from the folder that the tool ran in.

        The report does not say which folder that was. It is taken to be the one that holds most of the files.
        """
        near = ["", *parents(report)]
        relative = {name for names in wanted for name in names if not name.startswith("/")}
        bases = Counter(base for name in relative for base in self._bases(name, near))
        rank = {base: (count, near.index(base) if base in near else -1) for base, count in bases.items()}
        base = _only_best(rank)
        found = {}
        for names in wanted:
            paths = {self._inside(name, base) for name in names} & self._paths
            if len(paths) == 1:
                found[names] = paths.pop()
        return found if found or bases else self._copied_elsewhere(wanted, near)

    def by_go_module(self, wanted: Collection[Names], report: str) -> dict[Names, str]:
        """For Go's import paths, which begin with the module's name in place of its folder."""
        if not self._go_modules:
            return self.by_path(wanted, report)
        found = {}
        for names in wanted:
            name = names[0].removeprefix("_")  # Go marks a file outside any module in this way.
            owners = [module for module in parents(name) if module in self._go_modules]
            paths = [self._inside(name, None)]
            if owners:
                rest = name.removeprefix(f"{owners[-1]}/")
                paths = [posixpath.join(folder, rest) for folder in self._go_modules[owners[-1]]]
            if path := _only_best({path: (_shared(path, report),) for path in paths if path in self._paths}):
                found[names] = path
        return found

    def by_java_package(self, wanted: Collection[Names], report: str) -> dict[Names, str]:
        """For JaCoCo's `package/File.java`, in any source folder. The second name is its module."""
        found = {}
        for names in wanted:
            name, module = names
            paths = self._ending_with(name)
            if not paths and name.endswith(".kt"):  # A Kotlin file need not be in its package's folder.
                paths = self._by_name.get(posixpath.basename(name), [])
            rank = {
                path: (
                    module in path.removesuffix(name).split("/"),
                    _shared(path.removesuffix(name), report),
                    bool(re.search(r"(^|/)src/main/[^/]+/$", path.removesuffix(name))),
                    -path.count("/"),
                )
                for path in paths
            }
            if path := _only_best(rank):
                found[names] = path
        return found

    @cached_property
    def _go_modules(self) -> dict[str, list[str]]:
        """The folders of each module, by its name."""
        modules = defaultdict(list)
        for path in self._by_name.get("go.mod", ()):
            state = read_state(self._folder, path)
            if state and (declared := _GO_MODULE.search(re.sub("//.*", "", decode_document(state.data)))):
                modules[declared[1]].append(posixpath.dirname(path))
        return modules

    def _inside(self, name: str, base: str | None) -> str:
        """The path in the copy, or "" if the name leads elsewhere."""
        if not name.startswith("/"):
            return "" if base is None else posixpath.normpath(posixpath.join(base, name))
        name = posixpath.normpath(name)
        return next((name.removeprefix(root) for root in self._roots if name.startswith(root)), "")

    def _ending_with(self, name: str) -> list[str]:
        same_name = self._by_name.get(posixpath.basename(name), ())
        return [path for path in same_name if f"/{path}".endswith(f"/{name}")]

    def _bases(self, name: str, near: list[str]) -> set[str]:
        """The folders from which `name` leads to a file."""
        name = posixpath.normpath(name)
        bases = {path.removesuffix(name).rstrip("/") for path in self._ending_with(name)}
        return bases | {base for base in near if self._inside(name, base) in self._paths}

    def _copied_elsewhere(self, wanted: Collection[Names], near: list[str]) -> dict[Names, str]:
        """For a report with no file in the copy, as when the command builds in a temporary folder.

        One leading folder is replaced in all its names: the one that makes most of them fit, or the shortest.
        """
        fits: dict[tuple[str, str], dict[Names, str]] = defaultdict(dict)
        for names in wanted:
            for name in names:
                if not (_INSTALLED.search(f"/{name.lstrip('/')}") or self._inside(name, None)):
                    for start, rest in _splits(name):
                        for base in near:
                            if (path := posixpath.join(base, rest)) in self._paths:
                                fits[start, base][names] = path
        best = max(fits, key=lambda key: (len(fits[key]), -len(key[0]), len(key[1])), default=None)
        return fits[best] if best else {}


def _splits(name: str) -> Iterator[tuple[str, str]]:
    return ((start, name[len(start) + 1 :]) for start in parents(name))


def _shared(path: str, report: str) -> int:
    """How many leading folders the two paths have in common."""
    return len(set(parents(path)) & set(parents(report)))


def _only_best(rank: Mapping[str, tuple[int, ...]]) -> str | None:
    """The key with the highest rank, unless another has that rank too."""
    highest = max(rank.values(), default=None)
    best = [key for key, value in rank.items() if value == highest]
    return best[0] if len(best) == 1 else None
