"""Locking a repository's tests. A working tree keeps its lock in files, and a remote's is in its row."""

from django.db import transaction

from executor.code import repository_lock, testlock
from executor.text import counted
from ricefactor.accounts.models import User
from ricefactor.audit.actions import record
from ricefactor.lib.errors import Invalid, Refusal
from ricefactor.repos.models import Repository
from ricefactor.repos.remotes import fetch
from ricefactor.repos.worker_calls import at_working_tree


def current_lock(repository: Repository) -> testlock.TestLock | None:
    """The lock that is in force. Call it where the repository is."""
    codebase = repository.codebase()
    with codebase.read(codebase.position().commit) as source:
        return testlock.read_lock(source)


def lock_tests(actor: User, repository: Repository, test_plan_id: str | None = None) -> testlock.TestLock:
    """Refuse every change to the repository's test files from now on."""
    actor.require_reviewer("lock tests")
    return _lock_tests(repository, actor, test_plan_id)


@at_working_tree
def _lock_tests(repository: Repository, actor: User, test_plan_id: str | None) -> testlock.TestLock:
    patterns = repository.test_globs
    if repository.is_remote:
        fetch(repository)
        remote = repository.remote()
        with remote.checkout(remote.position().commit) as files:
            lock = testlock.make_lock(files.root, test_plan_id, patterns)
        repository.test_lock = lock.to_bytes().decode()
    else:
        with repository_lock(repository.require_local(), f"{actor}, locking tests"):
            lock = testlock.lock_tests(repository.root, test_plan_id, patterns)
            testlock.keep_lock(repository.root)
    with transaction.atomic():
        repository.save(update_fields=["test_lock"])
        summary = f"Locked {counted(len(lock.files), 'test file')}"
        record("tests.locked", actor, summary, subject=repository, test_plan=test_plan_id)
    return lock


def unlock_tests(actor: User, repository: Repository, reason: str) -> None:
    """Lift the test lock, for a reason that goes on record."""
    actor.require_admin("unlock tests")
    if not reason.strip():
        raise Invalid("INVALID_REQUEST", "reason: say why the tests are being unlocked.")
    _unlock_tests(repository, actor, reason)


@at_working_tree
def _unlock_tests(repository: Repository, actor: User, reason: str) -> None:
    was_locked, repository.test_lock = bool(repository.test_lock), ""
    if not repository.is_remote:
        with repository_lock(repository.require_local(), f"{actor}, unlocking tests"):
            was_locked = testlock.unlock_tests(repository.root)
    if not was_locked:
        raise Refusal("NOT_LOCKED", f"The tests of {repository} are not locked.")
    with transaction.atomic():
        repository.save(update_fields=["test_lock"])
        record("tests.unlocked", actor, f"Unlocked the tests: {reason}", subject=repository, reason=reason)
