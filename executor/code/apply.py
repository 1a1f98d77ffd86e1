"""The one applier: a change lands whole or not at all, even across a crash.

Under `repository_lock`, a caller runs `recover`, then `apply_change`, records the result in its own
store, and calls `finish`. Until then the journal lets `recover` say what happened.
"""

from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from executor.code import index
from executor.code.change import Change, FileChange
from executor.code.commit import (
    CommitInfo,
    check_position,
    clear_ref_locks,
    commit_files,
    is_committed,
    read_base,
)
from executor.code.errors import RepositoryBusyError, UncommittedChangesError, file_errors
from executor.code.files import share
from executor.code.git import git_dir, object_reader
from executor.code.guards import check_change, check_current
from executor.code.journal import Journal, begin, discard, has_journal, reopen
from executor.code.port import Log, no_log
from executor.code.sources import Source, source_of
from executor.code.writer import restore_files, write_files
from executor.text import name_some

LIBRARY_PREFIX = "library-"


@dataclass(frozen=True)
class Applied:
    """The result of `apply_change`, with the commit if one was asked for."""

    commit: str | None


@dataclass(frozen=True)
class Recovered:
    """How an interrupted apply ended. `conflicts` were edited by someone else, and left alone."""

    apply_id: str
    landed: bool
    commit: str | None
    conflicts: tuple[str, ...] = ()


def check_applicable(root: Path | Source, change: Change, *, commit: bool = False, branch: str = "") -> None:
    """Refuse what `apply_change` would refuse, writing nothing."""
    source = source_of(root)
    commit = commit and bool(change.files)
    with object_reader(source.root) if commit or branch else nullcontext() as objects:
        head = check_position(source.root, branch, objects) if objects else ""
        check_change(source, change)
        check_current(source, change)
        if objects and commit:
            read_base(source.root, change, head, objects)


def apply_change(
    root: Path | Source,
    change: Change,
    *,
    apply_id: str,
    commit: CommitInfo | None = None,
    log: Log = no_log,
    branch: str = "",
    written: bool = False,
) -> Applied:
    """Write `change`, and commit it if asked. If this raises, nothing has changed.

    Given a `branch`, it refuses on any other. A change that is `written` already is only committed.
    """
    source = source_of(root)
    top = source.root
    with file_errors("apply the change"):
        if has_journal(top):
            raise RepositoryBusyError(f"An earlier apply in {top} has to be recovered first. Try again.")
        if not written:
            check_applicable(source, change, branch="" if commit and change.files else branch)
        if not change.files:
            return Applied(None)
        if commit:
            git_dir(top)  # refuses a plain folder
        with begin(top, apply_id, change, commits=commit is not None, writes=not written) as journal:
            try:
                _land(top, journal, commit, branch, written)
            except BaseException as error:
                if not _settle(top, journal).landed or not isinstance(error, Exception):
                    raise
    for file in () if written else change.files:
        log(describe(file))
    if journal.commit:
        log(f"committed {journal.commit[:12]}; git's hooks were skipped, so it holds just what was approved")
    return Applied(journal.commit)


def recover(root: Path) -> Recovered | None:
    """Complete or roll back an interrupted apply. After a completed one, the caller still calls `finish`."""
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


def _land(root: Path, journal: Journal, commit: CommitInfo | None, branch: str, written: bool) -> None:
    journal.scratch.mkdir()
    share(journal.scratch)
    if commit:
        index.lock_index(root)  # From here on, nobody can switch branches.
        with object_reader(root) as objects:
            head = read_base(
                root, journal.change, check_position(root, branch, objects), objects, written=written
            )
        if not written:
            write_files(root, journal)
        elif edited := journal.change.reversed().stale_paths(root):
            raise UncommittedChangesError(
                f"{name_some(edited)} changed after this was applied. Commit by hand."
            )
        commit_files(root, journal, head, commit)
        index.publish(root, journal)
    else:
        write_files(root, journal)
    journal.note_landed()


def _settle(root: Path, journal: Journal) -> Recovered:
    """Complete an apply that reached its commit point, and roll back any other."""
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
