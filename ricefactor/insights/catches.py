"""What the proof caught before a person looked. Each kind is a filter for proposals."""

from collections import defaultdict
from typing import Any, NamedTuple, TypeVar
from uuid import UUID

from django.db.models import Exists, Model, OuterRef, Q, QuerySet, TextField
from django.db.models.functions import Cast

from ricefactor.accounts.models import Role
from ricefactor.approvals.models import Comment, Decision, Proposal
from ricefactor.artifacts.models import Revision
from ricefactor.builds.models import BuildRound
from ricefactor.challenges.models import ChallengerFinding
from ricefactor.checks.models import CHECK_FAILED, CheckResult, Comparison, OldTestRun, Planting, Trial

M = TypeVar("M", bound=Model)

#: Each kind of catch, with its heading.
CATCHES = {
    "failed_check": "A check failed",
    "fixed_by_agent": "Sent back to its agent before review",
    "broken_page": "A page broke",
    "finding": "The challenger found a fault",
    "weakened_tests": "Weakened tests or a stub",
    "rewritten_tests": "Rewritten tests",
    "unnoticed_fault": "A planted fault went unnoticed",
    "secret": "A secret",
}
#: The flags that show a fault in a change. The others only say that a person should decide.
_WEAKENING_FLAGS = (
    "removed_test", "skipped_test", "weakened_assertion", "no_assertion", "always_true",
    "swallowed_assertion", "stub", "runner_detection", "runner_patch", "early_exit", "blanket_suppression",
    "lost_tests", "held_out_test_changed", "tests_miss_the_code",
)  # fmt: skip
#: The role in which an agent is told that its work fails the checks, or cannot be proposed.
_FIXING_ROLE = "test_solver"


class FlakyTest(NamedTuple):
    """A test that passed only on a retry. `test` is empty if the result does not name it."""

    repo: str
    check: str
    test: str


def catch_filters(changes: QuerySet[Proposal]) -> dict[str, Q]:
    """Return a filter for each of `CATCHES`, which holds for these changes."""
    failed = Trial.Status.FAILED
    walks = Comparison.objects.filter(artifact__in=changes.values("pk"), status=failed, error_code="")
    broken = [walk.pk for walk in walks.only("report").iterator() if walk.findings.broken]
    checks = CheckResult.objects.filter(status=failed, error_code=CHECK_FAILED, fails_on_base=False)
    return {
        "failed_check": _unprompted(checks),
        "fixed_by_agent": _unprompted(BuildRound.objects.filter(role=_FIXING_ROLE), "build__result"),
        "broken_page": Q(
            pk__in=_before_a_person(Comparison.objects.filter(pk__in=broken)).values("artifact")
        ),
        "finding": _unprompted(ChallengerFinding.objects.exclude(state=ChallengerFinding.State.DISMISSED)),
        "weakened_tests": _unprompted(_holding(Revision, "flags", *(f'"{f}"' for f in _WEAKENING_FLAGS))),
        "rewritten_tests": _unprompted(_holding(OldTestRun, "rewritten", '["')),
        "unnoticed_fault": _unprompted(_holding(Planting, "mutants", '"survived": [{')),
        "secret": _unprompted(_holding(Revision, "flags", '"secret"')),
    }


def was_checked() -> Q:
    """Return a filter for the changes on which some check ran to its end."""
    ended = Q(status=Trial.Status.PASSED) | Q(error_code=CHECK_FAILED)
    return Q(Exists(CheckResult.objects.filter(ended, artifact=OuterRef("pk"))))


def flaky_tests(changes: QuerySet[Proposal]) -> dict[FlakyTest, set[UUID]]:
    """Map each flaky test to the changes on which it needed a retry.

    Changes are counted, not results, because a landing's result repeats what the review's result said.
    """
    results = CheckResult.objects.filter(artifact__in=changes.values("pk"), flaky=True)
    found: dict[FlakyTest, set[UUID]] = defaultdict(set)
    for change, repo, check, tests in results.values_list(
        "artifact", "artifact__repository__name", "name", "tests__flaky"
    ):
        for test in tests or [""]:
            found[FlakyTest(repo, check, test)].add(change)
    return dict(found)


def _holding(model: type[Model], field: str, *parts: str) -> QuerySet[Any]:
    """Return the rows whose JSON field has one of these parts in its text. SQLite cannot search a list."""
    found = Q(*(("text__contains", part) for part in parts), _connector=Q.OR)
    return model._default_manager.alias(text=Cast(field, TextField())).filter(found)


def _unprompted(rows: QuerySet[Any], change: str = "artifact") -> Q:
    """Return a filter for the changes that had one of these rows before a person looked."""
    return Q(Exists(_before_a_person(rows.filter(**{change: OuterRef("pk")}), change)))


def _before_a_person(rows: QuerySet[M], change: str = "artifact") -> QuerySet[M]:
    """Keep the rows that are older than a person's first decision, comment or edit on their change."""
    earlier = Q(created_at__lte=OuterRef("created_at"))
    decisions = Decision.objects.filter(earlier, proposal=OuterRef(change)).exclude(user=None)
    comments = Comment.objects.filter(
        earlier, proposal=OuterRef(change), origin__in=(Comment.Origin.HERE, Comment.Origin.WRITER)
    ).exclude(author__role=Role.AGENT)
    edits = Revision.objects.filter(earlier, artifact=OuterRef(change)).exclude(amendment="")
    return rows.filter(~Exists(decisions), ~Exists(comments), ~Exists(edits))
