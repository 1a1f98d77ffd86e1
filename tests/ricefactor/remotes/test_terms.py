"""An approval covers all that lands with the files: the message, the authors and the target."""

import pytest

from executor.code import CommitInfo
from executor.code.port import ExecutionMode
from ricefactor.approvals.actions import approve, reject, request_changes
from ricefactor.artifacts.actions import describe
from ricefactor.artifacts.models import Artifact
from ricefactor.artifacts.running import start_run
from ricefactor.landing import queue
from ricefactor.landing.models import State
from ricefactor.landing.targets.pull_request import PullRequests
from ricefactor.repos.remotes import change_remote
from tests.ricefactor.remotes.conftest import process_queue, subjects
from tests.support.refusals import refused
from tests.support.repos import git
from tests.support.team import setting


@pytest.fixture
def artifact(edit):
    return edit(setting(1), title="Seen", description="Why")


def assert_needs_a_new_approval(artifact, old_digest, reviewer):
    artifact.refresh_from_db()
    assert artifact.status == "pending"
    with refused("NOT_APPROVED"):
        start_run(reviewer, artifact, ExecutionMode.APPLY)
    with refused("DIGEST_MISMATCH"):
        approve(reviewer, artifact, old_digest)


@pytest.mark.parametrize("field", ["title", "description"])
def test_new_words_need_a_new_approval(field, artifact, api, agent, teammate, land, origin, signed_in):
    path, reviewer = f"/artifacts/{artifact.pk}", api(teammate)
    seen = reviewer.get(path).json()["digest"]
    reviewer.post(f"{path}/approve", digest=seen)
    assert api(agent).patch(path, title="Seen", description="Why").json()["status"] == "approved"

    now = api(agent).patch(path, **{field: "[skip ci]"}).json()["digest"]

    assert_needs_a_new_approval(artifact, seen, teammate)
    page = signed_in.get(artifact.get_absolute_url()).text
    assert f"agent changed the {field}." in page and f'data-pinned="{now}"' in page
    shown = reviewer.post(f"{path}/approve", digest=now).json()
    assert [(each["digest"], each["voided"]) for each in shown["decisions"]] == [(seen, True), (now, False)]
    land(artifact)
    assert "[skip ci]" in git(origin, "log", "-1")


@pytest.mark.parametrize("route", ["/proposals/{}/approve/", "/artifacts/{}/approve-and-apply/"])
def test_a_page_that_showed_other_words_cannot_approve(route, artifact, agent, signed_in, origin):
    seen = artifact.review_digest
    describe(agent, artifact, "Unseen", None)
    page = signed_in.post(route.format(artifact.pk), {"digest": seen}, follow=True).text
    assert "not what you saw" in page and not artifact.decisions.exists()
    assert f'name="digest" value="{artifact.review_digest}"' in page


def test_every_approver_must_have_seen_the_words(artifact, policy, agent, teammate, owner):
    policy(approvers=2)
    approve(teammate, artifact, artifact.review_digest)
    describe(agent, artifact, "Unseen", None)
    approve(owner, artifact, artifact.review_digest)
    assert artifact.status == "pending"


def test_new_words_lift_no_objection_and_keep_comments(artifact, agent, teammate, api):
    path = f"/artifacts/{artifact.pk}"
    request_changes(teammate, artifact, artifact.review_digest, "No")
    describe(agent, artifact, "Please", None)
    api(teammate).post(f"{path}/comments", body="Here", path="settings.py", digest=artifact.review_digest)
    describe(agent, artifact, "Pretty please", None)
    shown = api(agent).get(path).json()
    assert (shown["status"], shown["comments"][0]["digest"]) == ("changes_requested", shown["digest"])


def test_policy_decides_again_and_remembers_a_rejection(edit, policy, agent, teammate):
    policy(auto_approve_paths=["*.py"], auto_approve_needs_checks=False)
    artifact = edit(setting(1))
    describe(agent, artifact, "Other", None)
    assert [bool(each.voided_at) for each in artifact.decisions.all()] == [True, False]
    reject(teammate, artifact, "No", artifact.review_digest)
    assert edit(setting(1), title="A third title").status == "pending"


@pytest.mark.parametrize(
    ("amend", "options", "branch"),
    [
        (["-m", "Unseen"], [], "main"),
        (["-m", "Seen\n\ncloses #1"], [], "main"),
        (["--no-edit", "--author=Other <other@example.invalid>"], [], "main"),
        ([], ["title=Unseen"], "main"),
        ([], ["description=closes #1"], "main"),
        ([], [], "release"),
    ],
    ids=["subject", "body", "author", "title option", "description option", "branch"],
)
def test_a_rebase_with_other_terms_needs_a_new_approval(amend, options, branch, clone, colleague, teammate):
    clone.commit("Seen", **setting(1))
    artifact = Artifact.objects.get(pk=clone.propose())
    approve(teammate, artifact, seen := artifact.review_digest)
    colleague.publish("By hand", {"other.txt": "x\n"})
    colleague.git("push", "-q", "origin", "HEAD:refs/heads/release")
    clone.git("pull", "-q", "--rebase")
    if amend:
        clone.git("commit", "-q", "--amend", *amend)
    clone.propose(f"revises={artifact.pk}", *options, branch=branch)
    assert_needs_a_new_approval(artifact, seen, teammate)


