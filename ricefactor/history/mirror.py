"""The copy of a repository's chain in its `audit/executions.log`.

The mirror only ever gains what is new. Damage to it is left in place for `audit verify` to find.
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


#: Steps on the way to an outcome. The file gets them along with the next entry, or within seconds.
_CAN_WAIT = ("proposal.waiting", "proposal.approved")


@receiver(recorded)
def mirror_entry(entry: AuditEntry, **_: Any) -> None:
    """Write a new entry out once it is committed."""
    if entry.repository and entry.action not in _CAN_WAIT:
        transaction.on_commit(partial(catch_up_quietly, entry.repository))


def is_mirrored(repository: Repository) -> bool:
    """Whether the repository keeps a mirror that this machine can reach."""
    return repository.mirror_audit and repository.is_local


def log_file(root: Path) -> Path:
    """Where the mirror is, provided that no symbolic link leads there."""
    path = root / LOG_PATH
    if path.is_symlink() or path.parent.is_symlink():
        raise PathEscapesRepoError(
            f"{LOG_PATH} is behind a symbolic link, so the audit log is not kept there."
        )
    return path


def catch_up_quietly(repository: Repository) -> None:
    """`catch_up`, for callers whose work is safe in the database. A later call makes up for a failure."""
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
    """Record that the file now ends with the entry at `head`, once that is safely so."""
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
    """Cut off what follows our last write: others' lines, now adopted, and ours from an interrupted write."""
    unwritten = b"".join(map(encode, entries_of(head, after=head.mirrored_seq)))
    file.seek(head.mirrored_size)
    adopt(repository, [line for line in file if line not in unwritten])
    forget_log_end(repository.root)
    file.truncate(head.mirrored_size)
