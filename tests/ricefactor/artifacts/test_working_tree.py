"""A person's checkout: its branches, its git settings, and what they do in it meanwhile."""

import os
import shutil
import stat
import subprocess

import pytest

from executor.code.port import ExecutionMode
from executor.code.worktree import tree_fingerprint
from ricefactor.approvals.actions import approve
from ricefactor.artifacts.running import start_run
from ricefactor.checks.models import Check
from ricefactor.landing.follow import refresh_staleness
from ricefactor.repos.actions import add_repository, repository_at
from ricefactor.repos.models import Repository
from ricefactor.repos.testlock import lock_tests, unlock_tests
from ricefactor.server import serving
from tests.ricefactor.cli.conftest import cli
from tests.support.repos import APP, PATCH, git, make_repository, new_file_patch
from tests.support.services import unavailable

__all__ = ["cli"]
OTHER_LINE = "--- a/app.py\n+++ b/app.py\n@@ -6 +6 @@\n-    return 'Bye, ' + name\n+    return 1\n"


@pytest.fixture
def apply(teammate):
    def apply(artifact, commit=True):
        artifact.refresh_from_db()
        if artifact.status == "pending":
            approve(teammate, artifact, artifact.digest)
        run = start_run(teammate, artifact, ExecutionMode.APPLY, commit=commit)
        run.refresh_from_db()
        artifact.refresh_from_db()
        return run

    return apply


@pytest.mark.parametrize("commit", [True, False])
@pytest.mark.parametrize(
    ("there", "back"),
    [
        ("switch -qc other", "switch -q main"),
        ("switch -q --detach", "switch -q main"),
        ("bisect start", "bisect reset"),
        ("-c sequence.editor=true rebase -qi --root --exec false", "rebase --abort"),
        ("update-ref CHERRY_PICK_HEAD HEAD", "update-ref -d CHERRY_PICK_HEAD"),
    ],
)
def test_a_change_is_refused_elsewhere_and_keeps_its_approval(approved, repo, apply, there, back, commit):
    identity = ["-c", "user.name=T", "-c", "user.email=t@example.invalid"]
    subprocess.run(["git", *identity, *there.split()], cwd=repo.root, capture_output=True)
    assert (apply(approved, commit).error_code, approved.status) == ("WRONG_BRANCH", "approved")
    assert (repo.root / "app.py").read_text() == APP
    git(repo.root, *back.split())
    assert apply(approved, commit).status == "success"


def test_a_brief_switch_leaves_the_approval(approved, repo):
    git(repo.root, "switch", "-qc", "other")
    (repo.root / "app.py").write_text("other\n")
    git(repo.root, "commit", "-qam", "Other")
    refresh_staleness(approved)
    git(repo.root, "switch", "-q", "main")
    refresh_staleness(approved)
    assert (approved.status, approved.branch) == ("approved", "main")


def test_a_working_tree_can_opt_in_to_one_approval_for_each_change(
    propose, apply, api, owner, teammate, repo
):
    api(owner).patch("/repos/greeter/policy", keep_approvals=True)
    both = [propose(), propose(OTHER_LINE)]
    for artifact in both:
        approve(teammate, artifact, artifact.digest)
    assert [apply(artifact).status for artifact in both] == ["success"] * 2
    assert (repo.root / "app.py").read_text() == APP.replace("Hello", "Welcome").replace(
        "'Bye, ' + name", "1"
    )


@pytest.mark.parametrize("command", ["clean -qfd", "stash -qu"])
def test_the_test_lock_outlasts_a_clean_up(repo, owner, propose, command):
    lock_tests(owner, repo)
    git(repo.root, *command.split())
    assert propose(new_file_patch("tests/test_new.py")).revision.error_code == "TESTS_LOCKED"
    unlock_tests(owner, repo, "Done")
    assert propose(new_file_patch("tests/test_new.py")).status == "pending"


def test_a_moved_repository_is_recognised_and_a_copy_is_not(owner, repo, tmp_path):
    Check.objects.create(repository=repo, name="unit", command="true")
    assert repository_at(owner, shutil.copytree(repo.root, tmp_path / "copy")) != repo
    moved = repository_at(owner, repo.root.rename(tmp_path / "moved"))
    assert (moved, moved.checks.count(), moved.root.name) == (repo, 1, "moved")


def test_a_repository_can_be_moved_and_removed(cli, repo, pending, tmp_path):
    cli("repo", "move", "greeter", repo.root.rename(tmp_path / "moved"))
    cli("repo", "remove", "greeter")
    pending.refresh_from_db()
    assert (pending.status, cli("repo", "list", "--json")["items"]) == ("rejected", [])


def test_our_own_checkout_is_not_registered_unasked(owner, settings, tmp_path, monkeypatch):
    settings.PACKAGE_DIR = make_repository(tmp_path / "ours") / "ricefactor"
    monkeypatch.chdir(tmp_path / "ours")
    serving.prepare(None)
    assert not Repository.objects.exists()


