"""Who is emailed about an event."""

from django.db.models import Q, QuerySet

from ricefactor.accounts.models import Role, User, users_with_access
from ricefactor.approvals.models import Decision, Proposal
from ricefactor.approvals.turns import people_needed
from ricefactor.notifications.events import Event
from ricefactor.notifications.models import Topic


def reachable(repository_id: int | None, proposal_id: object) -> QuerySet[User]:
    """The active users who have an address, and access to the repository or, without one, to the proposal."""
    if repository_id:
        access = Q(all_repositories=True) | Q(repositories=repository_id)
    else:
        author = Proposal.objects.filter(pk__in=[proposal_id]).values("author_id")
        access = Q(all_repositories=True, role=Role.REVIEWER) | Q(pk__in=author)
    return users_with_access().filter(Q(role=Role.ADMIN) | access).exclude(email="").distinct()


def recipients(event: Event) -> QuerySet[User]:
    """Return who to email about an event, leaving out whoever caused it."""
    proposal = event.proposal
    people = reachable(event.repository.pk if event.repository else None, proposal.pk if proposal else None)
    declined = Q(**{f"email_preference__{event.topic}": False})
    return people.filter(_concerned(event)).exclude(declined).exclude(username=event.actor)


def _concerned(event: Event) -> Q:
    """Return a filter for those who can act on an event. Who took part in a review also hears its outcome."""
    proposal, requester = event.proposal, Q(pk=event.requester_id)
    if proposal is None:
        return requester | Q(role=Role.ADMIN)
    author = Q(pk=proposal.author_id)
    if event.name in ("artifact.stale", "proposal.returned"):
        return author
    if event.name == "proposal.lapsed":
        return Q(pk__in=[])  # Reviewers are emailed when it is their turn again.
    if event.topic == Topic.WAITING:
        needed = Q(pk__in=people_needed(proposal).values("pk"))
        return needed & Q(pk=proposal.assignee_id) if event.name == "proposal.assigned" else needed
    if event.name == "run.failed":  # Its approvers count on it to land, or to run.
        approvals = proposal.decisions.filter(verdict=Decision.Verdict.APPROVE, voided_at=None)
        assignee = Q(pk=proposal.assignee_id if proposal.kind == "build" else None)
        return author | requester | assignee | Q(pk__in=approvals.values("user_id"))
    took_part = Q(pk__in=proposal.decisions.values("user_id")) | Q(
        pk__in=proposal.comments.values("author_id")
    )
    return author | took_part | Q(role=Role.ADMIN) if event.topic == Topic.FAILED else author | took_part
