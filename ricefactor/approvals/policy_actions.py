"""Following up a change of policy, and the passing of time."""

from collections.abc import Iterable

from django.db import transaction
from django.forms import model_to_dict
from django.utils import timezone

from ricefactor.accounts.models import User
from ricefactor.approvals.gate import reconsider
from ricefactor.approvals.models import REVIEWABLE, Policy, Proposal, Status
from ricefactor.audit.actions import record
from ricefactor.repos.models import Repository


@transaction.atomic
def policy_changed(actor: User, repository: Repository) -> None:
    """Audit the policy as it now stands, and weigh the repository's open proposals against it."""
    actor.require_admin("change a policy")
    policy = Policy.objects.filter(repository=repository).first()
    rules = model_to_dict(policy or Policy(), exclude=["id", "repository"])
    rules["required_reviewers"] = [
        {"pattern": rule.pattern, "reviewers": sorted(user.username for user in rule.reviewers.all())}
        for rule in (policy.required_reviewers.all() if policy else ())
    ]
    proposals = list(repository.proposals.filter(status__in=REVIEWABLE).select_for_update(no_key=True))
    record("policy.changed", actor, f"Changed the policy of {repository}", subject=repository, policy=rules)
    _reconsider_unstarted(proposals)


def expire_approvals() -> None:
    """Send back to the inbox each approved proposal whose approvals have lapsed."""
    for policy in Policy.objects.filter(expires_after__isnull=False):
        assert policy.expires_after is not None
        overdue = policy.repository.proposals.filter(
            status=Status.APPROVED,
            decisions__voided_at=None,
            decisions__created_at__lt=timezone.now() - policy.expires_after,
        )
        _reconsider_unstarted(overdue.distinct())


def _reconsider_unstarted(proposals: Iterable[Proposal]) -> None:
    for proposal in proposals:
        if not proposal.specific.has_started():
            reconsider(proposal.specific)
