"""Working out whose turn it is from what the gate knows. Each kind of proposal adds its own cases."""

from dataclasses import replace

from ricefactor.approvals.models import Proposal, Status
from ricefactor.approvals.requirements import unmet_owners
from ricefactor.approvals.standing import Blocks, Standing
from ricefactor.approvals.turns.models import Audience, Party, Turn
from ricefactor.approvals.turns.queries import deciders

#: The requirements that time alone will meet, each with its verdict.
_UNDER_WAY = {
    "CHECK_PENDING": "Checks running",
    "OLD_TESTS_PENDING": "Checks running",
    "CI_PENDING": "CI running",
    "CHALLENGE_PENDING": "Being challenged",
    "HEAD_NOT_READ": "Reading its new commit",
}
#: The code and the verdict of the requirements that send a proposal back to its author.
_FAULTS = {"FINDING_OPEN": ("FINDING", "Has a finding"), "CI_FAILED": ("CI_FAILED", "CI failed")}


def sent_back(standing: Standing) -> Turn | None:
    """Return the author's turn, if a reviewer's request for changes stands."""
    if not standing.objections:
        return None
    latest = standing.objections[-1]
    reason = (
        f"{latest.decider}: {latest.reason}" if latest.reason else f"See the comments of {latest.decider}."
    )
    return Turn(Party.AUTHOR, "CHANGES_REQUESTED", "Changes requested", reason)


def held_up(standing: Standing) -> Turn | None:
    """Return the turn that a requirement other than approvals and finished checks leads to."""
    for item in standing.missing:
        if item.blocks == Blocks.APPROVAL and item.code not in (*_UNDER_WAY, "CHECK_FAILED"):
            code, verdict = _FAULTS.get(item.code, (item.code, "Cannot be approved"))
            return Turn(Party.AUTHOR, code, verdict, item.message)
    for item in standing.unmet:
        if item.code in _UNDER_WAY and (item in standing.missing or item.code != "CHALLENGE_PENDING"):
            return Turn(Party.CHECKS, "CHECKING", _UNDER_WAY[item.code], item.message)
    return None


def for_reviewers(standing: Standing, code: str, verdict: str, reason: str) -> Turn:
    """Return the turn of those whose approval would bring the proposal closer to being approved."""
    proposal, excused = standing.proposal, frozenset(standing.cannot_add)
    turn = Turn(Party.REVIEWER, code, verdict, reason, Audience.ANYONE, excused=excused)
    if code == "READY" and standing.approvals:
        lacking = next((item.message for item in standing.missing), "")
        turn = replace(turn, reason=f"Approved by {', '.join(standing.approvers)}. {lacking}")
    rules = list(unmet_owners(standing))
    if not (rules or proposal.assignee_id):
        return turn
    able = set(deciders(proposal).values_list("pk", flat=True)) - excused
    assigned = able & {proposal.assignee_id}
    for rule, owners in rules:
        if not (owners & able or rule.logins):
            names = " or ".join(rule.names) or "an owner"
            why = f"Changes to {rule.pattern} need {names}, who cannot approve it."
            why += " Name another owner in the policy, or reject it."
            return Turn(Party.REVIEWER, "NO_OWNER", "No owner can approve", why, Audience.ADMINS)
    if rules and code == "READY":
        needed = [item.message for item in standing.missing if item.code == "REVIEWER_REQUIRED"]
        turn = replace(turn, verdict="Needs its owner", reason=" ".join(needed))
    groups = [owners & able for _, owners in rules]
    asked = frozenset(assigned.union(*(group for group in groups if not group & assigned)))
    if assigned:
        return replace(turn, asked=asked)
    fewest_owners = 1 if groups and set.intersection(*groups) else len(groups)
    if standing.policy.approvers - standing.headcount > fewest_owners:
        return turn  # The owners' approvals will not be enough, so anyone's helps.
    return (
        replace(turn, asked=asked, audience=Audience.ADMINS if asked else Audience.NOBODY) if rules else turn
    )


def for_request(standing: Standing, reason: str) -> Turn:
    """Return the turn of something that an agent has asked to do, and cannot start until it is approved."""
    ready = replace(for_reviewers(standing, "READY", "Asks to start", reason), blocks_agent=True)
    return sent_back(standing) or held_up(standing) or ready


def for_answer(proposal: Proposal, turn: Turn, *people: int) -> Turn:
    """Ask the assignee, or else these people. If none of them has access, anyone may answer."""
    is_assigned = proposal.assignee_id and deciders(proposal).filter(pk=proposal.assignee_id).exists()
    asked = [proposal.assignee_id] if is_assigned else people
    return replace(turn, asked=frozenset(filter(None, asked)), audience=Audience.ANYONE)


def of_stale(proposal: Proposal) -> Turn | None:
    """Return the author's turn, if the proposal no longer fits what it was made for."""
    if proposal.status != Status.STALE:
        return None
    reason = proposal.stale_reason or "The files that it was made for have changed."
    if "CONFLICT" in proposal.stale_code:
        return Turn(Party.AUTHOR, "CONFLICT", "Conflict", reason)
    return Turn(Party.AUTHOR, proposal.stale_code or "STALE", "Out of date", reason)
