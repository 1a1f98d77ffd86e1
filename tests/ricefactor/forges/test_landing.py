"""Landing a pull request by the forge's merge, and recording what people merge there."""

import pytest

from executor.code import Edit
from executor.forges import ForgeUnavailable
from executor.forges.gitea import Gitea
from ricefactor.approvals.actions import approve, withdraw
from ricefactor.artifacts.actions import Submission, revise, undo
from ricefactor.checks.models import Check
from ricefactor.landing.actions import open_request
from ricefactor.landing.follow import fetch_and_follow
from ricefactor.landing.queue import Queue
from ricefactor.landing.watching import keep_up_with
from ricefactor.lib.defusing import defused
from ricefactor.runs.dispatch import run_inline
from ricefactor.runs.execution import execute
from ricefactor.runs.models import Run
from ricefactor.runs.worker import next_run
from tests.ricefactor.forges.conftest import Pull
from tests.support.installation import eventually
from tests.support.refusals import refused
from tests.support.team import setting

BOTH = {"enable_status_check": True, "status_check_contexts": ["rice-factor/proof", "rice-factor/approval"]}


@pytest.fixture
def pull(colleague, poll):
    opened = colleague.open("Turn on one", **setting(1))
    poll()
    return opened


def tip_of(hosted):
    return hosted.api("GET", "/branches/main")["commit"]["id"]


def entries(repo, action):
    return list(repo.audit_entries.filter(action=action).exclude(details__has_key="code"))


def during_the_checks(monkeypatch, act):
    """Do something once, after the queue has merged a change and before it delivers it."""
    passes, acts = Queue._passes, [act]

    def passes_after(*args):
        while acts:
            acts.pop()()
        return passes(*args)

    monkeypatch.setattr(Queue, "_passes", passes_after)


def test_the_forge_merges_the_approved_commit_once_the_merge_has_passed(
    check, colleague, maintainer, poll, land, hosted, repo, monkeypatch
):
    check("true")
    pull = colleague.open("Turn on one", **setting(1))
    poll()
    moved = []

    def move_and_protect():
        moved.append(maintainer.publish("By hand", **setting(5)))
        hosted.protect(**BOTH)

    during_the_checks(monkeypatch, move_and_protect)
    [run] = land(artifact := pull.artifact)
    assert (run.errors, run.status, artifact.status) == ([], "success", "applied")
    merge = hosted.api("GET", f"/git/commits/{tip_of(hosted)}")
    assert [each["sha"] for each in merge["parents"]] == [*moved, pull.head]
    assert (artifact.commit, artifact.landings.get().overtaken) == (merge["sha"], 1)
    assert hosted.api("GET", f"/branches/{pull.branch}")["commit"]["id"] == pull.head
    poll()
    [entry] = entries(repo, "artifact.executed")
    assert (entry.details["approved_by"], entries(repo, "landing.unchecked")) == (["teammate"], [])


def test_a_request_with_an_image_lands_and_can_be_undone_under_the_default_policy(
    check, colleague, maintainer, poll, land, hosted, teammate
):
    check("test -s logo.png")
    pull = colleague.open("Add the logo", {"logo.png": b"\x89PNG\0\0"})
    poll()
    assert pull.statuses()["rice-factor/proof"]["status"] == "success"
    assert "binary_file" in pull.artifact.revision.flags
    maintainer.publish("By hand", **setting(5))
    [run] = land(artifact := pull.artifact)
    assert (run.errors, artifact.commit) == ([], tip_of(hosted))
    assert undo(teammate, artifact).status == "pending"


def test_landing_waits_for_a_recheck_that_the_branch_requires(
    check, colleague, maintainer, poll, enqueue, hosted, repo
):
    check("true")
    Check.objects.update(required=False)  # So the queue does not run it.
    pull = colleague.open(**setting(1))
    poll()
    maintainer.publish("By hand", **setting(5))
    hosted.protect(**BOTH)
    [run] = enqueue(pull.artifact)
    run_inline(False)
    execute(Run.objects.get(kind="land"))
    run.refresh_from_db()
    assert (run.errors, run.result["state"]) == ([], "blocked")
    assert pull.artifact.can_be_recalled()
    execute(next_run("checks"))
    run_inline()
    keep_up_with(repo, patiently=False)
    assert (pull.artifact.status, pull.artifact.commit) == ("applied", tip_of(hosted))


