"""A proposal with a flag or a finding can be decided from a list only by someone who has opened it."""

from collections.abc import Iterable, Mapping
from typing import Any
from uuid import UUID

from django.dispatch import receiver

from ricefactor.accounts.models import User
from ricefactor.approvals import turns
from ricefactor.approvals.models import Proposal
from ricefactor.artifacts.models import Artifact, Revision
from ricefactor.artifacts.seen import revision_shown
from ricefactor.challenges.models import ChallengerFinding
from ricefactor.checks.models import OldTestRun
from ricefactor.inbox.models import SeenCaution
from ricefactor.lib.errors import Refusal


@receiver(revision_shown)
def note_opening(user: User, revision: Revision, **_: Any) -> None:
    """Record which flags or findings the person was shown with a proposal's current revision."""
    is_current = {"proposal": revision.artifact_id, "proposal__digest": revision.digest, "ended_at": None}
    if wait := turns.Wait.objects.filter(**is_current).exclude(caution="").first():
        lines = _cautions([wait])[wait.proposal_id]
        shown = {"digest": revision.digest, "caution": "\n".join(sorted(lines))}
        SeenCaution.objects.update_or_create(proposal_id=revision.artifact_id, user=user, defaults=shown)


def unopened(user: User, proposals: Iterable[Proposal], waits: Mapping[UUID, turns.Wait]) -> set[UUID]:
    """Return the ids of the proposals that the user must open, or open again since something is new."""
    digests = {each.pk: each.digest for each in proposals if each.pk in waits and waits[each.pk].caution}
    records = SeenCaution.objects.filter(user=user, proposal__in=digests)
    seen = {
        each.proposal_id: set(each.caution.split("\n"))
        for each in records
        if each.digest == digests[each.proposal_id]
    }
    now = _cautions([waits[pk] for pk in seen])
    return {pk for pk in digests if pk not in seen or now[pk] - seen[pk]}


def _cautions(waits: Iterable[turns.Wait]) -> dict[UUID, set[str]]:
    """Return a line for each thing to be read on each proposal. A wait's caution names only the first."""
    lines = {wait.proposal_id: {wait.caution} for wait in waits}
    for pk, flags in Artifact.objects.filter(pk__in=lines).values_list("pk", "current__flags"):
        lines[pk].update(f"Flag: {flag}" for flag in flags)
    findings = ChallengerFinding.objects.filter(artifact__in=lines, state=ChallengerFinding.State.OPEN)
    for pk, number in findings.values_list("artifact", "pk"):
        lines[pk].add(f"Finding: {number}")
    for pk, tests in OldTestRun.objects.filter(artifact__in=lines).values_list("artifact", "rewritten"):
        lines[pk].update(f"Rewritten test: {test!r}" for test in tests)
    return lines


def require_opened(user: User, proposal: Proposal) -> None:
    """Refuse unless the user has seen the proposal with the flags and findings that it has now."""
    turns.update(proposal)
    waits = turns.open_waits([proposal])
    if unopened(user, [proposal], waits):
        raise Refusal("MUST_BE_OPENED", f"Open it before you decide. {waits[proposal.pk].caution}")
