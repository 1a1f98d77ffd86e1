"""Appending to a hash chain of audit entries, and verifying one."""

from collections.abc import Iterator
from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from executor.code.audit import first_break, seal
from ricefactor.audit.models import INSTALLATION, AuditEntry, Chain


@transaction.atomic(savepoint=False)
def append(entry: AuditEntry) -> AuditEntry:
    """Number, hash and save an entry. The chain stays locked until the transaction commits."""
    pk = entry.repository_id or INSTALLATION
    head, _ = Chain.objects.select_for_update().get_or_create(pk=pk)
    entry.timestamp = entry.timestamp.replace(microsecond=entry.timestamp.microsecond // 1000 * 1000)
    entry.seq, entry.prev = head.seq + 1, head.hash
    entry.hash = seal(entry.content(), entry.seq, entry.prev)["hash"]
    entry.save(force_insert=True)
    Chain.objects.filter(pk=pk).update(seq=entry.seq, hash=entry.hash)
    return entry


def head_of(repository_id: int | None) -> Chain:
    """The head of a repository's chain, or the installation's; an unsaved one if the chain is empty."""
    pk = repository_id or INSTALLATION
    return Chain.objects.filter(pk=pk).first() or Chain(pk=pk)


def _stored(head: Chain) -> QuerySet[AuditEntry]:
    if head.pk == INSTALLATION:
        return AuditEntry.objects.filter(repository=None)
    return AuditEntry.objects.filter(repository_id=head.pk)


def entries_of(head: Chain, after: int = 0) -> Iterator[dict[str, Any]]:
    """A chain's entries in order, up to `head`."""
    while after < head.seq:
        rows = _stored(head).filter(seq__gt=after, seq__lte=head.seq)
        batch = list(rows.order_by("seq")[:2000])
        if not batch:
            return
        yield from (entry.to_dict() for entry in batch)
        after = batch[-1].seq


def first_stored_break(head: Chain) -> tuple[int, str] | None:
    """Return the number of the first entry that was edited, removed or cut off, and what happened to it."""
    if broken := first_break(entries_of(head)):
        return broken
    last = _stored(head).order_by("-seq").first()
    count = last.seq if last else 0
    if count < head.seq:
        return count + 1, f"was cut off: the chain ends at entry {count} of {head.seq}"
    if last and count == head.seq and last.hash != head.hash:
        return count, "was edited: it is not the entry that the chain's head records"
    if count > head_of(head.pk).seq:
        return head.seq + 1, "lies beyond the chain's head, which was reset or removed"
    return None
