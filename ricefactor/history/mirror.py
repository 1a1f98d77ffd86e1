"""The mirror: a copy of a repository's audit chain in its `audit/executions.log`.

Entries are only ever appended. Damage to the file is left in place for `audit verify` to find.
"""

import logging
import os
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from django.db import Error as DatabaseError, transaction
from django.dispatch import receiver

from executor.code import ExecutorError, PathEscapesRepoError
from executor.code.audit import encode, ensure_excluded, forget_log_end, log_lock
from executor.code.paths import LOG_PATH
from ricefactor.audit.actions import recorded
from ricefactor.audit.chain import entries_of, head_of
from ricefactor.audit.models import AuditEntry, Chain
from ricefactor.history.adoption import adopt
from ricefactor.repos.models import Repository

logger = logging.getLogger(__name__)


# Entries that are not written at once, but with the next entry or by the periodic task.
_CAN_WAIT = ("proposal.waiting", "proposal.approved")


@receiver(recorded)
def mirror_entry(entry: AuditEntry, **_: Any) -> None:
    """Write a new entry to the mirror once it is committed."""
    if entry.repository and entry.action not in _CAN_WAIT:
        transaction.on_commit(partial(catch_up_quietly, entry.repository))


def is_mirrored(repository: Repository) -> bool:
    """Whether the repository keeps a mirror that this machine can reach."""
    return repository.mirror_audit and repository.is_local


def log_file(root: Path) -> Path:
    """Return the mirror's path. Refuse if it is behind a symbolic link."""
    path = root / LOG_PATH
    if path.is_symlink() or path.parent.is_symlink():
        raise PathEscapesRepoError(
            f"{LOG_PATH} is behind a symbolic link, so the audit log is not kept there."
        )
    return path


def catch_up_quietly(repository: Repository) -> None:
    """Call `catch_up`, and only log a failure. The entries are safe in the database for a later call."""
    try:
        catch_up(repository)
    except (OSError, ExecutorError, DatabaseError) as error:
        logger.warning("The audit log file of %s is behind: %s", repository, error)


def catch_up(repository: Repository) -> None:
    """Append the entries that the file lacks, after adopting any lines that others appended."""
    if not is_mirrored(repository):
        return
    path = log_file(repository.root)
    with log_lock(repository.root):
        head = head_of(repository.pk)
        size = path.stat().st_size if path.exists() else 0
        if size <= head.mirrored_size and head.mirrored_seq == head.seq:
            return
        ensure_excluded(repository.root)
        path.parent.mkdir(exist_ok=True)
        with path.open("a+b") as file:
            if size > head.mirrored_size and _intact_up_to(file, head):
                _absorb_tail(repository, file, head)
                head = head_of(repository.pk)
            elif head.mirrored_seq == head.seq:
                return
            elif size and os.pread(file.fileno(), 1, size - 1) != b"\n":
                file.write(b"\n")
            file.writelines(map(encode, entries_of(head, after=head.mirrored_seq)))
            note_written(file, head)


def note_written(file: BinaryIO, head: Chain) -> None:
    """Sync the file, then record that it ends with the entry at `head`."""
    file.flush()
    os.fsync(file.fileno())
    size = os.fstat(file.fileno()).st_size
    Chain.objects.filter(pk=head.pk).update(mirrored_seq=head.seq, mirrored_size=size)


def _intact_up_to(file: BinaryIO, head: Chain) -> bool:
    """Whether the last entry that we wrote still ends where we left it."""
    if not head.mirrored_seq:
        return True
    last = encode(next(entries_of(head, after=head.mirrored_seq - 1), {}))
    return os.pread(file.fileno(), len(last), max(0, head.mirrored_size - len(last))) == last


def _absorb_tail(repository: Repository, file: BinaryIO, head: Chain) -> None:
    """Truncate the file to our last complete write, after importing the lines that others added."""
    unwritten = b"".join(map(encode, entries_of(head, after=head.mirrored_seq)))
    file.seek(head.mirrored_size)
    adopt(repository, [line for line in file if line not in unwritten])
    forget_log_end(repository.root)
    file.truncate(head.mirrored_size)
