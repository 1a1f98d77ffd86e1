import threading

import pytest

from executor.code import errors
from executor.code.apply import Recovered, apply_change, check_applicable, recover
from executor.code.commit import CommitInfo
from executor.code.journal import finish, has_journal
from executor.code.locking import repository_lock
from tests.executor.code.support import (
    Link,
    Script,
    change_of,
    land,
    repository,
    snapshot,
    states,
    write,
)
from tests.support.repos import git

BEFORE = {"edit": "a\n", "d/gone": "x", "-old": "x\n", "run": "x", "f": "1", "g/h": "2", "l": "t", "k/m": "3"}
AFTER = {
    "edit": "b\n",
    "n/e w": "",
    "né": "x\n",
    "run": Script("x"),
    "f/g": "1",
    "g": "2",
    "l": Link("t"),
    "k": Link("f"),
}
CHANGE = change_of(BEFORE, AFTER, {"né": "-old"})
EDIT = change_of({"edit": "a\n"}, {"edit": "b\n"})
INFO = CommitInfo("Dredge", ["Ada <ada@example.invalid>"], {"Digest": "abc\nForged: yes"})


@pytest.fixture
def root(tmp_path):
    return repository(tmp_path / "repo", BEFORE)


def assert_clean(root):
    assert (
        git(root, "status", "--porcelain")
        + git(root, "diff-files")
        + git(root, "fsck", "--strict", "--no-dangling")
        == ""
    )


@pytest.mark.parametrize("options", [(), ("--object-format=sha256",)])
def test_every_kind_of_change_is_committed_and_can_be_undone(tmp_path, options):
    root = repository(tmp_path, BEFORE, *options)
    applied = land(root, CHANGE, INFO)
    assert snapshot(root) == states(AFTER)
    assert not (root / "d").exists()
    assert git(root, "log", "-1", "--format=%H %cn%n%B").strip() == (
        f"{applied.commit} Rice Factor\nDredge\n\n"
        "Approved-by: Ada <ada@example.invalid>\nDigest: abc Forged: yes"
    )
    assert_clean(root)
    land(root, CHANGE.reversed(), INFO)
    assert git(root, "diff", "HEAD~2") == ""
    assert_clean(root)


def test_without_a_commit_the_index_and_head_stay(root):
    assert land(root, EDIT).commit is None
    assert git(root, "status", "--porcelain") == " M edit\n"


def test_a_plain_folder_works_but_cannot_commit(tmp_path):
    with pytest.raises(errors.NotARepositoryError):
        land(write(tmp_path, {"edit": "a\n"}), EDIT, INFO)
    land(tmp_path, EDIT)
    assert (tmp_path / "edit").read_text() == "b\n"


def test_unrelated_work_is_left_as_it_was(root):
    write(root, {"f": "staged", "untracked": "u"})
    git(root, "add", "f")
    write(root, {"f": "edited again"})
    land(root, EDIT, INFO)
    assert git(root, "status", "--porcelain") == "MM f\n?? untracked\n"
    assert git(root, "show", "--name-only", "--format=") == "edit\n"


def test_no_hook_runs_and_the_configured_identity_is_used(root):
    hooks = ("pre-commit", "post-commit", "reference-transaction", "post-index-change")
    write(root / ".git" / "hooks", dict.fromkeys(hooks, Script("#!/bin/sh\ntouch hooked\nexit 1\n")))
    git(root, "config", "user.name", "Grace")
    git(root, "config", "user.email", "grace@example.invalid")
    land(root, EDIT, INFO)
    assert not (root / "hooked").exists()
    assert git(root, "log", "-1", "--format=%an") == "Grace\n"


def test_a_branch_with_no_commit_yet(tmp_path):
    root = repository(tmp_path, {})
    land(root, change_of({}, {f"d/{number}": "x" for number in range(40)}), INFO)
    assert len(git(root, "ls-tree", "-r", "main").splitlines()) == 40
    assert_clean(root)


def test_a_linked_worktree_with_a_detached_head(root, tmp_path):
    git(root, "worktree", "add", "-q", "--detach", tmp_path / "linked")
    commit = land(tmp_path / "linked", CHANGE, INFO).commit
    assert (
        git(tmp_path / "linked", "rev-parse", "HEAD").strip()
        == commit
        != git(root, "rev-parse", "main").strip()
    )
    assert_clean(tmp_path / "linked")


