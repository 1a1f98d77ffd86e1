"""Real SIGKILLs and failing disks at every step of an apply."""

import itertools
import random
import resource
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from executor.code.apply import recover
from executor.code.commit import CommitInfo
from executor.code.errors import FileWriteError
from executor.code.journal import finish, has_journal
from executor.code.locking import repository_lock
from tests.executor.code.support import Script, change_of, land, repository, snapshot, states, write
from tests.support.repos import git

BEFORE = {"edit": "a\n", "d/gone": "x", "f": "1"}
AFTER = {"edit": Script("b\n"), "n/new": "y", "f/g": "1"}
CHANGE = change_of(BEFORE, AFTER)


@pytest.fixture
def root(tmp_path):
    return repository(tmp_path / "repo", BEFORE)


@contextmanager
def crasher(root, mode):
    stored = root.parent / "change"
    stored.write_bytes(CHANGE.to_bytes())
    command = [sys.executable, "-m", "tests.executor.code.crasher", root, stored, mode]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=Path(__file__).parents[3], text=True, **pipes) as process:

        def crash(fault, amount):
            print(fault, amount, file=process.stdin, flush=True)
            return int(process.stdout.readline())

        yield crash


def settle(root, mode):
    """Recover, check that all is wholly before or wholly after, go back to before, and say which it was."""
    with repository_lock(root, "recovery"):
        found = recover(root)
        finish(root, "crash")
    landed = bool(found and found.landed)
    files = AFTER if landed else BEFORE
    assert snapshot(root) == states(files)
    assert {path.name for path in root.iterdir()} == {".git", *(path.split("/")[0] for path in files)}
    assert [
        *root.glob(".git/*.lock"),
        *root.glob(".git/refs/heads/*.lock"),
        *root.glob(".git/rice-factor/[js]*"),
    ] == []
    if mode == "commit":
        assert git(root, "status", "--porcelain") == ""
        assert not landed or (root / ".git/refs/heads/main").read_text().strip() == found.commit
    if landed:
        land(root, CHANGE.reversed(), CommitInfo("Back") if mode == "commit" else None)
    return landed


@pytest.mark.parametrize("mode", ["plain", "commit"])
def test_a_kill_before_any_operation(root, mode):
    outcomes = []
    with crasher(root, mode) as crash:
        for step in itertools.count():
            status = crash("kill", step)
            outcomes.append(settle(root, mode))
            if status == 0:
                break
            assert status == -9
    assert len(outcomes) > 20
    assert outcomes == sorted(outcomes) and outcomes[-1]


def test_a_kill_of_the_worker_and_git_at_random_moments(root):
    chance = random.Random(7)
    with crasher(root, "commit") as crash:
        for _ in range(2):  # the first includes starting Python
            started = time.monotonic()
            assert crash("kill", 10_000) == 0
            duration = time.monotonic() - started
            assert settle(root, "commit")
        endings = []
        for _ in range(20):
            endings.append(crash("timer", chance.uniform(0, duration)))
            settle(root, "commit")
    assert set(endings) <= {0, -9} and -9 in endings


def test_a_disk_that_fills_at_any_operation_needs_no_recovery(root):
    with crasher(root, "commit") as crash:
        for step in itertools.count():
            if crash("full", step) == 0:
                break
            assert not has_journal(root)
            assert not settle(root, "commit")
    assert step > 20
    assert settle(root, "commit")


def test_a_write_that_is_cut_short(root):
    limit = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (3_000_000, limit[1]))
    try:
        with pytest.raises(FileWriteError, match="too large"):
            land(root, change_of({"edit": "a\n"}, {"edit": "b\n", "large": "x" * 4_000_000}))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limit)
    assert snapshot(root) == states(BEFORE)


def kill_once(root, mode, reached):
    with crasher(root, mode) as crash:
        for step in itertools.count():
            assert crash("kill", step) == -9
            if reached():
                return
            recover(root)


def test_recovery_never_overwrites_later_work(root):
    kill_once(root, "plain", lambda: (root / "f/g").exists())
    write(root, {"edit": "mine\n"})
    found = recover(root)
    assert (found.landed, found.conflicts) == (False, ("edit",))
    assert snapshot(root) == states(BEFORE | {"edit": "mine\n"})


def test_recovery_leaves_the_lock_of_another_git_alone(root):
    lock = root / ".git/index.lock"
    kill_once(root, "commit", lock.is_symlink)
    lock.unlink()
    lock.touch()
    assert not recover(root).landed
    assert lock.exists()
