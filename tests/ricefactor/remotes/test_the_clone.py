"""This machine's clone of a remote can be deleted at any moment, and stays cheap to keep."""

import shutil
import subprocess

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from executor.repositories import clones
from executor.repositories.remote import Remote
from ricefactor.approvals.actions import withdraw
from ricefactor.artifacts.models import Artifact
from ricefactor.checks import checking
from ricefactor.repos.remotes import fetch
from tests.ricefactor.remotes.conftest import process_queue, subjects
from tests.support.team import setting


class GitSpy:
    """Counts the local git commands that start, and calls `action` before the one numbered `at`."""

    def __init__(self, monkeypatch, at=None, action=None):
        self.count, start = 0, subprocess.Popen.__init__

        def spy(process, command, *args, **options):
            if command[0] == "git" and any("cache/remotes" in str(word) for word in command):
                self.count += 1
                if self.count == at:
                    action()
            start(process, command, *args, **options)

        monkeypatch.setattr(subprocess.Popen, "__init__", spy)


def delete_cache(repo):
    shutil.rmtree(repo.root.parent, ignore_errors=True)


def delete_objects(repo):
    """Leave the clone as `rm -r` does halfway through."""
    for folder in (repo.root / "objects").iterdir():
        shutil.rmtree(folder)
    for mark in repo.root.glob("identity-*"):
        mark.unlink()
    shutil.rmtree(repo.root / "info")


@pytest.mark.parametrize(
    ("at", "delete"), [(1, delete_cache), (4, delete_objects), (9, delete_cache), (15, delete_objects)]
)
def test_a_round_is_repeated(edit, enqueue, colleague, origin, repo, monkeypatch, at, delete):
    runs = enqueue(edit(setting(1), title="One"), edit(setting(2), title="Two"))
    colleague.publish("By hand", **setting(3))
    spy = GitSpy(monkeypatch, at, lambda: delete(repo))
    process_queue(*runs)
    assert spy.count > at
    assert ([run.status for run in runs], subjects(origin)) == (["success"] * 2, ["By hand", "One", "Two"])


@pytest.mark.parametrize("arrives", [False, True])
def test_our_push_is_made_once(edit, land, origin, repo, monkeypatch, arrives):
    push = Remote.push

    def interrupted(*args, **options):
        monkeypatch.setattr(Remote, "push", push)
        if arrives:
            push(*args, **options)
        delete_cache(repo)
        push(*args, **options)

    monkeypatch.setattr(Remote, "push", interrupted)
    [run] = land(edit(setting(1), title="Once"))
    assert (run.status, subjects(origin)) == ("success", ["Once"])


def test_a_check_that_reads_the_history_is_repeated(check, edit, land, colleague, repo, monkeypatch):
    check("git log")
    run_suite = checking.run_suite

    def interrupted(*args, **options):
        monkeypatch.setattr(checking, "run_suite", run_suite)
        delete_cache(repo)
        return run_suite(*args, **options)

    monkeypatch.setattr(checking, "run_suite", interrupted)
    artifact = edit(setting(1))
    colleague.publish("By hand", **setting(3))
    monkeypatch.setattr(checking, "run_suite", interrupted)
    assert land(artifact)[0].status == "success"
    assert set(artifact.check_results.values_list("status", flat=True)) == {"passed"}


@pytest.mark.parametrize("at", [6, 12, 22])
def test_a_stacked_push_is_not_lost(clone, repo, monkeypatch, at):
    clone.commit("First", **setting(1))
    first = clone.propose()
    clone.commit("Second", **setting(2))
    spy = GitSpy(monkeypatch, at, lambda: delete_cache(repo))
    second = Artifact.objects.get(pk=clone.propose())
    assert spy.count > at
    assert (second.status, str(second.parent.pk), second.revision.added) == ("pending", first, 1)


def stack(edit, size):
    below = None
    for number in range(size):
        origin = {"stacked_on": below.revision} if below else {}
        below = edit({"path": f"stack/{number}.txt", "old": "", "new": "new\n"}, origin=origin)
    return below


def test_a_move_costs_the_same_for_each_change_of_a_stack(edit, colleague, notice, monkeypatch, agent):
    costs = []
    for size in (2, 4, 6):
        top = stack(edit, size)
        colleague.publish("By hand", **setting(size))
        with monkeypatch.context() as patched, CaptureQueriesContext(connection) as queries:
            spy = GitSpy(patched)
            notice()
        costs.append((len(queries), spy.count))
        top.refresh_from_db()
        assert top.merged_on.startswith(colleague.git("rev-parse", "HEAD"))
        Artifact.objects.update(status="withdrawn")
    for small, medium, large in zip(*costs, strict=True):
        assert 0 < large - medium <= medium - small


def loose_objects(repo):
    return {path.parent.name + path.name for path in repo.root.glob("objects/??/*")}


def test_a_move_leaves_no_objects_of_ours(edit, colleague, notice, repo):
    top = stack(edit, 3)
    commit = colleague.publish("By hand", **setting(1))
    fetch(repo)
    before = loose_objects(repo)
    notice(top)
    assert top.merged_on.startswith(commit)
    assert loose_objects(repo) == before


def test_unreachable_objects_are_packed_and_kept(edit, repo, monkeypatch):
    head = edit(setting(1)).revision.head
    assert head in loose_objects(repo)
    monkeypatch.setattr(clones, "MOST_LOOSE_OBJECTS", 1)
    fetch(repo)
    assert (loose_objects(repo), repo.remote().has(head)) == (set(), True)


def test_only_open_proposals_are_listed_and_any_can_be_fetched(edit, clone, agent):
    kept, closed = edit(setting(1)), edit(setting(2))
    assert clone.git("ls-remote", "origin").count("refs/proposals/") == 2
    withdraw(agent, closed)
    for artifact in (kept, closed):
        clone.git("fetch", "-q", "origin", f"refs/proposals/{artifact.pk}")
        assert clone.git("rev-parse", "FETCH_HEAD") == artifact.revision.head
    listed = clone.git("ls-remote", "origin")
    assert (str(kept.pk) in listed, str(closed.pk) in listed) == (True, False)


def test_proposals_whose_base_is_gone_cause_no_fetches(edit, clone, colleague, agent, repo, monkeypatch):
    colleague.publish("A mistake", {"secret.txt": "oops"})
    withdraw(agent, edit(setting(1)))
    edit(setting(2))
    colleague.git("push", "-q", "--force", "origin", "HEAD~1:main")
    delete_cache(repo)
    fetch(repo)
    fetches, real = [], Remote.fetch
    monkeypatch.setattr(Remote, "fetch", lambda remote: fetches.append(real(remote)))
    clone.git("fetch", "-q")
    assert len(fetches) == 1
