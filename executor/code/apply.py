"""The one applier: a change lands whole or not at all, even across a crash.

Under `repository_lock`, a caller runs `recover`, then `apply_change`, records the result in its own
store, and calls `finish`. Until then the journal lets `recover` say what happened.
"""

from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from executor.code import index
from executor.code.change import Change, FileChange
from executor.code.commit import CommitInfo, clear_ref_locks, commit_files, is_committed, read_base
from executor.code.errors import RepositoryBusyError, file_errors
from executor.code.git import ObjectReader, git_dir, object_reader
from executor.code.guards import check_change, check_current
from executor.code.journal import Journal, begin, discard, finish, has_journal, reopen
from executor.code.locking import repository_lock
from executor.code.port import Log, no_log
from executor.code.writer import restore_files, write_files

__all__ = [
    "LIBRARY_PREFIX",
    "Applied",
    "CommitInfo",
    "Recovered",
    "apply_change",
    "check_applicable",
    "describe",
    "finish",
    "has_journal",
    "recover",
    "repository_lock",
]

LIBRARY_PREFIX = "library-"


@dataclass(frozen=True)
class Applied:
    """A change that landed, with its commit if one was asked for."""

    commit: str | None


@dataclass(frozen=True)
class Recovered:
    """How an interrupted apply ended. `conflicts` were edited by someone else, and left alone."""

    apply_id: str
    landed: bool
    commit: str | None
    conflicts: tuple[str, ...] = ()


def check_applicable(root: Path, change: Change, *, commit: bool = False) -> None:
    """Refuse what `apply_change` would refuse, writing nothing."""
    check_change(root, change)
    check_current(root, change)
    if commit and change.files:
        with object_reader(root) as objects:
            read_base(root, change, objects)


def apply_change(
    root: Path, change: Change, *, apply_id: str, commit: CommitInfo | None = None, log: Log = no_log
) -> Applied:
    """Write `change`, and commit it if asked. If this raises, nothing has changed."""
    with file_errors("apply the change"):
        if has_journal(root):
            raise RepositoryBusyError(f"An earlier apply in {root} has to be recovered first. Try again.")
        check_applicable(root, change)
        if not change.files:
            return Applied(None)
        if commit:
            git_dir(root)  # refuses a plain folder
        with (
            object_reader(root) if commit else nullcontext() as objects,  # git starts while the journal syncs
            begin(root, apply_id, change, commits=commit is not None) as journal,
        ):
            try:
                _land(root, journal, commit, objects)
            except BaseException as error:
                if not _settle(root, journal).landed or not isinstance(error, Exception):
                    raise
    for file in change.files:
        log(describe(file))
    if journal.commit:
        log(f"committed {journal.commit[:12]}")
    return Applied(journal.commit)


def recover(root: Path) -> Recovered | None:
    """Leave an interrupted apply wholly done or wholly undone. One that is done still needs `finish`."""
    with file_errors("recover from an interrupted apply"):
        if not has_journal(root):
            discard(root)  # a crash while writing the journal leaves a temporary file
            return None
        with reopen(root) as journal:
            if journal.commit and not journal.landed:
                clear_ref_locks(root, journal.commit)
            return _settle(root, journal)


def describe(file: FileChange) -> str:
    """A log line for one file."""
    if file.old_path and file.new_path and file.old_path != file.new_path:
        return f"renamed {file.old_path} to {file.new_path}"
    return f"{'created' if not file.before else 'changed' if file.after else 'deleted'} {file.path}"


def _land(root: Path, journal: Journal, commit: CommitInfo | None, objects: ObjectReader | None) -> None:
    journal.scratch.mkdir()
    if commit and objects:
        index.lock_index(root)
        head = read_base(root, journal.change, objects)
        write_files(root, journal)
        commit_files(root, journal, head, commit)
        index.publish(root, journal)
    else:
        write_files(root, journal)
    journal.note_landed()


def _settle(root: Path, journal: Journal) -> Recovered:
    """Complete an apply that got past the point where it counts, and take back any other."""
    if journal.landed:
        return Recovered(journal.apply_id, True, journal.commit)
    if is_committed(root, journal.commit):
        index.publish(root, journal)
        return Recovered(journal.apply_id, True, journal.commit)
    conflicts = restore_files(root, journal) if journal.writing else []
    if journal.commits:
        index.unlock_index(root)
    discard(root)
    return Recovered(journal.apply_id, False, None, tuple(conflicts))
