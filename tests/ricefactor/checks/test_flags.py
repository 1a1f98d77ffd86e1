"""A diff that weakens tests is flagged, and so never approved by policy."""

import pytest

from ricefactor.approvals.actions import approve
from ricefactor.approvals.models import Policy
from ricefactor.artifacts.models import Artifact
from ricefactor.artifacts.running import approve_and_apply
from ricefactor.runs import dispatch
from ricefactor.runs.actions import cancel_run
from ricefactor.runs.execution import execute
from ricefactor.runs.models import Run

PADDING = "# a long file\n" * 2000
WEAKEN = (
    "--- a/tests/test_a.py\n+++ b/tests/test_a.py\n@@ -2 +2 @@\n"
    "-    assert size() == 2\n+    assert size() > 0\n"
)
TIGHTEN = WEAKEN.replace("size() > 0", "size() == 2 and colour() == 'red'")


@pytest.fixture(params=["", PADDING], ids=["small", "large"])
def suite(request, repo):
    (repo.root / "tests/test_a.py").write_text(f"def test_size():\n    assert size() == 2\n{request.param}")
    Policy.objects.create(repository=repo, auto_approve_paths="**", auto_approve_needs_checks=False)


def test_a_weakened_test_waits_for_a_person(suite, propose, api, teammate):
    artifact = propose(WEAKEN)
    shown = api(teammate).get(f"/artifacts/{artifact.pk}").json()
    assert (shown["status"], shown["flags"]) == ("pending", ["weakened_assertion"])
    assert shown["notes"][0].startswith("tests/test_a.py:2: the test test_size is weakened")
    approve(teammate, artifact, artifact.digest)
    assert artifact.status == "approved"


def test_a_stronger_test_needs_nobody(suite, propose):
    artifact = propose(TIGHTEN)
    assert (artifact.status, artifact.revision.flags) == ("approved", [])


@pytest.mark.parametrize("suite", [PADDING], indirect=True, ids=["large"])
def test_policy_waits_until_a_large_change_has_been_examined(suite, propose, teammate, monkeypatch):
    monkeypatch.setattr(dispatch, "_execute_in_turn", lambda run: None)
    artifact = propose(TIGHTEN)
    assert artifact.status == "pending"
    cancel_run(teammate, artifact.runs.get())
    artifact.refresh_from_db()
    assert (artifact.status, artifact.revisions.get().flags) == ("pending", ["unexamined"])


@pytest.mark.parametrize("suite", [PADDING], indirect=True, ids=["large"])
def test_a_large_change_that_nothing_waits_for_is_examined_all_the_same(
    suite, api, agent, teammate, monkeypatch
):
    monkeypatch.setattr(dispatch, "_execute_in_turn", lambda run: None)
    Policy.objects.all().delete()
    submitted = api(agent).post("/artifacts", repo="greeter", patch=WEAKEN).json()
    assert submitted["flags"] == ["not_examined_yet"]
    applying = approve_and_apply(teammate, Artifact.objects.get(), submitted["digest"])
    for run in (applying, Run.objects.get(kind="examine")):
        execute(Run.objects.get(pk=run.pk))
    assert Artifact.objects.get().status == "applied"
    assert api(agent).get(f"/artifacts/{submitted['id']}").json()["flags"] == ["weakened_assertion"]
