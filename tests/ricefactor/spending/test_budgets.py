"""Past a monthly budget, new agent work waits, says why, and goes on by itself."""

from datetime import UTC, datetime, timedelta
from importlib import import_module

import pytest
from click.testing import CliRunner
from django.apps import apps
from django.utils import timezone

from ricefactor.approvals.actions import approve, request_changes
from ricefactor.approvals.models import Status
from ricefactor.approvals.turns import Wait
from ricefactor.audit.models import AuditEntry
from ricefactor.builds.actions import cancel_build
from ricefactor.builds.tasking import request_task
from ricefactor.cli.main import main
from ricefactor.runs.dispatch import run_inline
from ricefactor.runs.execution import execute
from ricefactor.runs.worker import next_run
from ricefactor.spending import budgets
from ricefactor.spending.actions import set_budget
from ricefactor.spending.charging import Meter
from ricefactor.spending.holding import held_runs, review_holds
from ricefactor.spending.models import Budget, Charge
from tests.ricefactor.challenges.conftest import challenger, hands_in, one_run_a_side, repo
from tests.support.sandbox import needs_sandbox

__all__ = ["challenger", "one_run_a_side", "repo"]


def turn(proposal):
    return Wait.objects.get(proposal=proposal.pk, ended_at=None)


@needs_sandbox
def test_a_task_and_its_waking_wait_until_the_budget_is_raised_or_the_month_turns(
    add_coder, model, owner, teammate, repo, api, signed_in
):
    add_coder()
    set_budget(owner, repo, 0)
    build, why = request_task(teammate, repo, "Make it"), "The monthly budget of greeter ($0.00) is used up."
    shown = api(teammate).get(f"/builds/{build.pk}").json()
    assert (shown["status"], model.requests, next_run("builds")) == ("queued", [], None)
    assert shown["waiting_reason"] == f"{why} This goes on when an admin raises it."
    assert (turn(build).party, turn(build).reason) == ("budget", shown["waiting_reason"])
    assert all(why in signed_in.get(path).text for path in (build.get_absolute_url(), "/budgets/"))

    set_budget(owner, repo, 5)
    build.refresh_from_db()
    assert (build.state, build.waiting_reason, len(model.requests)) == ("success", "", 1)

    set_budget(owner, teammate, 1)
    Meter(build, teammate, Charge.Purpose.TASK, "coder")(1, "")
    request_changes(owner, build.result, build.result.digest, "Again")
    build.refresh_from_db()
    assert ("budget of teammate ($1.00)" in build.waiting_reason, len(model.requests)) == (True, 1)
    assert (turn(build).party, budgets.why_wait(repo, owner)) == ("budget", "")

    Charge.objects.update(created_at=budgets.month_start() - timedelta(seconds=1))
    review_holds()
    build.refresh_from_db()
    assert (build.state, build.result.revision.number) == ("success", 2)


def test_work_that_waits_for_a_worker_is_held_by_the_charge_that_uses_up_its_budget(add_coder, owner, repo):
    add_coder()
    run_inline(False)
    set_budget(owner, repo, 1)
    first, second = request_task(owner, repo, "One"), request_task(owner, repo, "Two")
    picked, meter = next_run("builds"), Meter(first, owner, Charge.Purpose.TASK, "coder")
    for _ in range(10):
        assert not held_runs().exists()
        meter(0.1, "")
    assert (held_runs().count(), next_run("builds"), execute(picked)) == (2, None, False)
    assert turn(second).party == "budget"

    cancel_build(owner, first)
    set_budget(owner, repo, None)
    assert (first.was_stopped, next_run("builds"), turn(second).party) == (True, second.run, "checks")


