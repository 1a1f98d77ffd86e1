"""Walkthroughs show what a change does to the pages, and the demo shows that."""

import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from executor.browser.discovery import find_browser
from ricefactor.artifacts.models import Artifact
from ricefactor.checks import configuration
from ricefactor.checks.reports import Report
from ricefactor.demo import PROPOSALS, create_demo
from ricefactor.runs import dispatch
from ricefactor.runs.execution import execute
from ricefactor.runs.models import Run
from tests.support.repos import new_file_patch
from tests.support.sandbox import needs_sandbox

pytestmark = [needs_sandbox, pytest.mark.skipif(not find_browser(), reason="no browser is installed")]
SERVE = f"test ! -e broken && {sys.executable} -m http.server --bind 127.0.0.1 $PORT"


@pytest.fixture
def walkthrough(owner, repo):
    def configure(*hosts):
        steps = [{"action": "OPEN_PAGE", "parameters": {"url": "http://localhost:8000/"}}]
        configuration.save_environment(owner, repo, serve_command=SERVE)
        configuration.save_walkthrough(
            owner, repo, "Home", {"hosts": ["localhost:8000", *hosts], "steps": steps}
        )

    return configure


def test_the_demo(owner, outsider, as_user, api, settings, tmp_path, monkeypatch):
    settings.RICEFACTOR_HOME = tmp_path
    monkeypatch.setattr(dispatch, "_execute_in_turn", lambda run: None)
    create_demo(owner)
    queued = Run.objects.count()
    create_demo(owner)
    assert (Artifact.objects.count(), Run.objects.count()) == (len(PROPOSALS), queued)
    for kind in ("prepare", "check"):
        for run in Run.objects.filter(kind=kind):
            execute(run)
    demo = {name: Artifact.objects.get(title=title) for name, title in PROPOSALS.items()}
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
    page = as_user(owner).get(grid.get_absolute_url()).text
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
