"""Decides which files a section means, whatever prefixes its names carry."""

import re
from typing import NamedTuple

from executor.code.errors import MalformedPatchError
from executor.code.files import FOLDER, SUBMODULE, SYMLINK
from executor.code.patch.headers import same_file
from executor.code.patch.model import Report, Section
from executor.code.paths import check_unprotected, clean_path
from executor.code.tree import Tree

# git's own prefixes, and those of diff.mnemonicPrefix.
_GIT_PREFIX = re.compile(r"[abciow12]/")
_SPARE_COPY = re.compile(r"[._-](orig|original|old|bak|backup|new|tmp|fixed|modified|patched|updated)\b|~$")


class Names(NamedTuple):
    """The path that a section reads and the one it writes. They differ for a rename or a copy."""

    source: str
    target: str


class NameReader:
    """Resolves the names in one patch."""

    def __init__(self, tree: Tree, sections: list[Section], report: Report) -> None:
        self._tree = tree
        self._report = report
        self._made: set[str] = set()
        pairs = [pair for section in sections if (pair := _pair(section)) and same_file(*pair)]
        # A name that stands alone follows the habit of those that come in pairs.
        self._prefixes = {_split(name)[0] for old, new in pairs if old != new for name in (old, new)}
        self._unprefixed = bool(pairs) and not self._prefixes

    def read(self, section: Section) -> Names:
        """The section's paths, checked by their spelling. Call it for each section in order."""
        written = [name for name in (section.old_name, section.new_name, *(section.git_names or ())) if name]
        written = [self._plain(name) for name in written]
        for name in written:
            clean_path(name[2:] if _GIT_PREFIX.match(name) else name)
        names = Names(*map(clean_path, self._choose(section)))
        for path in (*names, *written):
            check_unprotected(path)
        if section.git_names or section.target:
            for name in map(clean_path, written):
                if not any(path in (name, _split(name)[1]) for path in names):
                    raise MalformedPatchError(
                        f"The header lines of {names.target} also name {name}. Make them agree."
                    )
        self._made.add(names.target)
        return names

    def _choose(self, section: Section) -> Names:
        if section.source and section.target:
            source, target = self._plain(section.source), self._plain(section.target)
            prefixed = (source[:2], target[:2]) == ("a/", "b/") and section.git_names == (source, target)
            if prefixed and not self._exists(source) and self._exists(source[2:]):
                self._report.repair("Dropped the a/ and b/ prefixes from the `rename` lines.")
                return Names(source[2:], target[2:])
            return Names(source, target)
        if pair := _pair(section):
            return self._from_pair(self._plain(pair[0]), self._plain(pair[1]), section)
        if not (name := section.old_name or section.new_name) or section.source or section.target:
            raise MalformedPatchError("A part of the patch does not say which file it changes.")
        path = self._from_one(self._plain(name), section)
        return Names(path, path)

    def _from_pair(self, old: str, new: str, section: Section) -> Names:
        if old == new:
            path = self._from_twins(old, section)
            return Names(path, path)
        if _GIT_PREFIX.match(old) and _GIT_PREFIX.match(new) and old[0] != new[0]:
            old, new = old[2:], new[2:]
            if old == new or section.git_names:
                return Names(old, new)
            return self._from_different(old, new, may_rename=True)
        if same_file(old, new) and (
            self._exists(_split(old)[1]) or not (self._exists(old) or self._exists(new))
        ):
            self._report.repair(f"Dropped the folders {_split(old)[0]} and {_split(new)[0]} from the names.")
            return Names(_split(old)[1], _split(old)[1])
        if new.removeprefix("b/") == old.removeprefix("a/"):
            return Names(old.removeprefix("a/"), old.removeprefix("a/"))
        return self._from_different(old, new, may_rename=bool(section.git_names))

    def _from_twins(self, name: str, section: Section) -> str:
        """The same name on both sides has no prefix, unless only the shorter one makes sense."""
        folder, rest = _split(name)
        if folder in ("a/", "b/") and not self._exists(name):
            is_real = self._is_folder(folder)
            if self._exists(rest) or not (is_real or section.git_names):
                return rest
        self._report.repair("Read the names as having no a/ and b/ prefixes.")
        return name

    def _from_different(self, old: str, new: str, *, may_rename: bool) -> Names:
        """Two names are one file and a spare copy of it, or a rename."""
        if _SPARE_COPY.sub("", old) == new or (self._exists(new) and not self._exists(old)):
            path = new
        elif _SPARE_COPY.sub("", new) == old:
            path = old
        elif may_rename:
            self._report.repair(f"Read the names {old} and {new} as a rename.")
            return Names(old, new)
        else:
            raise MalformedPatchError(
                f"The patch names both {old} and {new}. Use one name, or add git's `rename` lines."
            )
        self._report.repair(f"Of the names {old} and {new}, took {path} to be the file.")
        return Names(path, path)

    def _from_one(self, name: str, section: Section) -> str:
        """A created or deleted file has one name, so its prefix cannot be seen by comparing."""
        folder, rest = _split(name)
        if folder in self._prefixes:
            return rest
        if folder not in ("a/", "b/") or self._unprefixed:
            return name
        if section.deletes:
            return name if self._exists(name) and not self._exists(rest) else rest
        if not self._is_folder(folder):
            return rest
        if folder == "a/":
            return name
        self._report.repair(f"Took the b/ of {name} for git's prefix, although a folder b exists.")
        return rest

    def _plain(self, name: str) -> str:
        """A name with forward slashes, and relative if it was an absolute path into the repository."""
        for root in (self._tree.root, self._tree.root.resolve()) if name.startswith("/") else ():
            if name.startswith(f"{root}/"):
                self._report.repair("Made absolute paths relative to the repository.")
                return name.removeprefix(f"{root}/")
        if "\\" in name and ("/" not in name or self._backslash_ends_folder(name)):
            self._report.repair("Read backslashes in names as slashes.")
            name = name.replace("\\", "/")
        return name.removeprefix("./")

    def _backslash_ends_folder(self, name: str) -> bool:
        """Whether `b/src\\x` means a file in `src`. Elsewhere a backslash can be part of a name."""
        path = name[2:] if _GIT_PREFIX.match(name) else name
        folder = path.partition("\\")[0]
        return self._is_folder(folder) and not self._tree.source.mode(path)

    def _is_folder(self, path: str) -> bool:
        return self._tree.source.mode(path.rstrip("/")) in (FOLDER, SUBMODULE, SYMLINK)

    def _exists(self, path: str) -> bool:
        return path in self._made or self._tree.read(self._tree.real_path(path)) is not None


def _pair(section: Section) -> tuple[str, str] | None:
    if section.old_name and section.new_name:
        return section.old_name, section.new_name
    return section.git_names


def _split(name: str) -> tuple[str, str]:
    """The first folder with its slash, and the rest. A bare name has no folder."""
    folder, slash, rest = name.partition("/")
    return (folder + slash, rest) if slash else ("", name)
