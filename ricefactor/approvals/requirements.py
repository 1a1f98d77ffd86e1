"""What a repository's policy requires of any proposal. `ricefactor.rules` lists these with the others."""

from collections.abc import Iterator

from executor.code import matches
from executor.text import counted
from ricefactor.approvals.standing import Standing, Unmet


def no_objections(standing: Standing) -> Iterator[Unmet]:
    """A request for changes blocks until its reviewer approves, it is dismissed or a revision arrives."""
    for objection in standing.objections:
        yield Unmet("CHANGES_REQUESTED", f"{objection.user} requested changes, and has not approved since.")


def required_reviewers(standing: Standing) -> Iterator[Unmet]:
    """Some paths need the approval of particular people."""
    policy, approvers = standing.policy, {approval.user_id for approval in standing.approvals}
    for rule in policy.required_reviewers.prefetch_related("reviewers") if policy.pk else ():
        reviewers = rule.reviewers.all()
        applies = any(matches(path, [rule.pattern]) for path in standing.proposal.touched_paths())
        if applies and approvers.isdisjoint(user.pk for user in reviewers):
            names = " or ".join(sorted(user.username for user in reviewers))
            yield Unmet("REVIEWER_REQUIRED", f"Changes to {rule.pattern} need the approval of {names}.")


def enough_approvals(standing: Standing) -> Iterator[Unmet]:
    """Require enough approvers, or an auto-approval. List it last: auto-approval reads the other results."""
    given, policy = standing.approvals, standing.policy
    if len(given) < policy.approvers and all(approval.user_id for approval in given):
        needed = counted(policy.approvers - len(given), "more approval" if given else "approval")
        whose = "" if policy.allow_self_approval else " from someone other than its author"
        yield Unmet("APPROVALS_MISSING", f"It needs {needed}{whose}.")
