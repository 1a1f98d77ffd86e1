"""Verifying the audit trail, and restoring a repository's copy of it."""

import os
import shutil
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path, PurePosixPath

from django.conf import settings
from django.utils import timezone

from executor.code.audit import encode, ensure_excluded, forget_log_end, log_lock, save_diff
from executor.code.paths import LOG_PATH
from ricefactor.accounts.models import User
from ricefactor.artifacts.models import Revision
from ricefactor.audit.actions import record
from ricefactor.audit.chain import entries_of, first_stored_break, head_of
from ricefactor.audit.models import Chain
from ricefactor.history import mirror
from ricefactor.history.adoption import adopt, parse_line
from ricefactor.lib.errors import Refusal
from ricefactor.repos.models import Repository
from ricefactor.repos.worker_calls import at_working_tree


@dataclass(frozen=True)
class Verification:
    """The state of one chain."""

    #: The repository's name, or None for the installation's chain.
    repo: str | None
    entries: int
    ok: bool
    message: str
    #: The first entry that was edited, removed or cut off.
    broken_at: int | None = None


@at_working_tree
def verify(repository: Repository | None) -> Verification:
    """Check a chain in the database, and the repository's log file against it."""
    name, head = repository.name if repository else None, head_of(repository.pk if repository else None)
    where, advice, broken = "the database", "", first_stored_break(head)
    mirrored = repository is not None and mirror.is_mirrored(repository)
    if repository and mirrored and not broken:
        mirror.catch_up(repository)
        with log_lock(repository.root):
            head = head_of(repository.pk)
            broken = _first_file_break(mirror.log_file(repository.root), head)
        where, advice = LOG_PATH, " `rice-factor audit rebuild` restores the file from the database."
    if broken:
        seq, reason = broken
        return Verification(name, head.seq, False, f"In {where}, entry {seq} {reason}.{advice}", seq)
    scope = f"the database and {LOG_PATH}" if mirrored else "the database"
    return Verification(name, head.seq, True, f"Every entry is intact in {scope} ({head.seq:,} in all).")


def _first_file_break(path: Path, head: Chain) -> tuple[int, str] | None:
    written = Chain(pk=head.pk, seq=head.mirrored_seq)
    with open(path if path.exists() else os.devnull, "rb") as file:
        for seq, (expected, line) in enumerate(zip_longest(entries_of(written), file), 1):
            if line is None:
                return seq, f"was cut off: the file ends after {seq - 1} of {head.mirrored_seq} entries"
            found = parse_line(line)
            if expected is None:
                return seq, "is not in the database"
            if found != expected:
                later = isinstance(found.get("seq"), int) and found["seq"] > seq
                if later and found.get("hash") != expected["hash"]:
                    return seq, "was removed"
                return seq, "was edited" if line.endswith(b"\n") else "was cut off in the middle"
    return None


def rebuild(actor: User, repository: Repository) -> Verification:
    """Write the log file and the stored diffs again from the database. Keep a copy of a damaged file."""
    actor.require_admin("rebuild the audit log")
    return _rebuild(repository, actor)


@at_working_tree
def _rebuild(repository: Repository, actor: User) -> Verification:
    root = repository.require_local()
    if not repository.mirror_audit:
        raise Refusal("NOT_MIRRORED", f"{repository} is set to keep no audit files.")
    if broken := first_stored_break(head_of(repository.pk)):
        raise Refusal(
            "AUDIT_BROKEN", f"In the database, entry {broken[0]} {broken[1]}. The file is left alone."
        )
    path, copy = mirror.log_file(root), None
    with log_lock(root):
        if path.exists() and _first_file_break(path, head_of(repository.pk)):
            copy = _keep_copy(path, repository)
            with path.open("rb") as old:
                adopt(repository, [line for line in old if _is_foreign(line)])
        ensure_excluded(root)
        forget_log_end(root)
        path.parent.mkdir(exist_ok=True)
        head = head_of(repository.pk)
        with path.open("wb") as file:
            file.writelines(map(encode, entries_of(head)))
            mirror.note_written(file, head)
    _restore_diffs(repository)
    kept = f"; the damaged file is kept as {copy}" if copy else ""
    record("audit.rebuilt", actor, f"Rebuilt {LOG_PATH}{kept}", subject=repository)
    return verify(repository)


def _restore_diffs(repository: Repository) -> None:
    """Write again each diff file that an execution's entry names."""
    executions = repository.audit_entries.filter(action="artifact.executed")
    for details in executions.values_list("details", flat=True):
        revision = Revision.objects.filter(digest=details["digest"]).first() if details.get("diff") else None
        if revision and revision.change:
            save_diff(repository.root, PurePosixPath(details["diff"]).stem, revision.change.diff)


def _is_foreign(line: bytes) -> bool:
    """Whether the library or an older project wrote this line. A damaged line of our own does not count."""
    fields = parse_line(line)
    return "executor" in fields and "subject_type" not in fields


def _keep_copy(path: Path, repository: Repository) -> Path:
    folder: Path = settings.RICEFACTOR_HOME / "damaged-logs"
    folder.mkdir(exist_ok=True)
    return Path(shutil.copyfile(path, folder / f"{repository.pk}-{timezone.now():%Y%m%d-%H%M%S-%f}.log"))
