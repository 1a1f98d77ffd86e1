"""The team renames the default branch, or force-pushes a landed change away."""

import shutil

import pytest

from executor.repositories import PushRefusedError, Remote
from ricefactor.artifacts.actions import undo
from ricefactor.artifacts.models import Artifact
from ricefactor.landing.branches import watch_idle_remotes
from ricefactor.repos.models import Repository
from ricefactor.repos.remotes import change_remote, fetch_if_possible
from tests.ricefactor.remotes.conftest import process_queue, subjects
from tests.support.installation import eventually
from tests.support.refusals import refused
from tests.support.repos import git
from tests.support.team import setting


def test_proposals_follow_a_renamed_default_branch(edit, land, enqueue, origin, repo, clone, teammate):
    land(landed := edit(setting(1), title="Landed"))
    [run] = enqueue(waiting := edit(setting(2), title="Waiting"))
    git(origin, "branch", "topic")
    git(origin, "branch", "-m", "main", "trunk")
    new = edit(setting(3), title="New")
    process_queue(run, waiting, landed)

    assert [(each.branch, each.status) for each in (new, waiting)] == [("trunk", "pending")] * 2
    assert run.error_code == "BRANCH_REPLACED" and "now trunk" in waiting.terms_change
    assert "ref: refs/heads/trunk" in clone.git("ls-remote", "--symref", "origin", "HEAD")
    assert repo.audit_entries.filter(action="branch.replaced").count() == 1
    land(waiting, new, undo(teammate, landed))
    assert subjects(origin, "trunk") == ["Landed", "Waiting", "New", "Undo: Landed"]


def test_a_push_that_arrived_just_before_the_rename_is_recorded(edit, land, origin, monkeypatch):
    push = Remote.push

    def push_and_lose_the_answer(*args, **options):
        push(*args, **options)
        git(origin, "branch", "-m", "main", "trunk")
        raise PushRefusedError("The connection was closed.")

    monkeypatch.setattr(Remote, "push", push_and_lose_the_answer)
    [run] = land(artifact := edit(setting(1)))
    assert (run.status, artifact.status) == ("success", "applied")
    assert artifact.commit == git(origin, "rev-parse", "trunk").strip()


@pytest.mark.parametrize("moves_head", [True, False])
def test_a_replaced_default_branch_is_followed(edit, origin, moves_head):
    git(origin, "branch", "next")
    git(origin, "update-ref", "-d", "refs/heads/main")
    if moves_head:
        git(origin, "symbolic-ref", "HEAD", "refs/heads/next")
    assert edit(setting(1)).branch == "next"


@pytest.mark.parametrize("is_from_an_earlier_release", [False, True])
def test_a_chosen_branch_is_not_replaced(owner, origin, repo, notice, is_from_an_earlier_release):
    git(origin, "branch", "develop")
    change_remote(owner, repo, branch="develop")
    if is_from_an_earlier_release:
        Repository.objects.update(follows_default=None)
        notice()
    git(origin, "branch", "-D", "develop")
    notice(repo)
    assert repo.branch == "develop"


def test_a_rewind_is_recorded_and_shown(edit, land, origin, repo, notice, signed_in, api, teammate):
    land(kept := edit(setting(1)), removed := edit(setting(2)))
    git(origin, "update-ref", "refs/heads/main", kept.commit)
    shutil.rmtree(repo.root)
    notice()
    notice(kept, removed)

    [entry] = repo.audit_entries.filter(action="branch.rewound")
    assert (entry.details["commit"], kept.rewound_at) == (removed.commit, None)
    page = signed_in.get(removed.get_absolute_url()).text
    assert "Removed from its branch" in page and "/undo/" not in page
    assert all("Removed" in signed_in.get(path).text for path in ("/?tab=applied", "/queue/"))
    assert api(teammate).get(f"/artifacts/{removed.pk}").json()["error"]["code"] == "REMOVED_FROM_BRANCH"
    with refused("NOT_APPLIED"):
        undo(teammate, removed)

    git(origin, "update-ref", "refs/heads/main", removed.commit)
    notice(removed)
    assert removed.rewound_at is None and repo.audit_entries.filter(action="branch.restored").exists()


@pytest.mark.parametrize("has", ["the landed commit", "its own commit", "nothing else", "a merge"])
def test_a_push_that_brings_a_removed_change_back_is_flagged(clone, colleague, land, origin, has):
    clone.commit("Leak\n\nOld words", {"leak.txt": "oops\n"})
    land(Artifact.objects.get(pk=clone.propose()))
    if has != "its own commit":
        clone.catch_up()
    git(origin, "update-ref", "refs/heads/main", "main~1")
    if has == "a merge":
        colleague.publish("By hand", **setting(3))
        clone.git("pull", "-q", "--no-rebase", "--no-edit")
    elif has != "nothing else":
        clone.commit("Turn on one", **setting(1))
    again = Artifact.objects.get(pk=clone.propose())

    assert again.title == ("Bring back: Leak" if has in ("nothing else", "a merge") else "Turn on one")
    assert (again.status, again.description, again.revision.flags) == ("pending", "", ["removed_change"])
    assert "leak.txt" in again.revision.files and "“Leak”" in again.revision.notes[0]


def test_a_rewind_is_noticed_while_nothing_is_open(edit, land, origin, repo, transactional_db):
    land(edit(setting(1)))
    git(origin, "update-ref", "refs/heads/main", "main~1")
    Repository.objects.update(fetched_at=None)
    watch_idle_remotes()
    eventually(repo.audit_entries.filter(action="branch.rewound").exists)


def test_two_undos_at_once_make_one_proposal(edit, land, teammate, monkeypatch):
    land(artifact := edit(setting(1)))

    def let_another_overtake(repository):
        monkeypatch.setattr("ricefactor.artifacts.actions.fetch_if_possible", fetch_if_possible)
        undo(teammate, artifact)

    monkeypatch.setattr("ricefactor.artifacts.actions.fetch_if_possible", let_another_overtake)
    assert undo(teammate, artifact) == artifact.undos.get()


def test_an_undo_that_a_union_merge_cancels_says_so(edit, land, teammate, colleague):
    colleague.publish("Start a log", {".gitattributes": "log merge=union\n", "log": "old\n"})
    land(artifact := edit({"path": "log", "old": "old\n", "new": "ours\nold\n"}))
    land(edit({"path": "log", "old": "old\n", "new": "later\nold\n"}))
    undone = undo(teammate, artifact)
    undone.refresh_from_db()
    assert undone.status == "stale" and "merge=union keeps them" in undone.stale_reason


def test_a_removal_that_a_union_merge_cancels_does_not_count_as_landed(edit, land, colleague):
    colleague.publish("Start a log", {".gitattributes": "log merge=union\n", "log": "wrong\nold\n"})
    removal = edit({"path": "log", "old": "wrong\n", "new": ""})
    run = land(edit({"path": "log", "old": "wrong\n", "new": "later\nwrong\n"}), removal)[1]
    removal.refresh_from_db()
    assert (run.status, removal.status) == ("failure", "stale")


def test_a_change_is_undone_only_once(edit, land, teammate, signed_in):
    land(artifact := edit(setting(1)))
    assert "/undo/" in signed_in.get(artifact.get_absolute_url()).text
    land(undone := undo(teammate, artifact))
    assert "/undo/" not in signed_in.get(artifact.get_absolute_url()).text
    with refused("ALREADY_UNDONE"):
        undo(teammate, artifact)
    land(undo(teammate, undone))
    assert undo(teammate, artifact).status == "pending"
