"""Walkthroughs show what a change does to the pages, and the demo shows that."""

import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from executor.browser.discovery import find_browser
from ricefactor.approvals.actions import approve
from ricefactor.artifacts.models import Artifact
from ricefactor.checks import actions, configuration
from ricefactor.checks.reports import Report
from ricefactor.demo.proposing import PROPOSALS, add_proposals
from ricefactor.demo.shop import add_walkthrough, open_shop
from ricefactor.lib.errors import Refusal
from ricefactor.runs import dispatch
from ricefactor.runs.execution import execute
from ricefactor.runs.models import Run
from tests.ricefactor.mcp.conftest import call, connect
from tests.support.repos import new_file_patch
from tests.support.sandbox import needs_sandbox

__all__ = ["call", "connect"]
pytestmark = [needs_sandbox, pytest.mark.skipif(not find_browser(), reason="no browser is installed")]
SERVE = f"test ! -e broken && {sys.executable} -m http.server --bind 127.0.0.1 $PORT"


@pytest.fixture
def walkthrough(owner, repo):
    def configure(*hosts, required=False, **options):
        steps = [{"action": "OPEN_PAGE", "parameters": {"url": "http://localhost:8000/"}}]
        configuration.save_environment(owner, repo, serve_command=SERVE)
        configuration.save_walkthrough(
            owner, repo, "Home", {"hosts": ["localhost:8000", *hosts], "steps": steps, **options}, required
        )

    return configure


def test_the_demo(owner, outsider, as_user, api, settings, tmp_path, monkeypatch):
    settings.RICEFACTOR_HOME = tmp_path
    monkeypatch.setattr(dispatch, "_execute_in_turn", lambda run: None)
    add_proposals(shop := open_shop(owner))
    add_walkthrough(shop)
    for kind in ("prepare", "check"):
        for run in Run.objects.filter(kind=kind):
            execute(run)
    demo = {name: Artifact.objects.get(title=title) for name, (_, title, _) in PROPOSALS.items()}
    assert {artifact.status for artifact in demo.values()} == {"pending"}
    assert [name for name in demo if demo[name].check_results.get().status != "passed"] == ["discount.diff"]
    assert [name for name in demo if demo[name].revision.flags] == ["shipping.diff"]
    assert demo["hours.txt"].revision.repairs

    grid = demo["grid.diff"]
    execute(grid.runs.get(kind="compare"))
    (comparison,) = api(owner).get(f"/artifacts/{grid.pk}/checks").json()["comparisons"]
    first = comparison["report"]["steps"][0]
    assert first["regions"]
    assert first["changed_ratio"] > 0.05
    assert comparison["verdict"] == "different"
    assert "1 console error" in as_user(owner).get("/").text
    page = as_user(owner).get(grid.get_absolute_url()).text
    assert page.index('id="verdict"') < page.index('id="diff"') < page.index("<rect")
    assert all(text in page for text in ("1 new console error", "<rect", first["after"]["image"]))
    image = f"/artifacts/{grid.pk}/comparisons/{comparison['id']}/{first['after']['image']}"
    assert as_user(owner).get(image).getvalue().startswith(b"\x89PNG")
    assert api(owner).get(image).getvalue().startswith(b"\x89PNG")
    assert as_user(outsider).get(image).status_code == 404


def test_an_unchanged_page_shows_nothing_new_and_reaches_no_other_server(walkthrough, propose, repo):
    asked = []

    class Neighbour(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)

    with HTTPServer(("127.0.0.1", 0), Neighbour) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        host = f"127.0.0.1:{server.server_port}"
        (repo.root / "index.html").write_text(
            f"<h1>Hi</h1><img src='http://{host}/'><script>oldFault()</script>"
        )
        walkthrough(host)
        report = Report.model_validate(propose().comparisons.get().report)
        server.shutdown()
    assert (len(report.steps), report.changed_steps, report.new_console_errors, asked) == (1, [], [], [])


