"""A proposal with a flag or a finding can be decided from a list only by someone who has opened it."""

from collections.abc import Iterable, Mapping
from typing import Any
from uuid import UUID

from django.dispatch import receiver

from ricefactor.accounts.models import User
from ricefactor.approvals import turns
from ricefactor.approvals.models import Proposal
from ricefactor.artifacts.models import Revision
from ricefactor.artifacts.seen import revision_shown
from ricefactor.inbox.models import SeenCaution
from ricefactor.lib.errors import Refusal


@receiver(revision_shown)
def note_opening(user: User, revision: Revision, **_: Any) -> None:
    """Record which flags or findings the person was shown with a proposal's current revision."""
    is_current = {"proposal": revision.artifact_id, "proposal__digest": revision.digest, "ended_at": None}
    if wait := turns.Wait.objects.filter(**is_current).exclude(caution="").first():
        shown = {"digest": revision.digest, "caution": wait.caution}
        SeenCaution.objects.update_or_create(proposal_id=revision.artifact_id, user=user, defaults=shown)


def unopened(user: User, proposals: Iterable[Proposal], waits: Mapping[UUID, turns.Wait]) -> set[UUID]:
    """Return the ids of the proposals that the user must open, or open again since something is new."""
    cautions = {
        (each.pk, each.digest, wait.caution)
        for each in proposals
        if (wait := waits.get(each.pk)) and wait.caution
    }
    seen = SeenCaution.objects.filter(user=user, proposal__in=[pk for pk, _, _ in cautions])
    return {pk for pk, _, _ in cautions - set(seen.values_list("proposal", "digest", "caution"))}


def require_opened(user: User, proposal: Proposal) -> None:
    """Refuse unless the user has seen the proposal with the flags and findings that it has now."""
    turns.update(proposal)
    waits = turns.open_waits([proposal])
    if unopened(user, [proposal], waits):
        raise Refusal("MUST_BE_OPENED", f"Open it before you decide. {waits[proposal.pk].caution}")
