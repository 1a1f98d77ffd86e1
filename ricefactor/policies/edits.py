"""Saving what an admin changed on the page, without undoing what someone else saved meanwhile."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from django.db import transaction

from ricefactor.accounts.models import User
from ricefactor.approvals.models import Policy
from ricefactor.approvals.policy import change_policy
from ricefactor.approvals.schemas import PolicySettings
from ricefactor.repos.models import Repository

OWNERS = "required_reviewers"
#: The `landing` of a policy in which nobody has chosen one.
AUTOMATIC = ""
#: Settings by their names in the API. `OWNERS` holds a `PathRules`.
Values = dict[str, Any]
#: For each glob, the people of each rule that has it.
PathRules = dict[str, list[list[str]]]


@dataclass(frozen=True)
class Merge:
    """An edit, applied to the policy as it is stored now."""

    stored: Values
    merged: Values
    #: The settings, and the globs of path owners, that someone else has changed to something different.
    conflicts: list[str]
    conflicting_globs: list[str]

    @property
    def has_conflicts(self) -> bool:
        return bool(self.conflicts or self.conflicting_globs)

    @property
    def changes(self) -> PolicySettings:
        """The settings that differ from the stored ones, as the API would be given them."""
        changed = {name: value for name, value in self.merged.items() if value != self.stored[name]}
        if OWNERS in changed:
            rows = rows_of(changed[OWNERS])
            changed[OWNERS] = [{"pattern": glob, "reviewers": people} for glob, people in rows]
        return PolicySettings.model_validate(changed)


def values_of(policy: Policy) -> Values:
    """Return a policy's settings in the form in which they are compared."""
    values = PolicySettings.of(policy).model_dump(mode="json")
    values[OWNERS] = rules_of((rule["pattern"], rule["reviewers"]) for rule in values[OWNERS])
    if policy.landing == Policy.Landing.PUSH and not policy.landing_is_chosen:
        values["landing"] = AUTOMATIC
    return values


def rules_of(rows: Iterable[tuple[str, Iterable[str]]]) -> PathRules:
    """Group pairs of a glob and its people by glob, so that their order makes no difference."""
    rules: PathRules = {}
    for glob, people in rows:
        rules.setdefault(glob.strip(), []).append(sorted(set(people)))
    return {glob: sorted(each) for glob, each in rules.items()}


def rows_of(rules: PathRules) -> list[tuple[str, list[str]]]:
    """Return one pair of a glob and its people for each rule."""
    return [(glob, people) for glob, each in rules.items() for people in each]


def merge(seen: Values, entered: Values, stored: Values) -> Merge:
    """Apply the differences between what the page showed and what was entered to the stored settings."""
    settings = [name for name in entered if name != OWNERS]
    merged, conflicts = _three_way(settings, seen, entered, stored)
    globs = {**seen[OWNERS], **entered[OWNERS]}
    owners, conflicting_globs = _three_way(globs, seen[OWNERS], entered[OWNERS], stored[OWNERS])
    merged[OWNERS] = {glob: rules for glob, rules in owners.items() if rules}
    return Merge(stored, merged, conflicts, conflicting_globs)


def _three_way(
    keys: Iterable[str], seen: Mapping[str, Any], entered: Mapping[str, Any], stored: Mapping[str, Any]
) -> tuple[Values, list[str]]:
    edits = {key: entered.get(key) for key in keys if entered.get(key) != seen.get(key)}
    conflicts = [key for key, value in edits.items() if stored.get(key) not in (seen.get(key), value)]
    return {**stored, **edits}, conflicts


@transaction.atomic
def save_edit(actor: User, repository: Repository, seen: Values, entered: Values) -> Merge:
    """Save the settings that were edited. If any of them conflicts, save nothing."""
    actor.require_admin("change a policy")
    policy, _ = Policy.objects.select_for_update(no_key=True).get_or_create(repository=repository)
    result = merge(seen, entered, values_of(policy))
    if result.merged != result.stored and not result.has_conflicts:
        change_policy(actor, repository, result.changes)
    return result
