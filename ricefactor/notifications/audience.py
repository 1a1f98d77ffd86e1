"""Who is emailed about an event."""

from django.db.models import Q, QuerySet

from ricefactor.accounts.models import Role, User, users_with_access
from ricefactor.approvals.models import Proposal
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
    """Return who to email about an event, leaving out the person who caused it.

    Reviewers hear of waiting proposals, participants of decisions, and participants and admins of failures.
    """
    proposal = event.proposal
    concerned = Q(pk=event.requester_id)
    if event.topic == Topic.WAITING:
        concerned = ~Q(role=Role.AGENT)
    elif proposal:
        concerned |= Q(pk=proposal.author_id)
        concerned |= Q(pk__in=proposal.decisions.values("user_id"))
        concerned |= Q(pk__in=proposal.comments.values("author_id"))
    if event.topic == Topic.FAILED:
        concerned |= Q(role=Role.ADMIN)
    people = reachable(event.repository.pk if event.repository else None, proposal.pk if proposal else None)
    declined = Q(**{f"email_preference__{event.topic}": False})
    return people.filter(concerned).exclude(declined).exclude(username=event.actor)
