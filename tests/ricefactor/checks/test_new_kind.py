"""A new kind of evidence needs only a model, an `Evidence`, a template and its place in the rules."""

from importlib import import_module

import pytest
from django.apps import apps
from django.db import connection

from ricefactor.approvals.actions import approve, withdraw
from ricefactor.approvals.rulebook import rules
from ricefactor.checks import actions
from ricefactor.checks.evidence import Evidence, finish
from ricefactor.checks.finding import Finding
from ricefactor.checks.models import Trial
from ricefactor.runs.execution import execute
from tests.ricefactor.checks.test_gating import apply, busy_workers, status
from tests.ricefactor.cli.conftest import cli
from tests.ricefactor.mcp.conftest import call, connect
from tests.support.refusals import refused
from tests.support.repos import new_file_patch

__all__ = ["busy_workers", "call", "cli", "connect"]
PANEL = """{% for result in results %}<h2>Leftovers: {{ result.output }}</h2>
{% include "checks/override.html" with trial=result name=result.name %}{% endfor %}
{% include "checks/run_again.html" %}"""


@pytest.fixture(autouse=True)
def leftovers(database, settings, tmp_path):
    """Add a kind of evidence that fails a change with a TODO in its diff."""
    import_module(settings.ROOT_URLCONF)  # The API and the admin must not keep the kind after the test.

    class Leftover(Trial):
        class Meta:
            app_label = "checks"

    class Leftovers(Evidence):
        key, noun, model = "leftovers", "search", Leftover
        run_kind, run_title = "leftovers", "Search for {}"

        def planned(self, artifact):
            return [Leftover.queued(artifact, "todo", required=True)]

        def run(self, result, log):
            count = result.artifact.revision.diff.count("TODO")
            result.status, result.output = "failed" if count else "passed", f"{count} left"
            finish(result)

        def findings(self, results):
            return [Finding("failed", "Unfinished", each.output) for each in results if each.blocks]

    (templates := tmp_path / "templates" / "checks").mkdir(parents=True)
    (templates / "leftovers.html").write_text(PANEL)
    [engine] = settings.TEMPLATES
    settings.TEMPLATES = [{**engine, "DIRS": [*engine["DIRS"], templates.parent]}]
    with connection.schema_editor() as editor:
        editor.create_model(Leftover)
    rules().evidence.append(Leftovers())
    yield
    rules().evidence.pop()
    with connection.schema_editor() as editor:
        editor.delete_model(Leftover)
    del apps.all_models["checks"]["leftover"]
    apps.clear_cache()


def test_a_failure_is_shown_everywhere_and_blocks_until_overridden(
    propose, owner, agent, as_user, api, cli, call
):
    artifact = propose(new_file_patch("plan.txt", "TODO\n"))
    with refused("CHECK_FAILED"):
        approve(owner, artifact, artifact.digest)

    page = as_user(owner).get(artifact.get_absolute_url()).text
    for text in (
        'href="#leftovers"',
        'id="leftovers"',
        "Leftovers: 1 left",
        "Run again",
        "Reason to override",
    ):
        assert text in page
    assert "1 left" in as_user(owner).get("/?tab=attention").text
    [shown] = api(agent).get(f"/artifacts/{artifact.pk}/checks").json()["leftovers"]
    assert (shown["name"], shown["status"], shown["output"]) == ("todo", "failed", "1 left")
    printed = cli("check", "show", artifact.pk, status=1)
    assert "== todo\n1 left" in printed and "Unfinished" in printed
    assert call("wait_for_decision", id=str(artifact.pk), wait=0)["checks"] == [
        {"name": "todo", "status": "failed", "required": True, "output": "1 left"}
    ]

    actions.override(owner, artifact, artifact.digest, "todo", "Planned")
    assert "Search overridden" in cli("check", "show", artifact.pk)
    approve(owner, artifact, artifact.digest)
    assert apply(owner, artifact).status == "success"


def test_it_is_queued_awaited_run_again_and_cancelled(propose, owner, agent, busy_workers):
    artifact = propose()
    first = artifact.runs.get()
    assert (first.title, first.status) == (f"Search for todo: {artifact}", "queued")
    approve(owner, artifact, artifact.digest)
    assert status(artifact) == "pending"
    execute(first)
    assert status(artifact) == "approved"

    actions.run_again(agent, artifact)
    assert status(artifact) == "pending"
    withdraw(agent, artifact)
    assert artifact.runs.exclude(pk=first.pk).get().cancel_requested
