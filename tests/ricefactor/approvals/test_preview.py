"""What a policy would have approved, before it is saved."""

import pytest

from executor.code import ExecutionMode
from ricefactor.approvals import preview
from ricefactor.approvals.actions import approve, reject, request_changes
from ricefactor.approvals.models import Decision, Policy
from ricefactor.artifacts.actions import Submission, revise, submit, undo
from ricefactor.artifacts.running import start_run
from ricefactor.checks import configuration
from tests.support.repos import new_file_patch
from tests.support.sandbox import needs_sandbox

RULE = {"auto_approve_paths": ["docs/**"], "auto_approve_needs_checks": False}


def adding(path, *text):
    return Submission(patch=new_file_patch(path, *text).encode())


@pytest.fixture
def ask(api, owner, repo):
    return lambda **settings: api(owner).post(f"/repos/{repo.name}/policy/preview", **RULE | settings)


def test_each_proposal_is_listed_with_what_became_of_it(ask, api, agent, teammate, owner, repo, monkeypatch):
    def land(artifact):
        artifact.refresh_from_db()
        approve(teammate, artifact, artifact.review_digest)
        start_run(teammate, artifact, ExecutionMode.APPLY)
        artifact.refresh_from_db()

    names = ("landed", "undone", "rejected", "revised", "<open>")
    made = {name: submit(agent, repo, adding(f"docs/{at}.md"), name) for at, name in enumerate(names)}
    made["barred"] = submit(agent, repo, adding("new.py"), "barred")
    reject(teammate, made["rejected"], "No")
    submit(agent, repo, adding("docs/2.md"), "again")
    for name, path in (("revised", "code.py"), ("barred", "docs/barred.md")):
        request_changes(teammate, made[name], made[name].digest, "Not there")
        revise(agent, made[name], adding(path), name)
    for name in ("landed", "undone", "revised"):
        land(made[name])
    land(undo(teammate, made["undone"]))
    stored = (repo.audit_entries.count(), Decision.objects.count())

    found = ask().json()
    rows = {each["title"]: each for each in found["proposals"]}
    assert [(rows[name]["would_approve"], rows[name]["outcome"]) for name in names] == [
        (True, name.strip("<>")) for name in names
    ]
    assert {rows[name]["reason"] for name in ("again", "barred")} == {
        "A person had rejected it or sent it back."
    }
    assert found["summary"] == (
        "It would have approved 6 of the last 8 proposals: "
        "1 landed and undone, 1 rejected, 1 revised, 2 landed, 1 still open."
    )
    assert (
        ask(required_reviewers=[{"pattern": "docs/0.md", "reviewers": ["owner"]}]).json()["would_approve"]
        == 5
    )
    assert ask(auto_approve_needs_proving_test=True).json()["would_approve"] == 0
    assert "auto_approve_max_lines" in ask(auto_approve_max_lines=-1).json()["error"]["message"]

    assert (repo.audit_entries.count(), Decision.objects.count()) == stored
    assert not Policy.objects.exists()

    # Once saved, the rule decides on the open proposals as the preview said.
    api(owner).patch(f"/repos/{repo.name}/policy", **RULE)
    statuses = dict(repo.proposals.values_list("title", "status"))
    assert [statuses[name] for name in ("<open>", "again", "barred")] == ["approved", "pending", "pending"]
    monkeypatch.setattr(preview, "PROPOSALS", 2)
    assert [each["title"] for each in ask().json()["proposals"]][1:] == ["again"]


@needs_sandbox
def test_a_replaced_revision_is_judged_on_its_own_checks(ask, agent, owner, repo):
    configuration.save_check(owner, repo, "docs", command="test ! -e docs/bad.md")
    for title, paths in {"mended": ("bad", "good"), "spoiled": ("fine", "bad")}.items():
        artifact = submit(agent, repo, adding(f"docs/{paths[0]}.md"), title)
        revise(agent, artifact, adding(f"docs/{paths[1]}.md"), title)

    rows = ask(auto_approve_needs_checks=True).json()["proposals"]
    assert [(each["title"], each["would_approve"], each["outcome"]) for each in rows] == [
        ("spoiled", True, "revised"),
        ("mended", True, "open"),
    ]
