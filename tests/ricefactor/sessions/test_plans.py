import re

import pytest

from executor.code.port import ExecutionMode
from ricefactor.approvals.actions import approve
from ricefactor.artifacts.actions import find_artifact
from ricefactor.artifacts.running import start_run
from ricefactor.lib.errors import Refusal
from ricefactor.screenshots.actions import set_baseline
from ricefactor.screenshots.models import Screenshot
from ricefactor.sessions.models import Session
from tests.executor.browser.conftest import step
from tests.ricefactor.sessions.conftest import plan


@pytest.fixture
def browse(agent, teammate):
    def browse(artifact, mode=ExecutionMode.APPLY):
        if artifact.status == "pending":
            approve(teammate, artifact, artifact.digest)
        run = start_run(agent, artifact, mode)
        run.refresh_from_db()
        artifact.refresh_from_db()
        return run

    return browse


def test_a_plan_runs_only_once_approved_and_only_once(propose, browse, agent, site):
    url = site.page("<h1>Hi</h1>")
    artifact = propose(plan(site, step("OPEN_PAGE", url=url), step("ASSERT_TEXT", text="Hi")))
    with pytest.raises(Refusal, match="not approved"):
        start_run(agent, artifact, ExecutionMode.APPLY)
    assert browse(artifact, ExecutionMode.DRY_RUN).status == "success"
    assert site.requests == []

    run = browse(artifact)

    session = Session.objects.get()
    assert (run.status, run.result, artifact.status) == ("success", {"sessionId": str(session.pk)}, "applied")
    assert (session.status, session.step_count, Screenshot.objects.count()) == ("closed", 2, 2)
    with pytest.raises(Refusal, match="already applied"):
        browse(artifact)
    assert site.hits(url) == 1


def test_a_malformed_plan_is_refused_before_review(propose, site):
    with pytest.raises(Refusal, match=r"steps\[1\]: INPUT_TEXT needs the parameter text"):
        propose(plan(site, step("RELOAD"), step("INPUT_TEXT", selector="p")))


def test_a_missing_secret_stops_the_plan_before_it_starts(propose, browse, site):
    run = browse(propose(plan(site, step("OPEN_PAGE", url="/"), secrets=["api-key"])))

    assert "RICEFACTOR_BROWSER_SECRET_API_KEY" in run.errors[0]
    assert site.requests == []


def test_a_missing_secret_or_login_is_noted_before_anyone_approves(propose, site):
    notes = propose(plan(site, step("OPEN_PAGE", url="/"), secrets=["api-key"], login="shop")).revision.notes

    assert "RICEFACTOR_BROWSER_SECRET_API_KEY" in notes[0]
    assert notes[1:] == ["agent has no saved login named shop."]


def test_a_baseline_decides_whether_a_plan_passes(propose, browse, teammate, site):
    site.page("<body style=background:navy>", "/")
    envelope = plan(
        site, step("OPEN_PAGE", url="/"), step("ASSERT_SCREENSHOT", baseline="home"), step("RELOAD")
    )
    artifact = propose(envelope)

    first = browse(artifact)
    assert (first.error_code, artifact.status) == ("BASELINE_NOT_FOUND", "approved")
    assert first.errors[0].startswith("Step 2 (Check that the page differs")
    assert (Session.objects.get().status, Session.objects.get().step_count) == ("failed", 2)

    set_baseline(teammate, Screenshot.objects.last(), "home")
    assert browse(artifact).status == "success"

    site.page("<body style=background:gold>", "/")
    assert "100.00% of the page differs" in browse(propose(envelope)).errors[0]


def test_a_plan_that_failed_after_acting_needs_a_new_approval(propose, browse, agent, teammate, client, site):
    order = site.page("Sold out")
    site.page("Closed", "/")
    steps = [step("CLICK", selector="button", timeout=0), step("ASSERT_TEXT", text="Thanks", timeout=0)]
    artifact = propose(plan(site, step("OPEN_PAGE", url="/"), *steps))
    assert (browse(artifact).error_code, artifact.status) == ("SELECTOR_NOT_FOUND", "approved")

    site.page(f"<form method=post action={order}><button>Order</button></form>", "/")
    assert (browse(artifact).error_code, artifact.status) == ("ASSERTION_FAILED", "pending")

    with pytest.raises(Refusal, match="not approved"):
        start_run(agent, artifact, ExecutionMode.APPLY)
    assert site.hits(order) == 1
    client.force_login(teammate)
    assert "was not undone" in client.get(artifact.get_absolute_url()).text
    approve(teammate, artifact, artifact.digest)
    assert browse(artifact, ExecutionMode.DRY_RUN).status == "success"


def test_a_session_is_saved_as_a_plan_and_replayed(open_as, browse, teammate, site):
    order = site.page("Thanks")
    session = open_as(teammate, repo="greeter", variables={"item": "tea"})
    session.ok(
        "OPEN_PAGE", url=site.page(f"<form action={order}><input name=item><button>Order</button></form>")
    )
    reference = re.search(r'"Order" \[ref=(\w+)', session.ok("GET_SNAPSHOT")["metadata"]["snapshot"])[1]
    session.send("CLICK_ELEMENT", selector="#mistake", timeout=0)
    session.ok(
        "BATCH", steps=[step("INPUT_TEXT", selector="input", text="${item}"), step("CLICK", ref=reference)]
    )
    session.ok("IF", condition=step("ASSERT_TEXT", text="Thanks"), then=[step("ASSERT_URL", url="item=tea")])
    session.client.delete(session.path)

    saved = find_artifact(
        teammate, session.client.post(f"{session.path}/plan", title="Order tea").json()["id"]
    )

    actions = [item["action"] for item in saved.revision.envelope.to_dict()["payload"]["steps"]]
    assert (saved.status, actions) == ("pending", ["OPEN_PAGE", "INPUT_TEXT", "CLICK_ELEMENT", "IF"])
    assert not Screenshot.objects.disposable().exists()
    assert browse(saved).errors == []
    assert site.hits(order) == 2