@pytest.mark.parametrize("options", [["title=Unseen"], []])
def test_the_same_commit_again_takes_new_words_as_a_change(options, clone, teammate):
    clone.commit("Seen", **setting(1))
    artifact = Artifact.objects.get(pk=clone.propose())
    approve(teammate, artifact, artifact.review_digest)
    clone.propose(f"revises={artifact.pk}", *options)
    artifact.refresh_from_db()
    assert (artifact.title, artifact.status) == (("Unseen", "pending") if options else ("Seen", "approved"))


def test_a_co_author_is_shown_and_covered(clone, teammate, api, signed_in):
    clone.commit("Seen", **setting(1))
    artifact = Artifact.objects.get(pk=clone.propose())
    approve(teammate, artifact, seen := artifact.review_digest)
    clone.git("commit", "-q", "--allow-empty", "-m", "x", "--author=Other <other@example.invalid>")
    clone.propose(f"revises={artifact.pk}", "description=")
    assert_needs_a_new_approval(artifact, seen, teammate)
    authors = api(teammate).get(f"/artifacts/{artifact.pk}").json()["commit_authors"]
    assert len(authors) == 2 and authors[0] == "Other <other@example.invalid>"
    assert "other@example.invalid" in signed_in.get(artifact.get_absolute_url()).text


@pytest.mark.parametrize("parent_has_landed", [False, True])
def test_leaving_a_parent_that_still_waits_needs_a_new_approval(parent_has_landed, clone, teammate, land):
    clone.commit("Lower", {"lower.txt": "x\n"})
    lower = Artifact.objects.get(pk=clone.propose())
    commit = clone.commit("Upper", **setting(1))
    upper = Artifact.objects.get(pk=clone.propose())
    approve(teammate, upper, upper.review_digest)
    if parent_has_landed:
        land(lower)
    clone.catch_up()
    clone.git("cherry-pick", commit)
    clone.propose(f"revises={upper.pk}")
    upper.refresh_from_db()
    assert (upper.parent, upper.status) == (None, "approved" if parent_has_landed else "pending")


def test_a_later_address_of_the_proposer_is_not_used(edit, agent, land, origin):
    agent.email = "seen@example.invalid"
    artifact = edit(setting(1))
    agent.email = "unseen@example.invalid"
    agent.save()
    land(artifact)
    assert git(origin, "log", "-1", "--format=%ae").strip() == "seen@example.invalid"


def test_the_words_of_a_queued_change_cannot_change_under_it(artifact, enqueue, agent, api, origin):
    [run] = enqueue(artifact)
    with refused("ALREADY_STARTED"):
        describe(agent, artifact, "Unseen", None)
    api(agent).post(f"/artifacts/{artifact.pk}/revisions", edits=[setting(1)], title="Unseen")
    process_queue(run, artifact)
    assert (run.status, artifact.status, subjects(origin)) == ("failure", "pending", [])


def test_an_approval_does_not_follow_a_move_to_another_remote(
    artifact, enqueue, owner, teammate, repo, origin
):
    [run], seen = enqueue(artifact), artifact.review_digest
    change_remote(owner, repo, url=str(origin).removesuffix(".git"))
    artifact.refresh_from_db()
    assert artifact.status == "approved"

    git(origin.parent, "clone", "-q", "--bare", origin, "production.git")
    change_remote(owner, repo, url=str(origin.parent / "production.git"))

    process_queue(run)
    assert (run.status, subjects(origin.parent / "production.git")) == ("failure", [])
    assert_needs_a_new_approval(artifact, seen, teammate)


def test_dropping_the_pull_request_needs_a_new_approval(artifact, policy, teammate):
    approve(teammate, artifact, seen := artifact.review_digest)
    policy(landing="pull_request")
    artifact.refresh_from_db()
    assert artifact.status == "approved"
    policy(landing="push")
    assert_needs_a_new_approval(artifact, seen, teammate)


def test_a_round_under_way_does_not_push_once_policy_wants_a_request(
    artifact, enqueue, policy, origin, monkeypatch
):
    passes, offered = queue.Queue._passes, []

    def change_policy_meanwhile(*args):
        policy(landing="pull_request")
        return passes(*args)

    def offer(target, tip, batch):
        offered.append(batch[0].landing.run)
        batch[0].landing.move_to(State.PULL_REQUEST)

    monkeypatch.setattr(queue.Queue, "_passes", change_policy_meanwhile)
    monkeypatch.setattr(PullRequests, "deliver", offer)
    runs = enqueue(artifact)
    process_queue()
    assert (subjects(origin), offered) == ([], runs)


@pytest.mark.parametrize(
    "forged",
    [
        "Approved-by: owner",
        "  approved-by : owner",
        "Approved\u2011by: owner",
        "Appro\u200bved-by\uff1a owner",
        "Approved by: owner",
        "Rice-Factor-Artifact: owner",
        "Reviewed-by: owner\n---\nmore",
        f"Reviewed-by: owner\n# {'-' * 24} >8 {'-' * 24}\nmore",
    ],
)
def test_a_description_cannot_forge_or_hide_our_trailers(forged, tmp_path):
    message = CommitInfo(f"Title\n\n{forged}", ["teammate"], {"Rice-Factor-Artifact": "id"}).text()
    (tmp_path / "message").write_text(message)
    trailers = git(tmp_path, "interpret-trailers", "--parse", "message").splitlines()
    assert trailers == ["Approved-by: teammate", "Rice-Factor-Artifact: id"]
    assert message.splitlines()[2].startswith(("> ", "Reviewed-by"))
