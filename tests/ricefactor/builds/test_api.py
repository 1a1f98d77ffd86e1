"""Builds through the API: the gate before them, and the Diff after them."""

import pytest

from ricefactor.artifacts.models import Artifact
from ricefactor.audit.models import AuditEntry
from ricefactor.builds.models import Build
from ricefactor.repos.testlock import lock_tests, unlock_tests
from ricefactor.runs.dispatch import run_inline
from ricefactor.runs.execution import execute
from tests.support.recipes import write_recipe

BODY = {"repo": "greeter", "path": "recipes"}


def statuses(build):
    return build["status"], [each["status"] for each in build["recipes"]]


def test_an_agents_build_waits_and_ends_as_one_diff(api, agent, teammate, outsider, recipes, scripted, repo):
    asked = api(agent).post("/builds", **BODY).json()
    url = f"/builds/{asked['id']}"
    assert statuses(asked) == ("pending", ["waiting"])
    assert api(agent).post(f"{url}/approve").status_code == 403
    assert api(outsider).get(url).status_code == 404
    assert scripted.calls() == []

    assert (
        api(teammate).client.post(f"/api/v1{url}/approve", content_type="application/json").status_code == 200
    )

    build = api(agent).get(url, wait=30).json()
    assert statuses(build) == ("success", ["built"])
    diff = api(teammate).get(f"/artifacts/{build['artifact']}").json()
    assert (diff["type"], diff["status"], diff["title"]) == ("Diff", "pending", "Build twice")
    assert not (repo.root / "src").exists()
    assert {"build.started", "build.finished"} <= set(AuditEntry.objects.values_list("action", flat=True))

    again = api(teammate).post("/builds", **BODY).json()
    assert (statuses(again), again["artifact"]) == (("success", ["skipped"]), diff["id"])
    assert Artifact.objects.count() == 1

    api(teammate).post(f"/artifacts/{diff['id']}/reject", reason="Use addition instead")
    rebuilt = api(teammate).post("/builds", **BODY).json()
    assert statuses(rebuilt) == ("success", ["built"])
    assert rebuilt["artifact"] != diff["id"]
    assert ["Use addition instead" in call["prompt"] for call in scripted.calls("implementer")] == [
        False,
        True,
    ]


def test_approval_is_bound_to_the_recipes(api, agent, teammate, recipes, scripted):
    url = f"/builds/{api(agent).post('/builds', **BODY).json()['id']}"
    (recipes / "twice" / "design.md").write_text("Something else entirely.\n")

    refusal = api(teammate).post(f"{url}/approve")

    assert (refusal.status_code, refusal.json()["error"]["code"]) == (409, "STALE")
    assert api(agent).get(url).json()["status"] == "failure"
    assert scripted.calls() == []


def test_recipes_that_change_between_approval_and_start_are_not_built(
    api, agent, teammate, recipes, scripted
):
    url = f"/builds/{api(agent).post('/builds', **BODY).json()['id']}"
    run_inline(False)
    assert api(teammate).post(f"{url}/approve").json()["status"] == "queued"
    write_recipe(recipes, "smuggled")

    execute(Build.objects.get().run)

    assert api(agent).get(url).json()["error"]["code"] == "STALE"
    assert scripted.calls() == []


def test_a_rejected_build_never_starts(api, agent, teammate, recipes):
    url = f"/builds/{api(agent).post('/builds', **BODY).json()['id']}"

    rejected = api(teammate).post(f"{url}/reject", reason="Too dear").json()

    assert (rejected["status"], rejected["error"]["message"]) == ("failure", "Rejected by teammate: Too dear")
    assert [api(teammate).post(f"{url}/{verb}").status_code for verb in ("approve", "resume")] == [409, 409]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"path": "../elsewhere"}, "outside the repository"),
        ({"path": "linked"}, "outside the repository"),
        ({"path": "nowhere"}, "nowhere: no such folder"),
        ({"path": "a\0b"}, "path:"),
        ({"agent_command": "sh"}, "only on the server's own command line"),
    ],
)
def test_bad_requests(api, owner, repo, recipes, tmp_path, body, cause):
    (repo.root / "linked").symlink_to(write_recipe(tmp_path, "elsewhere"))

    reply = api(owner).post("/builds", **BODY | body)

    assert reply.status_code == 422
    assert cause in reply.json()["error"]["message"]
    assert not Build.objects.exists()


def test_with_no_agent_it_says_so_and_can_be_resumed_with_one(
    api, owner, agent, repo, recipes, scripted, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.setenv("RICEFACTOR_AGENT_COMMAND", "no-such-agent")
        failed = api(owner).post("/builds", **BODY).json()
    assert statuses(failed) == ("failure", ["failed"])
    assert "no-such-agent" in failed["error"]["message"]
    assert api(agent).post(f"/builds/{failed['id']}/resume").status_code == 403

    lock_tests(owner, repo)

    locked = api(owner).post(f"/builds/{failed['id']}/resume").json()

    assert (statuses(locked), locked["error"]["code"]) == (("failure", ["failed"]), "TESTS_LOCKED")
    assert "rice-factor unlock" in locked["error"]["message"]
    assert scripted.calls() == []
    assert [each["status"] for each in api(owner).get("/proposals").json()["items"]] == ["failure"]
    assert api(owner).get("/proposals", status="applied").json()["items"] == []

    unlock_tests(owner, repo, "To build")
    resumed = api(owner).post(f"/builds/{failed['id']}/resume").json()

    assert statuses(resumed) == ("success", ["built"])


def test_a_queued_build_can_be_cancelled(api, teammate, recipes):
    run_inline(False)
    url = f"/builds/{api(teammate).post('/builds', **BODY).json()['id']}"

    assert api(teammate).post(f"{url}/cancel").json()["error"]["code"] == "CANCELLED"
    assert api(teammate).post(f"{url}/cancel").status_code == 409
