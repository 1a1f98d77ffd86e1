"""Changing a policy, and evaluating open proposals again when a policy or access changes or time passes."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.dispatch import receiver
from django.forms import model_to_dict
from django.utils import timezone
from django.utils.dateparse import parse_duration

from executor.text import storable
from ricefactor.accounts.actions import find_user
from ricefactor.accounts.models import User
from ricefactor.approvals import rulebook
from ricefactor.approvals.gate import change_terms, reconsider
from ricefactor.approvals.models import FINAL, REVIEWABLE, Policy, Proposal, Status
from ricefactor.approvals.rulebook import kind_of
from ricefactor.approvals.schemas import PolicySettings
from ricefactor.audit.actions import record, recorded
from ricefactor.audit.models import AuditEntry
from ricefactor.lib.errors import Invalid, NotFound
from ricefactor.repos.models import Repository, moved

#: Required reviewers, as pairs of a glob and its people. Each is a user, or the login of a forge account.
Owners = Sequence[tuple[str, Iterable[User | str]]]

_UNITS = {
    "s": 1,
    "sec": 1,
    "second": 1,
    "m": 60,
    "min": 60,
    "minute": 60,
    "h": 3600,
    "hr": 3600,
    "hour": 3600,
}
_UNITS |= {"d": 86_400, "day": 86_400, "w": 604_800, "week": 604_800}
CHANGES_OF_ACCESS = ("access.granted", "access.removed", "user.changed", "forge_account.changed")


def parse_lifetime(text: str) -> timedelta:
    """Parse a duration such as "8 hours", "1 day 12h" or "08:00:00". A number with no unit is refused."""
    text = text.strip().lower()
    with suppress(OverflowError, KeyError):
        if re.fullmatch(r"(\d+(\.\d+)?\s*[a-z]+[\s,]*)+", text):
            parts = re.findall(r"([\d.]+)\s*([a-z]+?)s?\b", re.sub(r"(?<=[a-z])(?=\d)", " ", text))
            return timedelta(seconds=sum(float(amount) * _UNITS[unit] for amount, unit in parts))
        if text.count(":") == 2 and (parsed := parse_duration(text)) is not None:
            return parsed
    raise ValidationError("Give a time with its unit, such as 30 minutes, 8 hours or 2 days.")


def change_policy(actor: User, repository: Repository, wanted: PolicySettings) -> Policy:
    """Set the settings that were given, and leave the others."""
    required, rules = read_settings(actor, wanted)
    return save_policy(actor, repository, required, **rules)


def read_settings(actor: User, wanted: PolicySettings) -> tuple[Owners | None, dict[str, Any]]:
    """Return the required reviewers and the rules among the given settings, as `save_policy` takes them."""
    rules = wanted.model_dump(exclude_unset=True, exclude={"required_reviewers"})
    rules |= {name: "\n".join(value) for name, value in rules.items() if isinstance(value, list)}
    if wanted.expires_after is not None:
        given = wanted.expires_after
        try:
            rules["expires_after"] = parse_lifetime(given if isinstance(given, str) else f"{given:f} s")
        except ValidationError as error:
            raise Invalid("INVALID_REQUEST", f"expires_after: {error.message}") from None
    if rules.get("landing"):
        rules["landing_is_chosen"] = True
    actor.require_admin("change a policy")
    required = [(rule.pattern, [*map(_find_reviewer, rule.reviewers)]) for rule in wanted.required_reviewers]
    rules |= {name: storable(value) for name, value in rules.items() if isinstance(value, str)}
    return required if "required_reviewers" in wanted.model_fields_set else None, rules


def _find_reviewer(name: str) -> User | str:
    """Return the user with this name, or the name itself if it is a forge account's."""
    try:
        return find_user(name)
    except NotFound as error:
        if name.startswith("@"):
            return name
        raise NotFound(f"{error.message} To name a forge account, start with @.") from None


@transaction.atomic
def save_policy(
    actor: User,
    repository: Repository,
    required_reviewers: Owners | None = None,
    **rules: Any,
) -> Policy:
    """Set these rules and, if given, all the required reviewers."""
    actor.require_admin("change a policy")
    policy, _ = Policy.objects.select_for_update(no_key=True).get_or_create(repository=repository)
    needed_a_request = policy.landing == Policy.Landing.PULL_REQUEST
    set_rules(policy, rules)
    policy.landing_is_chosen |= needed_a_request
    policy.save()
    if required_reviewers is not None:
        policy.required_reviewers.all().delete()
        for pattern, people in required_reviewers:
            _add_required_reviewer(policy, pattern, list(people))
    if needed_a_request and policy.landing != Policy.Landing.PULL_REQUEST:
        _change_target(actor, repository, f"{actor} changed the policy to push, without a pull request.")
    policy_changed(actor, repository)
    return policy