@needs_sandbox
def test_the_challenger_waits_and_is_charged_to_the_proposal(challenger, owner, agent, repo, propose, api):
    challenger(hands_in(cost_usd=0.4), challenger_blocks=True)
    set_budget(owner, agent, 0)
    artifact = propose()
    [waiting] = api(owner).get(f"/artifacts/{artifact.pk}/checks").json()["challenges"]
    assert (waiting["outcome"], held_runs().get().kind, Charge.objects.count()) == ("queued", "challenge", 0)
    assert turn(artifact).party == "budget"
    shown = CliRunner().invoke(main, ["challenge", "show", str(artifact.pk)])
    assert "The challenger waits. The monthly budget of agent" in shown.output

    set_budget(owner, agent, None)
    call = artifact.challenges.get().call
    charged = Charge.objects.values_list("proposal", "person", "purpose", "cost_usd")
    assert (call.cost_usd, list(charged)) == (0.4, [(artifact.pk, agent.pk, "challenge", 0.4)])

    Charge.objects.all().delete()  # No stored release has a challenger, so its upgrade is tried here.
    import_module("ricefactor.spending.migrations.0002_earlier_costs").add_charges(apps, None)
    assert list(charged.all()) == [(artifact.pk, agent.pk, "challenge", 0.4)]


@needs_sandbox
def test_a_challenge_stops_waiting_once_its_change_has_landed(challenger, owner, agent, repo, propose):
    challenger(hands_in(cost_usd=0.4))
    set_budget(owner, agent, 0)
    artifact = propose()
    run = held_runs().get()
    approve(owner, artifact, artifact.digest)
    artifact.move_to(Status.APPLIED)
    review_holds()
    run.refresh_from_db()
    assert (run.is_active, Charge.objects.count()) == (False, 0)


def test_budgets_are_set_on_the_page_in_the_api_and_by_command(owner, teammate, outsider, repo, api, client):
    admin = api(owner)
    for amount in (-1, 1_000_001, 0.001, "5", True, float("nan"), float("inf")):
        assert admin.post("/budgets", repo="greeter", monthly_usd=amount).status_code == 422, amount
    assert admin.post("/budgets", repo="greeter", user="teammate", monthly_usd=1).status_code == 422
    assert admin.post("/budgets", user="nobody", monthly_usd=1).status_code == 404
    for _ in range(2):
        answer = admin.post("/budgets", repo="greeter", monthly_usd=20).json()
    assert answer == {"repo": "greeter", "user": None, "monthly_usd": 20, "spent_usd": 0, "used_up": False}

    client.force_login(owner, "django.contrib.auth.backends.ModelBackend")
    refused = client.post("/budgets/", {"holder": f"user-{outsider.pk}", "monthly_usd": "-7"})
    assert 'value="-7"' in refused.text
    client.post("/budgets/", {"holder": f"user-{outsider.pk}", "monthly_usd": "7.50"})
    said = CliRunner().invoke(main, ["budget", "set", "0", "--user", "teammate"]).output
    assert said == "teammate: $0.00 a month, and $0.00 spent this month, so new agent work waits.\n"

    def seen_by(user):
        return [each["repo"] or each["user"] for each in api(user).get("/budgets").json()["items"]]

    assert (seen_by(teammate), seen_by(outsider)) == (["greeter", "teammate"], ["outsider"])
    client.post("/budgets/", {"holder": f"repository-{repo.pk}"})
    assert list(Budget.objects.values_list("monthly_usd", flat=True)) == [7.5, 0]
    audited = AuditEntry.objects.filter(action__startswith="budget.").order_by("pk")
    assert [each.details["monthly_usd"] for each in audited] == [20, 7.5, 0, None]


@pytest.mark.parametrize(
    ("now", "renewal"), [((2027, 12, 31, 23), (2028, 1, 1)), ((2028, 2, 1), (2028, 3, 1))]
)
def test_a_month_is_a_calendar_month_in_utc(monkeypatch, now, renewal):
    monkeypatch.setattr(timezone, "now", lambda: datetime(*now, tzinfo=UTC))
    assert budgets.next_month() == datetime(*renewal, tzinfo=UTC)