def test_a_change_that_stops_the_app_is_shown_as_broken(walkthrough, propose, teammate, as_user):
    walkthrough()
    artifact = propose(new_file_patch("broken"))
    assert artifact.comparisons.get().status == "failed"
    assert "The app did not start" in as_user(teammate).get(artifact.get_absolute_url()).text


def test_with_no_browser_the_page_says_how_to_get_one(walkthrough, propose, teammate, as_user, monkeypatch):
    monkeypatch.setenv("RICEFACTOR_BROWSER_PATH", "/no/such/browser")
    walkthrough()
    assert "RICEFACTOR_BROWSER_PATH" in as_user(teammate).get(propose().get_absolute_url()).text


def test_each_viewport_and_scheme_is_seen_and_the_agent_gets_the_images(walkthrough, propose, repo, call):
    (repo.root / "index.html").write_text("<link rel=stylesheet href=s.css><h1>Hi</h1><button>Pay</button>")
    (repo.root / "s.css").write_text("")
    walkthrough(viewports=[{"width": 390}, {"width": 900}], colorSchemes=["dark"])
    rule = "@media (max-width: 400px) and (prefers-color-scheme: dark) { button { display: none } }\n"
    artifact = propose(f"--- a/s.css\n+++ b/s.css\n@@ -0,0 +1 @@\n+{rule}")

    [told] = call("wait_for_decision", id=str(artifact.pk), wait=0)["before_after"]
    [step] = told["changed_steps"]
    assert (told["verdict"], step["variant"], step["changes"][0]) == (
        "different",
        "390×720, dark",
        "Gone: button “Pay”",
    )
    assert [part.type for part in call.result("view_change", id=str(artifact.pk)).content] == [
        "text",
        "image",
        "image",
    ]


def test_a_required_walkthrough_blocks_when_nothing_was_seen(walkthrough, propose, repo, owner, as_user):
    (repo.root / "broken").touch()
    walkthrough(required=True)
    artifact = propose()

    page = as_user(owner).get(artifact.get_absolute_url()).text
    assert artifact.comparisons.get().verdict == "not_compared"
    assert ("Not compared" in page, "Broken" in page, "Looks the same" in page) == (True, False, False)
    with pytest.raises(Refusal, match="Walkthrough Home"):
        approve(owner, artifact, artifact.digest)
    actions.override(owner, artifact, artifact.digest, "Home", "The app is down on main too.")
    approve(owner, artifact, artifact.digest)
    assert artifact.status == "approved"


def test_a_comparison_from_before_the_strict_ones_is_never_called_the_same():
    step = {"title": "Open", "before": {}, "after": {}}
    assert [Report(version=number, steps=[step]).verdict for number in (1, 2)] == ["partial", "same"]


def test_adding_never_replaces(walkthrough, add_check, owner, repo, as_user):
    walkthrough()
    add_check("false")
    for route, fields in (
        ("checks", {"name": "tests", "command": "true", "timeout": 5}),
        ("walkthroughs", {"name": "Home", "plan": "hosts: [a]\nsteps: [{action: GET_DOM}]"}),
    ):
        assert (
            "one of that name already"
            in as_user(owner).post(f"/repositories/{repo.pk}/{route}/", fields).text
        )
    assert (repo.checks.get().command, repo.walkthroughs.get().plan["hosts"]) == ("false", ["localhost:8000"])
    page = (
        as_user(owner).post(f"/repositories/{repo.pk}/walkthroughs/", {"name": "New", "plan": "words"}).text
    )
    assert ("A plan has" in page, "plan: " in page) == (True, False)


def test_saving_the_environment_says_what_would_lapse(add_check, propose, owner, repo, as_user):
    add_check("false")
    artifact = propose()
    actions.override(owner, artifact, artifact.digest, "tests", "Known")
    assert (
        "1 override of a failed check will lapse"
        in as_user(owner).get(f"/repositories/{repo.pk}/environment/").text
    )