def test_a_head_that_moves_meanwhile_is_not_merged(pull, land, hosted, monkeypatch):
    before = tip_of(hosted)
    during_the_checks(monkeypatch, lambda: pull.push("Unreviewed", **setting(2)))
    [run] = land(pull.artifact)
    assert (run.status, tip_of(hosted), pull.artifact.status) == ("failure", before, "pending")


def test_a_refusal_gives_the_forges_reason_and_the_approval_holds(pull, land, hosted):
    hosted.protect(required_approvals=1)
    [run] = land(artifact := pull.artifact)
    assert (run.error_code, artifact.status) == ("FORGE_MERGE_REFUSED", "approved")
    assert "approvals" in run.errors[0]


@pytest.mark.parametrize("first", ["poll", "queue"])
def test_a_merge_whose_answer_is_lost_is_recorded_once(first, pull, land, repo, poll, hosted, monkeypatch):
    merge = Gitea.merge

    def merge_and_fail(*args):
        merge(*args)
        raise ForgeUnavailable("No answer.")

    monkeypatch.setattr(Gitea, "merge", merge_and_fail)
    [run] = land(artifact := pull.artifact)
    assert run.is_active
    if first == "queue":
        Run.objects.filter(kind="land").delete()
        keep_up_with(repo)
        run.refresh_from_db()
        assert run.status == "success"
    poll(run, artifact)
    assert (run.status, artifact.status, artifact.commit) == ("success", "applied", tip_of(hosted))
    assert [each.details["approved_by"] for each in entries(repo, "artifact.executed")] == [["teammate"]]


@pytest.mark.parametrize("is_draft", [False, True])
def test_a_review_there_lands_it_if_the_policy_says_so(is_draft, pull, policy, reviewer, poll, hosted, land):
    policy(apply_on_approval=True)
    reviewer.review(pull)
    if is_draft:
        pull.change(title="WIP: Turn on one")
        poll()
        assert (pull.artifact.status, pull.artifact.landings.count()) == ("approved", 0)
        assert pull.artifact.waits.get(ended_at=None).code == "DRAFT"
        with refused("DRAFT"):
            land(pull.artifact)
        pull.change(title="Turn on one")
    poll()
    assert (pull.artifact.status, pull.artifact.commit) == ("applied", tip_of(hosted))


def test_a_review_and_a_rebase_between_two_polls_are_applied_and_can_be_undone(
    pull, reviewer, poll, repo, teammate
):
    pull.push("Turn on five", **setting(5))
    poll()
    reviewer.review(pull)
    reviewer.merge(pull, "rebase")
    fetch_and_follow(repo)  # The branch is seen to hold it before the forge is polled.
    poll()
    [entry] = entries(repo, "artifact.executed")
    assert (pull.artifact.status, entry.details["merged_by"]) == ("applied", reviewer.name)
    assert reviewer.name in entry.details["approved_by"][0]
    assert undo(teammate, pull.artifact).revision.change.after == pull.artifact.revision.change.before


@pytest.mark.parametrize("case", ["no review", "a later commit", "a later commit, taken back"])
def test_a_merge_without_approval_is_recorded_as_such(
    case, pull, colleague, poll, repo, teammate, api, client
):
    approved = pull.head
    if case != "no review":
        approve(teammate, pull.artifact, pull.artifact.review_digest)
        pull.push("Unreviewed", **setting(2))
    colleague.merge(pull, "squash")
    if case.endswith("taken back"):
        colleague.clone.git("push", "-q", "--force", "origin", f"{approved}:refs/heads/{pull.branch}")
    poll()
    poll()
    shown = api(teammate).get(f"/artifacts/{pull.artifact.pk}").json()
    assert (shown["status"], shown["error"]["code"]) == ("applied", "MERGED_WITHOUT_APPROVAL")
    [entry] = entries(repo, "artifact.merged_without_approval")
    assert (entry.details["merged_by"], entries(repo, "artifact.executed")) == (colleague.name, [])
    client.force_login(teammate)
    assert "Merged without approval" in client.get(pull.artifact.get_absolute_url()).content.decode()


