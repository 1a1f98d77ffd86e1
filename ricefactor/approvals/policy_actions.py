"""Changing a policy, and following up on that and on the passing of time."""

from collections.abc import Iterable, Sequence
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.forms import model_to_dict
from django.utils import timezone

from ricefactor.accounts.models import User
from ricefactor.approvals.gate import reconsider
from ricefactor.approvals.models import REVIEWABLE, Policy, Proposal, Status
from ricefactor.audit.actions import record
from ricefactor.errors import Invalid
from ricefactor.repos.models import Repository


@transaction.atomic
def save_policy(
    actor: User,
    repository: Repository,
    required_reviewers: Sequence[tuple[str, Iterable[User]]] | None = None,
    **rules: Any,
) -> Policy:
    """Set these rules and, if given, all the required reviewers, as pairs of a glob and its people."""
    actor.require_admin("change a policy")
    policy, _ = Policy.objects.select_for_update(no_key=True).get_or_create(repository=repository)
    for name, value in rules.items():
        setattr(policy, name, value)
    try:
        policy.full_clean()
    except ValidationError as error:
        raise Invalid.from_fields("INVALID_REQUEST", error.message_dict) from None
    policy.save()
    if required_reviewers is not None:
        policy.required_reviewers.all().delete()
        for pattern, people in required_reviewers:
            policy.required_reviewers.create(pattern=pattern).reviewers.set(people)
    policy_changed(actor, repository)
    return policy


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