def set_rules(policy: Policy, rules: Mapping[str, Any]) -> None:
    """Give a policy these values without saving it, or refuse them."""
    for name, value in rules.items():
        setattr(policy, name, value)
    try:
        policy.full_clean()
    except ValidationError as error:
        raise Invalid.from_fields("INVALID_REQUEST", error.message_dict) from None
    for requirement in rulebook.rules().policy:
        requirement(policy)


@receiver(moved)
def follow_move(repository: Repository, actor: User, old_place: str, **_: Any) -> None:
    """End the approvals of a repository's open changes when its name now refers to another repository."""
    _change_target(actor, repository, f"{actor} moved {repository} from {old_place} to {repository.place}.")


def _change_target(actor: User, repository: Repository, change: str) -> None:
    """Take the repository's open changes out of the queue, and have each approved again."""
    for row in repository.proposals.exclude(status__in=FINAL).order_by("pk"):
        proposal = row.specific
        proposal.lock()
        if proposal.status not in FINAL and proposal.changed_lines() is not None:
            kind_of(proposal).recall(proposal, actor)
            change_terms(proposal, actor, change)
            reconsider(proposal)


def _add_required_reviewer(policy: Policy, pattern: str, people: list[User | str]) -> None:
    repository = policy.repository
    if not (people and pattern.strip() and pattern == storable(pattern, 300)):
        raise Invalid(
            "INVALID_REQUEST", "A required reviewer needs a glob of up to 300 characters, and a person."
        )
    users = [person for person in people if isinstance(person, User)]
    for person in users:
        if person.is_stand_in:
            raise Invalid("INVALID_REQUEST", f"{person} is a forge account. Name it as @ and its login.")
        if not (person.is_active and person.can_review and repository.is_visible_to(person)):
            message = (
                f"{person} cannot approve in {repository}, so cannot be required. Give them access first."
            )
            raise Invalid("INVALID_REQUEST", message)
    logins = _spell_logins(repository, [person for person in people if isinstance(person, str)])
    policy.required_reviewers.create(pattern=pattern, forge_logins=logins).reviewers.set(users)


def _spell_logins(repository: Repository, logins: list[str]) -> str:
    """Return forge logins as a rule stores them, or refuse them. Only a poll can tell whether they exist."""
    if logins and not repository.is_remote:
        raise Invalid("INVALID_REQUEST", f"{repository} is a folder, so it has no forge accounts to require.")
    for login in logins:
        if not re.fullmatch(r"@?\w[\w.-]{0,254}", login, re.ASCII):
            advice = "Name each person, such as @ada; a team cannot be named."
            raise Invalid("INVALID_REQUEST", f"“{storable(login, 80)}” is not a forge login. {advice}")
    spelled = " ".join(dict.fromkeys(f"@{login.removeprefix('@')}" for login in logins))
    if len(spelled) > 2000:
        raise Invalid("LIMIT_EXCEEDED", "One rule's forge accounts may have at most 2,000 characters in all.")
    return spelled


@transaction.atomic
def policy_changed(actor: User, repository: Repository) -> None:
    """Audit the new policy, and evaluate the repository's open proposals against it."""
    actor.require_admin("change a policy")
    policy = Policy.objects.filter(repository=repository).first()
    rules = model_to_dict(policy or Policy(), exclude=["id", "repository"])
    rules["required_reviewers"] = [
        {"pattern": rule.pattern, "reviewers": rule.names}
        for rule in (policy.required_reviewers.all() if policy else ())
    ]
    proposals = list(repository.proposals.filter(status__in=REVIEWABLE).select_for_update(no_key=True))
    record("policy.changed", actor, f"Changed the policy of {repository}", subject=repository, policy=rules)
    _reconsider_unstarted(proposals)


def expire_approvals() -> None:
    """Set approved proposals back to pending when their approvals have expired."""
    for policy in Policy.objects.filter(expires_after__isnull=False):
        assert policy.expires_after is not None
        overdue = policy.repository.proposals.filter(
            status=Status.APPROVED,
            decisions__voided_at=None,
            decisions__created_at__lt=timezone.now() - policy.expires_after,
        )
        _reconsider_unstarted(overdue.distinct())


@receiver(recorded)
def follow_access(entry: AuditEntry, **_: Any) -> None:
    """Update statuses after a change of access, since a decision counts only while its maker has access."""
    if entry.action in CHANGES_OF_ACCESS:
        decided = Proposal.objects.filter(status__in=REVIEWABLE, decisions__user__isnull=False).distinct()
        affected = decided.filter(repository=entry.repository) if entry.repository else decided
        transaction.on_commit(lambda: _reconsider_unstarted(affected))


def _reconsider_unstarted(proposals: Iterable[Proposal]) -> None:
    for proposal in proposals:
        if not proposal.specific.has_started():
            reconsider(proposal.specific)
