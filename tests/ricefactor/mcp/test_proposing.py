"""An agent takes a change from proposal to repository."""

import base64

import pytest

from ricefactor.approvals.actions import approve
from ricefactor.artifacts.models import Artifact
from ricefactor.repos.actions import add_repository
from tests.support.repos import APP, PATCH, git, make_repository


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_a_patch_is_applied_only_once_approved(connect, agent, teammate, repo, mode):
    call = connect(agent, mode=mode)
    made = call("propose", patch=PATCH, title="Welcome people")
    assert (made["status"], made["files"], made["missing"]) == (
        "pending",
        ["app.py"],
        ["It needs 1 approval."],
    )
    assert made["url"].endswith(f"/artifacts/{made['id']}/")
    assert call.failing("apply", id=made["id"])["error"]["code"] == "NOT_APPROVED"
    assert (repo.root / "app.py").read_text() == APP

    approve(teammate, Artifact.objects.get(), made["digest"])
    assert call("apply", id=made["id"], dry_run=True)["status"] == "approved"
    assert (repo.root / "app.py").read_text() == APP
    applied = call("apply", id=made["id"], commit=True)

    assert applied["status"] == "applied"
    assert applied["run"]["result"]["commit"] == git(repo.root, "rev-parse", "HEAD").strip()
    assert (repo.root / "app.py").read_text() == APP.replace("Hello", "Welcome")
    assert call("apply", id=made["id"])["run"]["id"] == applied["run"]["id"]
    assert "Applied." in call("read_text", id=made["id"], part="log")["text"]


def test_a_plan_is_shown_as_the_diff_it_gives(call):
    files = [{"path": "util.py", "description": "Helpers", "kind": "source"}]
    plan = {"artifact_type": "ScaffoldPlan", "artifact_version": "1.0", "payload": {"files": files}}
    made = call("propose", artifact=plan, patch="", files=None)
    assert "+++ b/util.py" in call("read_text", id=made["id"], part="diff")["text"]


def test_an_unusable_patch_is_an_error_that_a_revision_corrects(call):
    refused = call.failing("propose", patch=PATCH.replace("'Hello, '", "'Howdy, '"))
    assert (refused["status"], refused["error"]["code"]) == ("invalid", "CONTEXT_NOT_FOUND")
    assert "revise" in refused["next"]
    revised = call("revise", id=refused["id"], patch_base64=base64.b64encode(PATCH.encode()).decode())
    assert (revised["status"], revised["revision"]) == ("pending", 2)


def test_a_revision_voids_the_approval(call, proposed, teammate):
    approve(teammate, proposed, proposed.digest)
    assert call("revise", id=str(proposed.pk), patch=PATCH.replace("Welcome", "Hi"))["status"] == "pending"
    assert call.failing("apply", id=str(proposed.pk))["error"]["code"] == "NOT_APPROVED"


def test_a_stale_proposal_is_prepared_again(call, proposed, repo):
    (repo.root / "app.py").write_text(APP + "# more\n")
    assert call("wait_for_decision", id=str(proposed.pk))["status"] == "stale"
    assert call("revise", id=str(proposed.pk))["status"] == "pending"


def test_a_failed_apply_says_why(call, proposed, teammate, repo):
    (repo.root / "app.py").write_text(APP + "# uncommitted\n")
    made = call("propose", patch=PATCH)
    approve(teammate, Artifact.objects.get(pk=made["id"]), made["digest"])
    assert call.failing("apply", id=made["id"], commit=True)["run"]["error"]["code"] == "UNCOMMITTED_CHANGES"


def test_with_several_repositories_the_call_or_the_connection_names_one(connect, owner, repo, tmp_path):
    add_repository(owner, "other", make_repository(tmp_path / "other"))
    call = connect(owner)
    for named in ({}, {"repo": "nope"}):
        assert (
            "Choose from: greeter, other."
            in call.failing("propose", patch=PATCH, **named)["error"]["message"]
        )
    assert call("propose", patch=PATCH, repo="greeter")["repo"] == "greeter"
    assert connect(owner, path="/mcp/?repo=other")("propose", patch=PATCH)["repo"] == "other"
    listed = call("list_work", repo="other")
    assert (listed["repositories"], len(listed["proposals"])) == (["greeter", "other"], 1)


def test_wrong_arguments_are_named(call):
    for tool, arguments, words in [
        ("propose", {}, "exactly one of patch"),
        ("propose", {"diff": PATCH}, "The arguments of propose are title, patch"),
        ("propose", {"artifact": {"artifact_type": "ScaffoldPlan", "payload": {}}}, "files"),
        ("apply", {}, "id: Field required"),
        ("apply", {"id": "\x00"}, "There is no artifact"),
        ("wait_for_decision", {"id": "abcd", "wait": -1}, "wait: "),
        ("read_text", {"id": "abcd", "part": "all"}, "'diff', 'checks'"),
    ]:
        assert words in call.failing(tool, **arguments)["error"]["message"]
