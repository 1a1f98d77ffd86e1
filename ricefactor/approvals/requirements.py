"""What a repository's policy requires of any proposal. `ricefactor.rules` lists these with the others."""

from collections.abc import Iterator

from executor.code import matches
from executor.text import counted
from ricefactor.approvals.models import PathOwners
from ricefactor.approvals.standing import Standing, Unmet

#: A message explains at most this many approvals that do not count.
_MOST_REASONS = 3


def no_objections(standing: Standing) -> Iterator[Unmet]:
    """A request for changes blocks until its reviewer approves, it is dismissed or a revision arrives."""
    for objection in standing.objections:
        yield Unmet("CHANGES_REQUESTED", f"{objection.user} requested changes, and has not approved since.")


def required_reviewers(standing: Standing) -> Iterator[Unmet]:
    """Some paths need the approval of particular people."""
    for rule, _ in unmet_owners(standing):
        names = " or ".join(rule.names)
        yield Unmet("REVIEWER_REQUIRED", f"Changes to {rule.pattern} need the approval of {names}.")


def unmet_owners(standing: Standing) -> Iterator[tuple[PathOwners, set[int]]]:
    """Yield each rule for a touched path that no owner has approved, with its owners' ids."""
    approvers = {approval.user_id for approval in standing.approvals}
    for rule in standing.policy.path_owners:
        owners = set(rule.user_ids)
        owners.update(standing.forge.owners[login] for login in rule.logins if login in standing.forge.owners)
        applies = any(matches(path, [rule.pattern]) for path in standing.proposal.touched_paths())
        if applies and approvers.isdisjoint(owners):
            yield rule, owners


def enough_approvals(standing: Standing) -> Iterator[Unmet]:
    """Require enough approvers, or an auto-approval. List it last: auto-approval reads the other results."""
    given, policy = standing.approvals, standing.policy
    if standing.headcount < policy.approvers and all(approval.user_id for approval in given):
        needed = counted(policy.approvers - standing.headcount, "more approval" if given else "approval")
        bars_author = standing.forge.opener or not policy.allow_self_approval
        whose = " from someone other than its author" if bars_author else ""
        reasons = standing.uncounted[:_MOST_REASONS]
        yield Unmet("APPROVALS_MISSING", " ".join([f"It needs {needed}{whose}.", *reasons]))
