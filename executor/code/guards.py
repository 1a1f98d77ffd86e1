"""The rules that every change must meet, whatever made it. They run at prepare and again at apply."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from executor.code import errors, limits
from executor.code.change import Change
from executor.code.files import FOLDER, SUBMODULE, SYMLINK, FileState, parents
from executor.code.globs import matches
from executor.code.paths import check_unprotected, clean_path, fold, holds_protected, is_plain
from executor.code.sources import Source, in_submodule, source_of
from executor.code.testlock import read_lock
from executor.code.tree import Tree
from executor.text import name_some, wide_encoding


def check_change(root: Path | Source, change: Change, declared: Sequence[str] | None = None) -> None:
    """Refuse a change that breaks a rule. With `declared` globs, it must stay within them."""
    source = source_of(root)
    limits.enforce(len(change.files), limits.MAX_FILES, "files in one change")
    for path in change.before:
        if clean_path(path) != path:
            raise errors.InvalidPathError(f"{path} is not a plain path. Write it as {clean_path(path)}.")
        check_unprotected(path)
    _check_links(source, change)
    sides = (*change.before.items(), *change.after.items())
    pointers = {path for path, state in sides if state and state.mode == SUBMODULE}
    if pointers and not source.moves_submodules:
        raise in_submodule(min(pointers))
    check_submodules(source, [path for path in change.paths if path not in pointers])
    check_permitted(source, change.paths, declared)
    for path, state in sides:
        if state and b"\0" in state.data and matches(path, source.binary_files):
            limits.enforce(len(state.data), limits.MAX_FILE_BYTES, f"bytes in {path}")
        else:
            check_text(path, state)
    for path, state in change.after.items():
        if state and not change.before[path]:
            _check_room(source, change, path)


def check_current(root: Path | Source, change: Change) -> None:
    """Refuse a change whose files have been modified since it was prepared."""
    source = source_of(root)
    if stale := [path for path, state in change.before.items() if source.read(path) != state]:
        raise errors.StaleChangeError(
            f"Changed since this was prepared: {name_some(stale)}. Prepare and review it again."
        )


def check_permitted(root: Path | Source, paths: Sequence[str], declared: Sequence[str] | None) -> None:
    """Refuse paths that are locked tests, or outside the declared globs."""
    lock = read_lock(root)
    if lock and (locked := [path for path in paths if lock.covers(path)]):
        raise errors.TestsLockedError(
            f"Tests are locked, and this would change {name_some(locked)}. Leave the tests as they are, "
            "or have an administrator run `rice-factor unlock --reason ...`."
        )
    if declared and (strays := [path for path in paths if not matches(path, declared)]):
        raise errors.UndeclaredFileError(
            f"This would change {name_some(strays)}, outside the declared files ({name_some(declared)}). "
            "Declare every file, with both names of a rename, or leave it out."
        )


def check_submodules(root: Path | Source, paths: Iterable[str]) -> None:
    """Refuse paths that belong to another repository, or that are not checked out."""
    source, paths = source_of(root), list(paths)
    for folder in sorted({folder for path in paths for folder in (*parents(path), path)}):
        if source.mode(folder) == SUBMODULE:
            raise in_submodule(folder)
    source.check_present([path for path in paths if is_plain(path)])


def binary_refusal(path: str, kind: str) -> errors.BinaryFileError:
    """The refusal of a file that is not text."""
    return errors.BinaryFileError(
        f"{path} is {kind}. Only changes to text can be reviewed, unless the policy's binary_files names it."
    )


def check_text(path: str, state: FileState | None) -> None:
    """Refuse contents that a diff cannot show."""
    if not state:
        return
    limits.enforce(len(state.data), limits.MAX_FILE_BYTES, f"bytes in {path}")
    if b"\0" in state.data:
        wide = state.data.startswith((b"\xff\xfe", b"\xfe\xff")) and wide_encoding(state.data)
        kind = f"{wide.upper()}, which git treats as binary" if wide else "a binary file"
        raise binary_refusal(path, kind)
    limits.enforce(state.data.count(b"\n"), limits.MAX_LINES, f"lines in {path}")


def _check_links(root: Source, change: Change) -> None:
    """No file may be reached through a link, and no new link may lead out or to a protected place."""
    before, after = Tree(root), Tree(root)
    for path, state in change.after.items():
        after.put(path, state)
    for tree, states in ((before, change.before), (after, change.after)):
        for path in (path for path, state in states.items() if state and "/" in path):
            if (real := tree.real_path(path)) != path:
                check_unprotected(real)
                check_permitted(root, [real], None)
                raise errors.InvalidPathError(f"{path} is behind a symbolic link. Name it as {real}.")
    for path, state in change.after.items():
        if state and holds_protected(path) and not change.before[path]:
            raise errors.ProtectedPathError(f"{path} must stay a folder: Rice Factor keeps records in it.")
        if state and state.mode == SYMLINK:
            if not state.data or b"\n" in state.data or b"\0" in state.data or len(state.data) > 1000:
                raise errors.InvalidPathError(f"The symbolic link {path} has no usable target.")
            if fold(path) == ".gitmodules" or holds_protected(path):
                raise errors.ProtectedPathError(f"{path} may not be a symbolic link.")
            check_unprotected(after.real_path(path, follow_last=True))


def _check_room(source: Source, change: Change, path: str) -> None:
    """Refuse a new file if something is in its way, or if one of its folders is a file."""
    for folder in parents(path):
        if change.after.get(folder, source.mode(folder) not in (None, FOLDER, SYMLINK)):
            raise errors.FileAlreadyExistsError(f"Cannot create {path}: {folder} is a file, not a folder.")
    if any(folder in change.after for folder in parents(path)) or source.read(path):
        return
    pending = [path] if source.mode(path) else []
    while pending:
        if source.mode(found := pending.pop()) == FOLDER:
            pending += [f"{found}/{name}" for name in source.names_in(found)]
        elif not change.before.get(found):
            raise errors.FileAlreadyExistsError(f"Cannot create {path}: {found} is in the way.")
