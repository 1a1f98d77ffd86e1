"""A history of ten changes in March 2026, made row by row. test_figures.py has its right figures."""

from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

from ricefactor.approvals.models import Comment, Decision, Proposal
from ricefactor.approvals.turns.models import Wait
from ricefactor.artifacts.models import Artifact, Revision
from ricefactor.builds.models import Build, BuildRound
from ricefactor.challenges.models import ChallengerFinding
from ricefactor.checks.models import CheckResult, Comparison, OldTestRun, Planting
from ricefactor.repos.models import Repository
from ricefactor.spending.models import Charge

PERIOD = {"since": "2026-03-01", "until": "2026-03-10"}
MINUTE = timedelta(minutes=1)
FAILED = {"status": "failed", "error_code": "CHECK_FAILED"}


def march(day, hour=12):
    return datetime(2026, 3, 1, tzinfo=UTC) + timedelta(days=day - 1, hours=hour)


def add(model, at, **fields):
    """A row that was created at that time."""
    row = model.objects.create(**fields)
    model.objects.filter(pk=row.pk).update(created_at=at)
    row.created_at = at
    return row


def make_history(owner, teammate, agent, repo):
    hidden = Repository.objects.create(name="hidden", path="/nowhere")

    def change(title, at, status, by="", model="", repository=repo, type="Diff", flags=(), **more):
        row = add(
            Artifact, at, title=title, status=status, written_by=by, model_name=model, repository=repository,
            author=teammate, type=type, **more,
        )  # fmt: skip
        row.current = revise(row, digest="first", source=b"first", flags=list(flags), after=0)
        row.save()
        return row

    def revise(row, after=5, **fields):
        number = row.revisions.count() + 1
        fields = {"digest": f"digest {number}", "source": b"source %d" % number, "is_patch": True, **fields}
        at = row.created_at + after * MINUTE
        return add(Revision, at, artifact=row, number=number, author=teammate, **fields)

    def result(model, row, after=1, **fields):
        if model is not ChallengerFinding:
            fields = {"name": "unit", "status": "passed", **fields}
        add(model, row.created_at + after * MINUTE, artifact=row, **fields)

    def task(row, at):
        fields = {
            "written_by": "claude",
            "type": "Task",
            "status": "applied",
            "task": "Do it",
            "title": "Task",
        }
        return add(Build, at, repository=repo, author=teammate, result=row, **fields)

    def charge(row, at, cost, by="claude", model="opus", **fields):
        fields = {"purpose": "task", "person": teammate, "repository": row.repository, **fields}
        add(Charge, at, proposal=row, cost_usd=cost, agent=by, model_name=model, **fields)

    def wait(row, party, start, minutes, person=None):
        end = None if minutes is None else start + minutes * MINUTE
        fields = {
            "party": party,
            "started_at": start,
            "ended_at": end,
            "person": person,
            "verdict": "Waiting",
        }
        Wait.objects.create(proposal=row, repository=row.repository, **fields)

    def undo(row, status="applied"):
        return change(f"Undo: {row}", march(7), status, reverts=row)

    fixed = change("fixed", march(1, 0), "applied", "claude", "opus")
    its_task = task(fixed, march(1, 0))
    add(BuildRound, march(1, 0), build=its_task, role="test_solver", seconds=1, cost_usd=1)
    charge(its_task, march(1, 0), 2)
    charge(fixed, march(1), 0.5, "breaker", "haiku", purpose="challenge", person=None)
    for _ in ("in review", "at landing"):
        result(CheckResult, fixed, flaky=True, tests={"flaky": ["test_a"]})

    rebased = change("rebased", march(2), "applied", "claude", "opus")
    revise(rebased, same_as=["first"])
    revise(rebased, reprepared=True)
    revise(rebased, digest="first")
    revise(rebased, source=b"first")
    revise(rebased, digest="")
    its_task = task(rebased, march(0))
    add(BuildRound, march(0), build=its_task, role="implementer", seconds=1, cost_usd=1)
    charge(its_task, march(0), 1)
    charge(its_task, march(2), 0.25)
    result(CheckResult, rebased, flaky=True, tests={"flaky": ["test_b<i>", "test_a"]})

    revised = change("revised", march(2, 13), "applied", "claude", "sonnet")
    result(CheckResult, revised, **FAILED)
    add(Decision, march(2, 14), proposal=revised, user=teammate, verdict="request_changes")
    revise(revised, after=90)
    charge(task(revised, march(2)), march(2), 3, model="sonnet", person=owner, is_own_key=True)
    undo(revised)

    flagged = change("flagged", march(3), "rejected", "claude", "sonnet", flags=["secret", "skipped_test"])
    charge(task(flagged, march(3)), march(3), 1.25, model="sonnet", purpose="build")

    redone = change("redone", march(4), "applied", "codex")
    add(Decision, march(4), proposal=redone, rule="Small change", verdict="approve")
    result(CheckResult, redone, **FAILED)
    undo(undo(redone))

    removed = change("removed", march(4, 13), "applied", "codex", rewound_at=march(20))

    innocent = change("innocent", march(5), "pending", "codex", flags=["new_dependency"])
    result(CheckResult, innocent, fails_on_base=True, **FAILED)
    result(CheckResult, innocent, status="failed", error_code="SETUP_FAILED")
    result(ChallengerFinding, innocent, state="dismissed")
    result(Planting, innocent, mutants={"unit": {"caught": 3, "survived": []}})
    result(OldTestRun, innocent)
    result(Comparison, innocent, status="failed", report={"before_error": "Down", "after_error": "Down"})
    add(Comment, march(5) + 2 * MINUTE, proposal=innocent, author=teammate, body="This looks wrong")
    result(CheckResult, innocent, after=3, **FAILED)

    faulty = change("faulty", march(11, 0) - MINUTE, "changes_requested", "codex")
    add(Comment, faulty.created_at, proposal=faulty, author=agent, body="Ready")
    result(ChallengerFinding, faulty)
    result(Planting, faulty, mutants={"unit": {"survived": [{"path": "a.py", "line": 1}]}})
    result(OldTestRun, faulty, rewritten=["test_old"])
    result(Comparison, faulty, status="failed", report={"after_error": "Down"})

    by_hand = change("by hand", march(6), "applied")
    undo(by_hand, "pending")
    withdrawn = change("withdrawn", march(6, 13), "withdrawn")
    add(Decision, march(6, 14), proposal=withdrawn, user=teammate, verdict="request_changes")
    result(ChallengerFinding, withdrawn, after=120)

    # None of these is one of the period's changes.
    early = change("early", march(1, 0) - MINUTE, "applied", "claude", "opus")
    result(CheckResult, early, flaky=True, tests={"flaky": ["test_b<i>"]})
    change("late", march(11, 0), "applied", "claude", "opus")
    change("plan", march(5), "applied", "codex", type="BrowserPlan")
    gave_up = task(None, march(8))
    charge(gave_up, march(8), 0.75)
    secret = change("hidden change", march(5), "applied", "hidden-agent", "hidden-model", hidden)
    result(CheckResult, secret, flaky=True, tests={"flaky": ["hidden_test"]})
    charge(secret, march(5), 100, "hidden-agent", "hidden-model")

    Wait.objects.all().delete()
    wait(fixed, "checks", march(1, 0), 2)
    wait(fixed, "reviewer", march(1, 1), 10, teammate)
    wait(rebased, "reviewer", march(2), 60, owner)
    wait(revised, "reviewer", march(2, 13), 20, teammate)
    wait(revised, "author", march(2, 14), 30)
    wait(revised, "reviewer", march(2, 15), 10, teammate)
    wait(flagged, "reviewer", march(3), 240)
    wait(gave_up, "answer", march(8), 5, teammate)
    wait(early, "reviewer", early.created_at, 999, teammate)
    wait(secret, "reviewer", march(5), 999, owner)
    assert Proposal.objects.count() == 23
    return SimpleNamespace(innocent=innocent, removed=removed, wait=wait)
