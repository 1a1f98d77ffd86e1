"""What needs a person, and which people a proposal needs. Access is looked up at the time of asking."""

from collections.abc import Iterable, Sequence
from typing import Any
from uuid import UUID

from django.db.models import Case, Exists, F, FilteredRelation, OuterRef, Q, QuerySet, When
from django.utils import timezone

from ricefactor.accounts.models import Role, User, users_with_access
from ricefactor.approvals.models import Proposal
from ricefactor.approvals.turns.models import NEEDS_A_PERSON, Audience, Party, Wait
from ricefactor.repos.models import access_filter


def needs(user: User, among: QuerySet[Proposal] | None = None) -> QuerySet[Proposal]:
    """Return what the user can act on now: first what an agent waits for, then the longest waiting.

    Each row has `agent_waits` and `waiting_since`, and the relation `turn` leads to its open wait.
    """
    rows = _waiting(user, NEEDS_A_PERSON, among).filter(_is_for(user))
    return rows.order_by("-agent_waits", "waiting_since", "pk")


def needs_work(user: User) -> QuerySet[Proposal]:
    """Return the proposals that are back with their authors, the latest first. Rows are as in `needs`."""
    return _waiting(user, [Party.AUTHOR]).order_by("-waiting_since", "pk")


def waits_on_others(user: User) -> QuerySet[Proposal]:
    """Return the open proposals that are in neither `needs` nor `needs_work`, the latest first."""
    rows = _waiting(user, [party for party in Party if party != Party.AUTHOR])
    return rows.exclude(pk__in=needs(user).order_by().values("pk")).order_by("-waiting_since", "pk")


def open_waits(proposals: Iterable[Proposal]) -> dict[UUID, Wait]:
    """Return the open wait of each proposal that has one, with `person` and `asked` loaded."""
    rows = Wait.objects.filter(proposal__in=[each.pk for each in proposals], ended_at=None)
    return {wait.proposal_id: wait for wait in rows.select_related("person").prefetch_related("asked")}


def people_needed(proposal: Proposal) -> QuerySet[User]:
    """Return the people for whom `needs` lists this proposal."""
    wait = Wait.objects.filter(proposal=proposal.pk, ended_at=None, party__in=NEEDS_A_PERSON).first()
    if wait is None:
        return User.objects.none()
    able = deciders(proposal).exclude(pk__in=wait.excused.values("pk"))
    if (asked := able.filter(pk__in=wait.asked.values("pk"))).exists() or wait.audience == Audience.NOBODY:
        return asked
    return able.filter(role=Role.ADMIN) if wait.audience == Audience.ADMINS else able


def deciders(proposal: Proposal) -> QuerySet[User]:
    """Return the people who can sign in and have access to the proposal."""
    if proposal.repository_id:
        own = Q(pk__in=User.objects.filter(repositories=proposal.repository_id).values("pk"))
    else:
        own = Q(pk=proposal.author_id)
    people = users_with_access().exclude(role=Role.AGENT)
    return people.filter(Q(role=Role.ADMIN) | Q(all_repositories=True) | own)


def _waiting(user: User, parties: Sequence[Party], among: QuerySet[Proposal] | None = None) -> QuerySet[Any]:
    turn = FilteredRelation("waits", condition=Q(waits__ended_at=None))
    # The subquery makes the database start from the open waits. With the join alone it reads every proposal.
    waits = Wait.objects.filter(ended_at=None, party__in=parties)
    rows = Proposal.objects.all() if among is None else among
    rows = rows.filter(access_filter(user, owner="author"), pk__in=waits.values("proposal"))
    rows = rows.annotate(turn=turn).filter(turn__party__in=parties)
    agent_waits = Q(turn__blocks_agent=True) | Q(turn__awaited_until__gt=timezone.now())
    return rows.annotate(
        agent_waits=Case(When(agent_waits, then=True), default=False), waiting_since=F("turn__started_at")
    )


def _is_for(user: User) -> Q:
    """Return a filter for the open waits that need this user. `people_needed` is the same rule."""
    if not user.can_review:
        return Q(pk__in=[])
    asked = Wait.asked.through.objects.filter(wait=OuterRef("turn__id"))
    excused = Wait.excused.through.objects.filter(wait=OuterRef("turn__id"))
    has_access = (
        Q(user__role=Role.ADMIN)
        | Q(user__all_repositories=True)
        | Q(user__repositories=F("wait__repository"))
        | Q(wait__repository=None, user=F("wait__proposal__author"))
    )
    present = asked.filter(has_access, user__in=users_with_access().exclude(role=Role.AGENT))
    audiences = [Audience.ANYONE, Audience.ADMINS] if user.is_admin else [Audience.ANYONE]
    is_open_to_user = Q(turn__audience__in=audiences) & ~Exists(present)
    return (Q(Exists(asked.filter(user=user))) | is_open_to_user) & ~Exists(excused.filter(user=user))
