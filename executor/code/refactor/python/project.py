"""The Python files of a repository, and which of them a dotted name means.

A module's *location* is its path without the extension, or its folder if it is a package. Unlike a
dotted name it does not depend on which folders are on `sys.path`.
"""

import posixpath
import re
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, cached_property

from tree_sitter import Node

from executor.code import languages
from executor.code.refactor.draft import Draft, line_number

SUFFIXES = languages.SUFFIXES["python"]
SETTINGS = ("pyproject.toml", "setup.cfg", "setup.py", "pytest.ini", "tox.ini", "conftest.py")


def location_of(path: str) -> str:
    """`pkg/mod` for `pkg/mod.py`, `pkg/mod.pyi` and `pkg/mod/__init__.py`."""
    stem = posixpath.splitext(path)[0]
    return posixpath.dirname(stem) if posixpath.basename(stem) == "__init__" else stem


def folders_above(location: str) -> Iterator[str]:
    """The folders that hold `location`, nearest first, ending with the repository's own (empty)."""
    while location:
        location = posixpath.dirname(location)
        yield location


def is_within(location: str, folder: str) -> bool:
    """Whether `location` is `folder` or lies under it."""
    return not folder or location == folder or location.startswith(folder + "/")


def parts_below(location: str, folder: str) -> list[str]:
    """The names that lead from `folder` down to `location`."""
    return [part for part in location[len(folder) :].split("/") if part]


class Module:
    """One source file, parsed when first needed."""

    def __init__(self, project: "Project", path: str) -> None:
        self.project = project
        self.path = path
        self.location = location_of(path)
        self.folder = posixpath.dirname(path)
        self.text = project.draft.text(path)

    @cached_property
    def root(self) -> Node:
        """The syntax tree."""
        return self.project.draft.parsed(self.path, self.text)

    def where(self, offset: int) -> str:
        """`path:line` of a byte offset."""
        return f"{self.path}:{line_number(self.text, offset)}"


class Project:
    """A snapshot of the draft's Python files. Make a new one after changing them."""

    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self.modules = {path: Module(self, path) for path in draft.paths(SUFFIXES)}
        self.mentioning = cache(self._mentioning)
        self._files: dict[str, list[Module]] = defaultdict(list)
        for module in self.modules.values():
            self._files[module.location].append(module)
        self.locations = set(self._files) | {up for path in self.modules for up in folders_above(path)}
        self._by_last_name: dict[str, list[str]] = defaultdict(list)
        for location in sorted(self.locations, key=lambda location: (location.count("/"), location)):
            self._by_last_name[posixpath.basename(location)].append(location)

    def files_at(self, location: str) -> list[Module]:
        """The module at a location, then its stub. A namespace package has neither."""
        return self._files.get(location, [])

    def is_package(self, folder: str) -> bool:
        """Whether the folder has an `__init__` file."""
        return any(module.folder == folder for module in self.files_at(folder))

    def _mentioning(self, word: str) -> list[Module]:
        """The modules whose source contains `word`."""
        needle = word.encode()
        return [module for module in self.modules.values() if needle in module.text]

    def resolve(self, importer: Module, parts: Sequence[str], level: int = 0) -> str | None:
        """The location that an import in `importer` names, if it is in the repository."""
        root = self.relative_root(importer, level) if level else self.root_for(importer, parts)
        if root is None:
            return None
        location = posixpath.join(root, *parts)
        return location if location in self.locations else None

    def relative_root(self, importer: Module, level: int) -> str | None:
        """The folder that `level` leading dots mean."""
        folders = list(folders_above(importer.path))
        return folders[level - 1] if level <= len(folders) else None

    def root_for(self, importer: Module, parts: Sequence[str]) -> str | None:
        """The folder on `sys.path` in which an absolute import is found."""
        tail = "/".join(parts)
        found = [
            location[: -len(tail)].rstrip("/")
            for location in self._by_last_name.get(parts[-1] if parts else "/", [])
            if location == tail or location.endswith("/" + tail)
        ]
        roots = [root for root in found if self._may_be_on_path(root, importer, parts)]
        return max(roots, key=lambda root: self._rank(root, importer, tail), default=None)

    def _rank(self, root: str, importer: Module, tail: str) -> tuple[bool, int, bool]:
        shared = posixpath.commonpath([root, importer.folder])
        is_file = bool(self.files_at(posixpath.join(root, tail)))
        return is_file, len(shared), shared == root

    def _may_be_on_path(self, root: str, importer: Module, parts: Sequence[str]) -> bool:
        top = posixpath.join(root, parts[0])
        if parts[0] in sys.stdlib_module_names:
            return is_conventional_root(root) and bool(self.files_at(top))
        if is_conventional_root(root):
            return True
        if self.is_package(root):
            return False
        if is_within(importer.folder, root) or self.is_package(top) or len(parts) > 1:
            return True
        named = re.compile(rb"""["'/=\s]%s/?["'\s]""" % re.escape(posixpath.basename(root).encode()))
        return bool(named.search(self._path_settings) or named.search(_path_lines(importer.text)))

    @cached_property
    def _path_settings(self) -> bytes:
        paths = self.draft.paths(SETTINGS)
        return b"\n".join(_path_lines(self.draft.text(path)) for path in paths)

    def import_root(self, location: str) -> str:
        """The folder from which the repository's code would name `location`."""
        top = None
        for folder in [location, *folders_above(location)]:
            if is_conventional_root(folder) and not self._is_imported(folder):
                break
            if self.is_package(folder):
                top = folder
        else:
            return ""
        if top is None:
            return folder
        outer = (up for up in reversed(list(folders_above(top))) if len(up) > len(folder))
        return posixpath.dirname(next((up for up in outer if self._is_imported(up)), top))

    def _is_imported(self, folder: str) -> bool:
        """Whether some import starts with this folder's name."""
        name = posixpath.basename(folder)
        pattern = re.compile(rb"^\s*(?:from|import) %s[. ]" % re.escape(name.encode()), re.MULTILINE)
        return bool(name) and any(pattern.search(module.text) for module in self.mentioning(name))

    def dotted(self, location: str) -> list[str]:
        """The absolute name of a location."""
        return parts_below(location, self.import_root(location))


def is_conventional_root(folder: str) -> bool:
    """Whether the folder is taken to be on `sys.path` without any setting that says so."""
    return not folder or posixpath.basename(folder) == "src"


def _path_lines(text: bytes) -> bytes:
    """The lines that may put a folder on `sys.path`."""
    return b"\n".join(re.findall(rb".*(?:sys\.path|pythonpath|package[-_]dir|where).*\n?", text))
