"""Turns a patch or a plan into one validated `Change`, without writing to the repository."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from executor.code.artifacts import Diff, Envelope, RefactorPlan, ScaffoldPlan
from executor.code.change import Change, Prepared
from executor.code.errors import (
    ArtifactTypeError,
    ExecutorError,
    InvalidPathError,
    MalformedPatchError,
    NoChangesError,
    file_errors,
)
from executor.code.files import SUBMODULE
from executor.code.guards import check_change, check_current
from executor.code.patch import read_patch
from executor.code.paths import OVERRIDE_PATH, fold
from executor.code.port import Log, no_log
from executor.code.scaffold import prepare_scaffold
from executor.code.sources import Source, source_of
from executor.code.tree import Tree


def prepare(root: Path | Source, envelope: Envelope, log: Log = no_log) -> Prepared:
    """Prepare a Diff, ScaffoldPlan or RefactorPlan. A plan with nothing to do gives an empty change."""
    payload = envelope.payload
    if isinstance(payload, Diff):
        return prepare_patch(root, payload.patch_bytes(), payload.files)
    if isinstance(payload, ScaffoldPlan):
        with file_errors("read the repository"):
            return _guarded(root, prepare_scaffold(root, payload))
    if isinstance(payload, RefactorPlan):
        from executor.code.refactor.plan import prepare_plan  # slow to load

        return _guarded(root, prepare_plan(source_of(root).root, payload, log))
    raise ArtifactTypeError(f"A {envelope.artifact_type} changes no files, so there is nothing to prepare.")


def prepare_patch(root: Path | Source, patch: bytes, declared: Sequence[str] | None = None) -> Prepared:
    """Prepare a patch as it arrived, listing the repairs it needed. It scans no tree."""
    try:
        with file_errors("read the repository"):
            return _guarded(root, read_patch(root, patch, declared), declared)
    except InvalidPathError as error:
        raise MalformedPatchError(str(error)) from error


def prepare_change(root: Path | Source, change: Change, declared: Sequence[str] | None = None) -> Prepared:
    """Prepare a ready-made change, such as an undo or a build's result."""
    if not change.files:
        raise NoChangesError("There are no changes to propose.")
    prepared = _guarded(root, Prepared(change), declared)
    check_current(root, change)
    return prepared


def _guarded(root: Path | Source, prepared: Prepared, declared: Sequence[str] | None = None) -> Prepared:
    check_change(root, prepared.change, declared)
    if _touches_override(root, prepared.change):
        prepared.flags.append("capability_override")
        prepared.notes.append(f"This changes {OVERRIDE_PATH}, which always needs a person's approval.")
    for file in prepared.change.files:
        moves_pointer = any(side and side.mode == SUBMODULE for side in (file.before, file.after))
        flag = "submodule" if moves_pointer else "binary_file" if file.is_binary else None
        if flag and flag not in prepared.flags:
            prepared.flags.append(flag)
    return prepared


def _touches_override(root: Path | Source, change: Change) -> bool:
    """Whether the change touches the override, a link on the way to it, or the file it links to."""
    places = {OVERRIDE_PATH}
    with suppress(ExecutorError):
        places |= {Tree(root).real_path(OVERRIDE_PATH, follow_last=last) for last in (False, True)}
    return any(f"{fold(place)}/".startswith(f"{fold(path)}/") for place in places for path in change.paths)
