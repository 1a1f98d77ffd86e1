"""Carries out a patch's sections on the overlay tree: creations, deletions, renames and edits."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from executor.code import errors
from executor.code.files import REGULAR, SUBMODULE, SYMLINK, FileState
from executor.code.git import blob_id
from executor.code.globs import matches
from executor.code.guards import binary_refusal, check_permitted, check_submodules, check_text
from executor.code.patch.binary import patch_binary
from executor.code.patch.edit import edit_text, new_text
from executor.code.patch.locate import already_applied
from executor.code.patch.model import Report, Section
from executor.code.patch.names import NameReader, Names
from executor.code.paths import check_unprotected
from executor.code.sources import Source
from executor.code.tree import Tree


def apply_sections(
    tree: Tree, sections: list[Section], declared: Sequence[str] | None, report: Report
) -> None:
    """Edit `tree` as the sections say. What may not be touched is refused before any hunk is tried."""
    reader = NameReader(tree, sections, report)
    named = [(section, reader.read(section)) for section in sections]
    for section, names in named:
        _check_kind(tree.source, section, names.target)
    touched = {path for section, names in named for path in (names[1:] if section.copies else names)}
    check_submodules(tree.source, touched)
    check_permitted(tree.source, sorted(touched), None)
    check_permitted(tree.source, sorted(path for path in touched if not tree.crosses_link(path)), declared)
    for _, commit in groupby(named, lambda pair: pair[0].commit):
        _Commit(tree, list(commit), report).run()


def _check_kind(source: Source, section: Section, path: str) -> None:
    if section.binary and not matches(path, source.binary_files):
        raise binary_refusal(path, "a binary file")
    if SUBMODULE in (section.old_mode, section.new_mode):
        raise errors.ProtectedPathError(f"{path} is a submodule, which a patch cannot change.")
    if section.creates and section.deletes:
        raise errors.MalformedPatchError(f"The patch both creates and deletes {path} in one step.")


class _Commit:
    """The sections of one commit. Its renames and copies all read the files as they were before it."""

    def __init__(self, tree: Tree, named: list[tuple[Section, Names]], report: Report) -> None:
        self._tree = tree
        self._named = named
        self._report = report
        self._at_start: dict[str, FileState | None] = {}
        self._displaced: dict[str, FileState] = {}  # overwritten, but still to be moved or deleted
        self._leaving = Counter(names.source for section, names in named if _removes(section, names))

    def run(self) -> None:
        last: dict[Names, Section] = {}
        for section, names in self._named:
            if last.get(names) == section:
                self._report.repair(f"{names.target}: dropped a repeat of the same diff.")
                continue
            last[names] = section
            self._leaving[names.source] -= _removes(section, names)
            source, target = (self._real(path, section, names) for path in names)
            if section.creates or self._creates_unannounced(section, source):
                self._create(section, target)
            elif section.deletes:
                self._delete(section, source)
            elif source != target:
                self._move(section, source, target)
            else:
                self._edit(section, source)

    def _real(self, path: str, section: Section, names: Names) -> str:
        """The path with links followed. A linked file is followed only to edit the text behind it."""
        real = self._tree.real_path(path)
        check_unprotected(real)
        state = self._tree.read(real)
        if (
            state
            and state.mode == SYMLINK
            and not _removes(section, names)
            and not _edits_link(section, state)
        ):
            behind = self._tree.real_path(path, follow_last=True)
            check_unprotected(behind)
            real = real if section.creates or names.source != names.target else behind
        if real != path:
            check_permitted(self._tree.source, [real], None)
            self._report.repair(f"{path} is reached through a symbolic link; the file is {real}.")
        return real

    def _creates_unannounced(self, section: Section, path: str) -> bool:
        headers = [hunk.header for hunk in section.hunks]
        if len(headers) != 1 or section.deletes or self._tree.read(path):
            return False
        if headers[0][:2] != (0, 0) if headers[0] else section.hunks[0].readings[0].old:
            return False
        self._report.repair(f"{path} does not exist, and its hunk only adds lines; read it as a new file.")
        return True

    def _create(self, section: Section, path: str) -> None:
        data = (
            patch_binary(b"", section, path)
            if section.binary
            else new_text(section.hunks, path, self._report)
        )
        state = _state(data, section.new_mode or REGULAR)
        if not state.data and section.new_blob and not _names_blob(section.new_blob, b""):
            raise errors.MalformedPatchError(f"The patch creates {path} but has no contents for it.")
        current = self._tree.read(path)
        if current and not self._leaving[path] and _same_text(current.data, state.data):
            raise already_applied(f"The creation of {path}")
        self._claim(path, state)

    def _delete(self, section: Section, path: str) -> None:
        state = self._take(path)
        if not state:
            raise errors.AlreadyAppliedError(
                f"The patch deletes {path}, which is already gone or never was there."
            )
        if section.hunks and self._edited(section, path, state).data:
            raise errors.ContextNotFoundError(
                f"The patch deletes {path}, but the file has lines that it does not list."
            )
        if not section.hunks and state.data and not section.binary:
            if _names_blob(section.old_blob, b""):
                raise errors.ContextNotFoundError(
                    f"The patch deletes {path} as an empty file, but it is not empty."
                )
            self._report.repair(f"{path}: the patch deletes it without listing its lines.")

    def _move(self, section: Section, source: str, target: str) -> None:
        copied = self._at_start.get(source) or self._tree.read(source)
        state = copied if section.copies else self._take(source)
        if not state:
            if self._tree.read(target):
                raise already_applied(f"The rename of {source} to {target}")
            raise _missing(source)
        moved = self._edited(section, source, state)
        if section.copies and self._tree.read(target) == moved:
            raise already_applied(f"The copy of {source} to {target}")
        self._claim(target, moved)
        if not section.copies:
            self._tree.note_move(source, target)

    def _edit(self, section: Section, path: str) -> None:
        if not (section.hunks or section.binary) and section.new_mode is None:
            raise errors.MalformedPatchError(
                f"The patch names {path} but has no hunk for it. Is it cut short?"
            )
        state = self._tree.read(path)
        if not state:
            raise _missing(path)
        edited = self._edited(section, path, state)
        if edited == state and not section.hunks:
            raise already_applied(f"The change of mode of {path}")
        self._put(path, edited)

    def _edited(self, section: Section, path: str, state: FileState) -> FileState:
        if section.hunks or not matches(path, self._tree.source.binary_files):
            check_text(path, state)
        data = patch_binary(state.data, section, path) if section.binary else state.data
        if section.hunks:
            proven = _names_blob(section.old_blob, data)
            if not proven and _names_blob(section.new_blob, data):
                raise already_applied(f"{path}, hunk 1")
            numbered = self._at_start.get(path) in (None, state)
            data = edit_text(data, section.hunks, path, self._report, proven=proven, numbered=numbered)
        return _state(data, section.new_mode or state.mode)

    def _take(self, path: str) -> FileState | None:
        """Remove the file that was at `path`, and return it."""
        state = self._displaced.pop(path, None)
        if not state and (state := self._tree.read(path)):
            self._put(path, None)
        return state

    def _claim(self, path: str, state: FileState) -> None:
        """Put a file where there is none, or where the one that is there has yet to leave."""
        if current := self._tree.read(path):
            if not self._leaving[path] or path in self._displaced:
                raise errors.FileAlreadyExistsError(
                    f"{path} already exists. Send a diff against it, or pick another name."
                )
            self._displaced[path] = current
        self._put(path, state)

    def _put(self, path: str, state: FileState | None) -> None:
        self._at_start.setdefault(path, self._tree.read(path))
        self._tree.put(path, state)


def _removes(section: Section, names: Names) -> bool:
    return section.deletes or (names.source != names.target and not section.copies)


def _edits_link(section: Section, link: FileState) -> bool:
    lines = [line.rstrip(b"\n") for hunk in section.hunks for line in hunk.readings[0].old]
    return SYMLINK in (section.old_mode, section.new_mode) or lines == [link.data]


def _state(data: bytes, mode: int) -> FileState:
    return FileState(data.removesuffix(b"\n") if mode == SYMLINK else data, mode)


def _names_blob(abbreviation: str, data: bytes) -> bool:
    """Whether the id on an `index` line is that of `data`. An invented one never is."""
    return bool(abbreviation) and blob_id(data, "sha1").startswith(abbreviation)


def _same_text(first: bytes, second: bytes) -> bool:
    return first.replace(b"\r\n", b"\n") == second.replace(b"\r\n", b"\n")


def _missing(path: str) -> errors.ContextNotFoundError:
    return errors.ContextNotFoundError(
        f"{path}: there is no such file. Name files from the repository's root."
    )