@pytest.mark.parametrize("setting", ["core.autocrlf=true", "index.version=4", "core.splitIndex=true"])
def test_git_settings_are_respected(root, setting):
    git(root, "config", *setting.split("="))
    (root / ".git" / "index").unlink()
    (root / "edit").unlink()
    git(root, "reset", "-q", "--hard")
    old = (root / "edit").read_bytes()
    land(root, change_of({"edit": old}, {"edit": old.replace(b"a", b"b")}), INFO)
    assert git(root, "show", "HEAD:edit") == "b\n"
    assert_clean(root)


def test_a_mode_that_git_ignores_on_disk_is_not_committed(root):
    git(root, "config", "core.fileMode", "false")
    write(root, {"edit": Script("a\n")})
    land(root, change_of({"edit": Script("a\n")}, {"edit": Script("b\n")}), INFO)
    assert git(root, "ls-tree", "HEAD", "edit").startswith("100644")


def test_permissions_are_kept(root):
    (root / "edit").chmod(0o600)
    land(root, EDIT)
    assert (root / "edit").stat().st_mode & 0o777 == 0o600


def stage_another_version(root):
    git(write(root, {"edit": "staged\n"}), "add", "edit")
    write(root, {"edit": "a\n"})


def commit_another_version(root, text="committed\n"):
    git(write(root, {"edit": text}), "commit", "-q", "-am", "Other")
    write(root, {"edit": "a\n"})


def add_filter(root):
    git(root, "config", "filter.shout.clean", "tr b B")
    write(root, {".gitattributes": "edit filter=shout\n"})


@pytest.mark.parametrize(
    ("disturb", "code"),
    [
        (lambda root: write(root, {"edit": "mine\n"}), "STALE"),
        (stage_another_version, "UNCOMMITTED_CHANGES"),
        (commit_another_version, "UNCOMMITTED_CHANGES"),
        (lambda root: git(root, "rm", "-q", "--cached", "edit"), "UNCOMMITTED_CHANGES"),
        (lambda root: git(root, "update-ref", "MERGE_HEAD", "HEAD"), "UNCOMMITTED_CHANGES"),
        (lambda root: (root / ".git/refs/heads/main.lock").touch(), "GIT_ERROR"),
        (lambda root: (root / ".git/index.lock").touch(), "REPOSITORY_BUSY"),
        (add_filter, "GIT_ERROR"),
    ],
)
def test_a_refused_commit_changes_nothing(root, monkeypatch, disturb, code):
    monkeypatch.setattr("executor.code.index._LOCK_TIMEOUT_SECONDS", 0)
    disturb(root)

    def state():
        locks = sorted(root.glob(".git/**/*.lock"))
        return snapshot(root), git(root, "ls-files", "-s"), git(root, "rev-parse", "HEAD"), locks

    before = state()
    with pytest.raises(errors.ExecutorError) as caught:
        land(root, EDIT, INFO)
    assert (caught.value.code, state(), has_journal(root)) == (code, before, False)


def test_uncommitted_line_endings_are_not_slipped_into_a_commit(root):
    write(root, {"edit": "a\r\n"})
    with pytest.raises(errors.UncommittedChangesError, match="edit"):
        check_applicable(root, change_of({"edit": "a\r\n"}, {"edit": "b\r\n"}), commit=True)


def test_a_landed_apply_is_reported_until_it_is_finished(root):
    commit = apply_change(root, EDIT, apply_id="7", commit=INFO).commit
    write(root, {"edit": "a\n"})
    finish(root, "another")
    assert recover(root) == recover(root) == Recovered("7", True, commit)
    with pytest.raises(errors.RepositoryBusyError):
        apply_change(root, EDIT, apply_id="8")
    finish(root, "7")
    assert recover(root) is None


def test_the_lock_names_its_holder(root):
    with (
        repository_lock(root, "run 7"),
        pytest.raises(errors.RepositoryBusyError, match="run 7"),
        repository_lock(root, "run 8", 0),
    ):
        pass


def test_of_racing_applies_one_wins(root):
    outcomes = []

    def race(text):
        try:
            land(root, change_of({"edit": "a\n"}, {"edit": text}), INFO)
            outcomes.append(text)
        except errors.StaleChangeError:
            outcomes.append("stale")

    racers = [threading.Thread(target=race, args=[str(number)]) for number in range(4)]
    for racer in racers:
        racer.start()
    for racer in racers:
        racer.join()
    assert sorted(outcomes) == [git(root, "show", "HEAD:edit"), "stale", "stale", "stale"]
