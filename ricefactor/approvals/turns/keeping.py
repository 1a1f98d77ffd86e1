"""Keeping each proposal's open wait in step with its state."""

from datetime import timedelta
from typing import Any

from django.db import transaction
from django.dispatch import Signal, receiver
from django.utils import timezone

from executor.secret_scan import mask
from executor.text import storable
from ricefactor.accounts.models import User
from ricefactor.approvals import gate
from ricefactor.approvals.models import REVIEWABLE, Proposal, status_changed
from ricefactor.approvals.rulebook import kind_of
from ricefactor.approvals.standing import Standing
from ricefactor.approvals.turns.models import NEEDS_A_PERSON, Party, Turn, Wait
from ricefactor.messaging import wakeups

#: The most characters of a reason that are kept. A question may be longer, since it is shown whole.
_LONGEST_REASON = 500
_LONGEST_QUESTION = 4000
#: An agent that has polled for a decision counts as waiting for this long afterwards, as it will poll again.
_BETWEEN_POLLS = timedelta(minutes=2)

#: Sent in the transaction that opens a wait or changes whom it needs, with `wait`, `actor`, `is_new`, and
#: `previous`, which is the wait that a new one follows.
turn_changed = Signal()


@transaction.atomic(savepoint=False)
def update(proposal: Proposal, actor: User | None = None, *, quietly: bool = False) -> None:
    """Work out again whose turn it is, after a change that the gate does not evaluate."""
    proposal = proposal.specific
    proposal.lock()
    keep(proposal, gate.standing(proposal) if proposal.status in REVIEWABLE else None, actor, quietly=quietly)


def keep(proposal: Proposal, standing: Standing | None, actor: User | None, *, quietly: bool = False) -> None:
    """Store whose turn a locked proposal is. `actor` ends the wait before it. `quietly` notifies nobody."""
    turn = kind_of(proposal).turn(proposal, standing if proposal.status in REVIEWABLE else None)
    waits = Wait.objects.filter(proposal=proposal.pk)
    wait = waits.filter(ended_at=None).first()
    if wait and turn and _goes_on(wait, turn, proposal):
        if _revise(wait, turn, proposal) and not quietly:
            turn_changed.send(Wait, wait=wait, actor=actor, is_new=False, previous=None)
        return
    now = timezone.now()
    if wait:
        wait.ended_at, wait.person_id = now, actor.pk if actor else wait.person_id
        wait.save(update_fields=["ended_at", "person"])
        wakeups.announce(wakeups.CHANGES)
    if turn is None:
        return
    if turn.digest and not wait and waits.filter(party=turn.party, digest=turn.digest).exists():
        return  # Someone has set this very stop of a task aside.
    new = Wait.objects.create(
        proposal=proposal,
        repository_id=proposal.repository_id,
        started_at=min(now, proposal.updated_at) if quietly and not wait else now,
        awaited_until=wait.awaited_until if wait else None,
        **_fields(turn, proposal),
    )
    new.asked.add(*turn.asked)
    new.excused.add(*turn.excused)
    wakeups.announce(wakeups.CHANGES)
    if not quietly:
        turn_changed.send(Wait, wait=new, actor=actor, is_new=True, previous=wait)


def _goes_on(wait: Wait, turn: Turn, proposal: Proposal) -> bool:
    """Whether `turn` continues the wait. New evidence, or a merge with the branch, starts no new review."""
    is_same_cause = wait.code == turn.code or wait.party == Party.REVIEWER
    digests = [turn.digest] if turn.digest else proposal.digests()
    return wait.party == turn.party and is_same_cause and wait.digest in digests


def _fields(turn: Turn, proposal: Proposal) -> dict[str, Any]:
    is_question = turn.party == Party.ANSWER
    text = mask(turn.reason).strip() if is_question else " ".join(mask(turn.reason).split())
    limit = _LONGEST_QUESTION if is_question else _LONGEST_REASON
    only = next(iter(turn.asked)) if len(turn.asked) == 1 else None
    return {
        "party": turn.party,
        "code": turn.code[:50],
        "verdict": storable(turn.verdict, 100),
        "reason": storable(text, limit),
        "caution": storable(turn.caution, _LONGEST_REASON),
        "digest": turn.digest or proposal.digest,
        "audience": turn.audience,
        "blocks_agent": turn.blocks_agent,
        "person_id": proposal.assignee_id if proposal.assignee_id in turn.asked else only,
    }


def _revise(wait: Wait, turn: Turn, proposal: Proposal) -> bool:
    """Bring an open wait up to date. Return whether it now needs other people."""
    changes = {name: value for name, value in _fields(turn, proposal).items() if getattr(wait, name) != value}
    for name, value in changes.items():
        setattr(wait, name, value)
    if changes:
        wait.save(update_fields=changes)
    needs_others = "audience" in changes
    if wait.party in NEEDS_A_PERSON:
        for stored, wanted in ((wait.asked, turn.asked), (wait.excused, turn.excused)):
            if set(stored.values_list("pk", flat=True)) != wanted:
                stored.set(wanted)
                needs_others = True
    if changes or needs_others:
        wakeups.announce(wakeups.CHANGES)
    return needs_others


@receiver(status_changed)
def follow_status(proposal: Proposal, actor: User | None, **_: Any) -> None:
    """Follow a move to a status that is not under review. The gate reports the others itself."""
    if proposal.status not in REVIEWABLE:
        specific = proposal.specific
        if specific is not proposal:
            specific.lock()
        keep(specific, None, actor)


def must_be_opened(proposal: Proposal) -> str:
    """Return why the proposal may not be decided from a list, or "". Lists read `Wait.caution` instead."""
    specific = proposal.specific
    turn = kind_of(specific).turn(
        specific, gate.standing(specific) if specific.status in REVIEWABLE else None
    )
    return turn.caution if turn else ""


def note_waiting_agent(proposal: Proposal, seconds: float) -> None:
    """Put the proposal at the top of the inbox, since an agent will wait this long for its decision."""
    until = timezone.now() + timedelta(seconds=seconds) + _BETWEEN_POLLS
    Wait.objects.filter(proposal=proposal.pk, ended_at=None).update(awaited_until=until)