def test_work_that_is_opened_at_once_grows_by_commits_and_closes_only_its_issue(
    edit, agent, poll, hosted, maintainer, reviewer, land, policy
):
    policy(follow_pull_requests=False)
    ours, other = (hosted.api("POST", "/issues", title=title)["number"] for title in ("Ours", "Other"))
    artifact = edit(setting(1), title=f"Fixes #{other}", description=f"Closes #{other}, @{reviewer.name}")
    open_request(artifact, closes=ours)
    poll(artifact)
    poll()
    [opened] = hosted.api("GET", "/pulls")
    assert opened["body"].endswith(f"Closes #{ours}") and artifact.pull_request["url"] == opened["html_url"]

    def revised(*edits):
        revise(agent, artifact, Submission(edits=[Edit(**each) for each in edits]))
        poll(artifact)
        maintainer.clone.git("fetch", "-q")
        head, *parents = maintainer.clone.git("log", "-1", "--format=%H %P", f"origin/{branch}").split()
        return head, parents

    branch = opened["head"]["ref"]
    second, parents = revised(setting(2))
    assert parents == [opened["head"]["sha"]]
    moved = maintainer.publish("By hand", **setting(7))
    third, parents = revised(setting(3))
    assert parents == [second, moved]

    eventually(lambda: third in maintainer.clone.git("ls-remote", "origin", "refs/pull/*"))
    reviewer.review(Pull(maintainer, opened["number"], branch, third))
    poll(artifact)
    assert artifact.status == "approved"
    [run] = land(artifact)
    assert (run.errors, artifact.status, artifact.commit) == ([], "applied", tip_of(hosted))
    maintainer.clone.git("fetch", "-q")
    assert maintainer.clone.git("diff", third, "origin/main") == ""
    eventually(lambda: hosted.api("GET", f"/issues/{ours}")["state"] == "closed")
    assert hosted.api("GET", f"/issues/{other}")["state"] == "open"


def test_a_request_that_someone_else_opens_from_our_branch_is_theirs(edit, poll, hosted, colleague, reviewer):
    colleague.api("POST", "/branches", new_branch_name="release", old_branch_name="main")
    open_request(artifact := edit(setting(1)))
    poll()
    [opened] = hosted.api("GET", "/pulls")
    branch, head = opened["head"]["ref"], opened["head"]["sha"]
    reviewer.review(Pull(colleague, opened["number"], branch, head), "REQUEST_CHANGES")
    made = colleague.api("POST", "/pulls", title="Backport", head=branch, base="release")
    poll(artifact)
    backport = Pull(colleague, made["number"], branch, head).artifact
    assert artifact.status == "changes_requested"
    assert (backport.is_followed, backport.branch) == (True, "release")


def test_a_change_to_ci_is_not_pushed_before_a_person_approves(edit, poll, hosted, teammate, agent):
    artifact = edit({"path": ".woodpecker.yml", "old": "", "new": "steps: []\n"})
    open_request(artifact)
    poll(artifact)
    assert ".woodpecker.yml" in artifact.pull_request["held"]
    assert [each["name"] for each in hosted.api("GET", "/branches")] == ["main"]
    approve(teammate, artifact, artifact.review_digest)
    poll(artifact)
    assert (artifact.pull_request["held"], len(hosted.api("GET", "/pulls"))) == ("", 1)
    withdraw(agent, artifact)
    poll(artifact)
    assert (artifact.pull_request["state"], hosted.api("GET", "/pulls?state=open")) == ("closed", [])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Fixes #3", "Fixes see #3"),
        ("closed: team/shop#3", "closed: see team/shop#3"),
        (
            "Resolves https://example.com/team/shop/issues/3",
            "Resolves see https://example.com/team/shop/issues/3",
        ),
        ("Implements issue #3", "Implements see issue #3"),
        ("Closes GL-3, fixes [issue:4]", "Closes see GL-3, fixes see [issue:4]"),
        ("Ask @ann, or ann@example.com", "Ask @ ann, or ann@example.com"),
        ("Fix the fixture of #3", "Fix the fixture of #3"),
    ],
)
def test_unapproved_words_close_nothing_and_mention_nobody(text, expected):
    assert defused(text, visibly=True) == expected
    assert ("\u2060" in defused(text)) == (text != expected)