def test_an_applied_change_can_be_committed_afterwards(approved, apply, repo, propose):
    apply(approved, commit=False)
    assert apply(approved).result["commit"] == git(repo.root, "rev-parse", "HEAD").strip() == approved.commit
    assert apply(propose(OTHER_LINE)).status == "success"


@pytest.mark.parametrize(
    "patch",
    [
        new_file_patch("tests/test_app.py"),
        "--- a/tests/test_app.py\n+++ b/tests/test_app.py\n@@ -1 +1 @@\n-def test_app():\n+def test_it():\n",
    ],
)
def test_what_a_sparse_checkout_hides_is_refused(repo, propose, patch):
    git(repo.root, "sparse-checkout", "set", "docs")
    assert "sparse" in propose(patch).revision.error_message


def test_skipped_hooks_are_mentioned(approved, apply, repo):
    hook = repo.root / ".git/hooks/pre-commit"
    hook.write_text("#!/bin/sh\nexit 1\n")
    hook.chmod(0o755)
    assert apply(approved).lines.filter(text__contains="hooks were skipped").exists()


def test_control_characters_stay_out_of_the_commit(propose, apply, repo):
    apply(propose(PATCH, title="A\x1b[31m\x07\u202eB"))
    assert git(repo.root, "log", "-1", "--format=%s").strip().isascii()
    assert git(repo.root, "log", "-1", "--format=%s").strip().isprintable()


def test_git_is_told_to_sync_the_commit(approved, apply, tmp_path, monkeypatch):
    spy = tmp_path / "bin/git"
    spy.parent.mkdir()
    spy.write_text(f'#!/bin/sh\necho "$*" >> {tmp_path}/calls\nexec {shutil.which("git")} "$@"\n')
    spy.chmod(0o755)
    monkeypatch.setenv("PATH", str(spy.parent), prepend=os.pathsep)
    apply(approved)
    writing = [
        line
        for line in (tmp_path / "calls").read_text().splitlines()
        if "commit-tree" in line or "update-ref" in line
    ]
    assert writing and all("core.fsync=all" in line for line in writing)


@pytest.mark.parametrize("flag", ["--skip-worktree", "--assume-unchanged"])
def test_the_fingerprint_sees_what_git_is_told_to_overlook(repo, flag):
    git(repo.root, "update-index", flag, "app.py")
    before = tree_fingerprint(repo.root)
    (repo.root / "app.py").write_text("edited\n")
    assert tree_fingerprint(repo.root) != before


def test_our_folder_in_git_is_shared_as_the_repository_is(owner, tmp_path):
    root = make_repository(tmp_path / "shared")
    git(root, "config", "core.sharedRepository", "group")
    add_repository(owner, "shared", root)
    assert (root / ".git/rice-factor").stat().st_mode & stat.S_IWGRP


class TestFromAWorktree:
    @pytest.fixture
    def checkout(self, repo, tmp_path):
        git(tmp_path, "clone", "-q", repo.root, "checkout")
        (tmp_path / "checkout/README.md").write_text("# Edited\n")
        return tmp_path / "checkout"

    def test_modes_that_git_ignores_are_no_change(self, cli, checkout):
        git(checkout, "config", "core.fileMode", "false")
        (checkout / "app.py").chmod(0o755)
        assert cli("submit", "--from-worktree", checkout, "--json")["files"] == ["README.md"]

    def test_a_touched_lfs_file_is_no_change(self, cli, repo, tmp_path):
        if not shutil.which("git-lfs"):
            unavailable("git-lfs is not installed")
        git(repo.root, "lfs", "install", "--local")
        make_repository(repo.root, {".gitattributes": "*.dat filter=lfs\n", "big.dat": "large\n"})
        git(repo.root, "worktree", "add", "-q", tmp_path / "linked")
        os.utime(tmp_path / "linked/big.dat", (1, 1))
        (tmp_path / "linked/README.md").write_text("# Edited\n")
        assert cli("submit", "--from-worktree", tmp_path / "linked", "--json")["files"] == ["README.md"]

    def test_pulled_commits_are_not_the_agents(self, cli, repo, tmp_path):
        git(tmp_path, "clone", "-q", repo.root, "upstream")
        make_repository(tmp_path / "upstream", {"pulled.txt": "x\n"})
        git(tmp_path, "clone", "-q", "upstream", "checkout")
        (tmp_path / "checkout/README.md").write_text("# Edited\n")
        assert cli("submit", "--from-worktree", tmp_path / "checkout", "--json")["files"] == ["README.md"]

    def test_an_edit_in_a_submodule_is_named(self, cli, repo, tmp_path):
        allowed = ("-c", "protocol.file.allow=always", "submodule", "-q")
        git(repo.root, *allowed, "add", make_repository(tmp_path / "library"), "lib")
        git(repo.root, "commit", "-qm", "Add the library")
        git(repo.root, "worktree", "add", "-q", tmp_path / "linked")
        git(tmp_path / "linked", *allowed, "update", "--init")
        for name in ("README.md", "lib/README.md"):
            (tmp_path / "linked" / name).write_text("# Edited\n")
        assert "lib" in cli("submit", "--from-worktree", tmp_path / "linked", status=1)
