"""The lists of open proposals, read so that their cost does not grow with the finished ones."""

from django.db.models import QuerySet

from ricefactor.accounts.models import User
from ricefactor.approvals import turns
from ricefactor.approvals.models import Proposal
from ricefactor.repos.models import access_filter


def needs(user: User) -> QuerySet[Proposal]:
    """Return what the user can act on now, in the order of the inbox."""
    return turns.needs(user, among=_waiting_for(*turns.Party))


def waits_on_others(user: User) -> QuerySet[Proposal]:
    """Return the open proposals that neither need the user nor are back with their authors, newest first."""
    rows = _waiting_for(*(party for party in turns.Party if party != turns.Party.AUTHOR))
    others = rows.exclude(pk__in=needs(user).order_by().values("pk"))
    return others.filter(access_filter(user, owner="author")).order_by("-created_at", "pk")


def _waiting_for(*parties: turns.Party) -> QuerySet[Proposal]:
    """A subquery makes the database start from the open waits. With a join it reads every proposal."""
    waits = turns.Wait.objects.filter(ended_at=None, party__in=parties)
    return Proposal.objects.filter(pk__in=waits.values("proposal"))
