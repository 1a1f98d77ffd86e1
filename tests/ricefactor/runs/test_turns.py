"""One repository's load is not everyone's."""

import pytest

from ricefactor.approvals.actions import withdraw
from ricefactor.artifacts.actions import Submission, revise
from ricefactor.checks.models import Check
from ricefactor.lib.slots import Slots
from ricefactor.repos.actions import add_repository
from ricefactor.runs import worker
from ricefactor.runs.dispatch import dispatch, run_inline
from ricefactor.runs.execution import execute
from ricefactor.runs.jobs import job
from ricefactor.runs.models import LogLine, Run
from tests.support.repos import PATCH, make_repository


@pytest.fixture
def executed(monkeypatch):
    """The runs that `process_queue("checks")` executes, in order, with one slot."""
    runs = []
    job("test-turn", queue="checks")(lambda run, log: runs.append(run))
    job("test-anywhere", queue="checks", needs_repository=False)(lambda run, log: runs.append(run))
    monkeypatch.setattr(worker, "_slots", {"checks": Slots(1)})
    monkeypatch.setattr(worker, "_last_started", {})
    return runs


def queued(repository, kind="test-turn"):
    return Run.objects.create(kind=kind, queue="checks", repository=repository)


def test_repositories_take_turns(owner, repo, tmp_path, executed):
    quiet = add_repository(owner, "quiet", make_repository(tmp_path / "quiet"))
    *busy, late = [queued(repository) for repository in [repo] * 50 + [quiet]]

    worker.process_queue("checks")

    assert {run.repository for run in executed[:2]} == {repo, quiet}
    assert executed == [busy[0], late, *busy[1:]]


def test_runs_that_cannot_execute_here_hold_up_no_others(repo, executed):
    repo.root.rename(repo.root.with_name("moved"))
    left = [queued(None, "from-a-later-release"), *(queued(repo) for _ in range(30))]
    possible = [queued(repo, "test-anywhere"), queued(None)]

    worker.process_queue("checks")

    assert executed == possible
    assert set(Run.objects.filter(status="queued")) == set(left)


def test_without_redis_a_queued_run_wakes_only_its_own_worker_queue(
    repo, settings, monkeypatch, django_capture_on_commit_callbacks
):
    def queue_a_run(*_):
        with django_capture_on_commit_callbacks(execute=True):
            dispatch(queued(repo))

    settings.REDIS_URL, started = "", []
    run_inline(False)
    monkeypatch.setattr(worker, "_slots", {"checks": Slots(1), "code": Slots(1)})
    monkeypatch.setattr(worker, "_start_task", started.append)
    monkeypatch.setattr(worker, "_repeat", queue_a_run)

    worker._poll()

    assert started == ["checks"]


def test_superseded_checks_are_not_run(repo, propose, agent):
    Check.objects.create(repository=repo, name="unit", command="true")
    run_inline(False)
    artifact = propose()
    revise(agent, artifact, Submission(patch=PATCH.replace("Welcome", "Hi").encode()))
    withdraw(agent, artifact)
    assert [execute(run) for run in Run.objects.all()] == [True, True]
    assert not LogLine.objects.filter(text="$ true").exists()
