"""A worker that is slow, and not dead, keeps its runs."""

import fcntl
from datetime import timedelta

import pytest
from django.utils import timezone

from ricefactor.runs import leases
from ricefactor.runs.execution import execute, requeue_abandoned
from ricefactor.runs.jobs import job
from ricefactor.runs.models import Run


@pytest.fixture
def during(owner):
    """Execute a run with only one attempt, as a browser session has, whose handler is the given function."""

    def during(handler):
        job("test-lease", queue="code", attempts=1)(handler)
        execute(run := Run.objects.create(kind="test-lease", queue="code", requested_by=owner))
        run.refresh_from_db()
        return run

    return during


def test_a_late_renewal_does_not_cost_this_process_its_own_run(during):
    def late(run, log):
        Run.objects.update(lease_expires_at=timezone.now() - timedelta(hours=1))
        requeue_abandoned()

    assert during(late).status == "success"


def test_a_run_that_another_machine_queued_again_is_taken_back(during):
    def overtaken(run, log):
        Run.objects.update(status="queued", lease_expires_at=None)
        leases.renew_lease(log)
        assert (log.cancelled.is_set(), Run.objects.get().status) == (False, "running")

    run = during(overtaken)

    assert (run.status, run.errors) == ("success", [])


def test_a_run_that_another_worker_claimed_is_left_to_it(during):
    stopped = []

    def replaced(run, log):
        Run.objects.update(attempts=2)
        leases.renew_lease(log)
        stopped.append(log.cancelled.is_set())
        raise OSError("It was stopped.")

    run = during(replaced)

    assert (stopped, run.status, run.errors) == ([True], "running", [])


@pytest.mark.parametrize(
    ("is_alive", "late", "status"), [(True, 60, "running"), (True, 180, "queued"), (False, -10, "queued")]
)
def test_a_process_of_the_same_home_gets_more_time_while_it_lives(is_alive, late, status, settings, owner):
    leases.process_name()
    expired = timezone.now() - timedelta(seconds=late)
    run = Run.objects.create(
        kind="check", queue="checks", status="running", attempts=1, worker="other", lease_expires_at=expired
    )
    with (settings.RICEFACTOR_HOME / "processes/other").open("w") as mark:
        if is_alive:
            fcntl.flock(mark, fcntl.LOCK_EX)
        requeue_abandoned()

    run.refresh_from_db()
    assert run.status == status
