"""The queries for changes, waits and charges. A figure and its list of rows use the same one."""

from collections.abc import Callable, Iterable
from functools import cached_property
from uuid import UUID

from django.db.models import Exists, F, FloatField, Func, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce

from ricefactor.approvals.models import FINAL, Proposal, Status
from ricefactor.approvals.turns.models import Wait
from ricefactor.artifacts.models import CHANGE_TYPES, Artifact, Revision
from ricefactor.builds.models import Build
from ricefactor.insights import catches
from ricefactor.insights.scope import Scope
from ricefactor.spending.models import Charge

#: Each figure that counts changes, with its heading.
FIGURES = {
    "proposed": "Proposed",
    "landed": "Landed",
    "open": "Still open",
    "dropped": "Rejected or withdrawn",
    "landed_without_revision": "Landed without a revision",
    "undone": "Landed and undone",
    "landed_with_cost": "Landed, with a recorded cost",
    "caught": "Caught before a person looked",
    **catches.CATCHES,
    "unchecked": "No check ran",
    "without_waits": "No wait was recorded",
}


class Changes:
    """The changes that were proposed in a scope. An undo is none, and a task counts only as its change."""

    def __init__(self, scope: Scope) -> None:
        is_undo = Exists(Artifact.objects.filter(pk=OuterRef("pk")).exclude(reverts=None))
        self.all = Proposal.objects.filter(scope.covers(), ~is_undo, type__in=CHANGE_TYPES)

    def filter_for(self, figure: str) -> Q:
        """Return the filter for one of `FIGURES`."""
        if figure in catches.CATCHES:
            return self._catches[figure]
        landed, ids = Q(status=Status.APPLIED), self.all.values_list("pk", flat=True)
        filters: dict[str, Callable[[], Q]] = {
            "proposed": lambda: Q(pk__isnull=False),
            "landed": lambda: landed,
            "open": lambda: ~Q(status__in=FINAL),
            "dropped": lambda: Q(status__in=(Status.REJECTED, Status.WITHDRAWN)),
            "landed_without_revision": lambda: landed & ~_was_revised(),
            "undone": lambda: landed & (_was_removed() | Q(pk__in=_reverted(ids))),
            "landed_with_cost": lambda: landed & (Q(Exists(_own_charges())) | Q(Exists(_builds_charges()))),
            "caught": lambda: Q(*self._catches.values(), _connector=Q.OR),
            "unchecked": lambda: ~catches.was_checked(),
            "without_waits": lambda: ~Q(Exists(Wait.objects.filter(proposal=OuterRef("pk")))),
        }
        return filters[figure]()

    @cached_property
    def _catches(self) -> dict[str, Q]:
        return catches.catch_filters(self.all)


def with_cost(changes: QuerySet[Proposal]) -> QuerySet[Proposal]:
    """Add `cost_usd`: all that was ever charged for a change and its builds, or None if nothing was."""

    def total(charges: QuerySet[Charge]) -> Subquery:
        return Subquery(charges.values(sum=Func(F("cost_usd"), function="SUM")), output_field=FloatField())

    own, builds = total(_own_charges()), total(_builds_charges())
    return changes.annotate(cost_usd=Coalesce(own + builds, own, builds))


def waits(scope: Scope) -> QuerySet[Wait]:
    """Return the waits that began in the scope, on proposals of any kind."""
    return Wait.objects.filter(scope.covers("started_at"))


def charges(scope: Scope) -> QuerySet[Charge]:
    """Return the charges that were made in the scope."""
    return Charge.objects.filter(scope.covers())


def _own_charges() -> QuerySet[Charge]:
    return Charge.objects.filter(proposal=OuterRef("pk"))


def _builds_charges() -> QuerySet[Charge]:
    builds = Build.objects.filter(result=OuterRef(OuterRef("pk")))
    return Charge.objects.filter(proposal__in=builds.values("pk"))


def _was_removed() -> Q:
    return Q(Exists(Artifact.objects.filter(pk=OuterRef("pk")).exclude(rewound_at=None)))


def _was_revised() -> Q:
    """Filter to changes that were sent again with other contents. A rebase or a repeat does not count."""
    same = Q(digest=OuterRef("digest")) | (Q(source=OuterRef("source")) & ~Q(source=b""))
    repeats = Revision.objects.filter(same, artifact=OuterRef("artifact"), number__lt=OuterRef("number"))
    later = Revision.objects.filter(artifact=OuterRef("pk"), number__gt=1, reprepared=False, same_as=[])
    return Q(Exists(later.filter(~Exists(repeats), merged=False).exclude(digest="")))


def _reverted(among: Iterable[UUID]) -> set[UUID]:
    """Return those for which `Artifact.landed_undo` finds an undo, with one query for each level of undos."""
    rows = Artifact.objects.filter(reverts__in=among).values_list("pk", "reverts", "status", "rewound_at")
    undos = {pk: change for pk, change, status, removed in rows if status == Status.APPLIED and not removed}
    taken_back = _reverted(list(undos)) if undos else set()
    return {change for pk, change in undos.items() if pk not in taken_back}
