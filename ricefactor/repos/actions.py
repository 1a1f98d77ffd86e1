"""Registering repositories, granting access, and locking their tests."""

import re
from itertools import count
from pathlib import Path

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import transaction

from executor.code import testlock
from executor.code.apply import repository_lock
from executor.code.git import find_root
from executor.code.paths import has_room_for_audit
from ricefactor import quick
from ricefactor.accounts.models import User
from ricefactor.audit.actions import record
from ricefactor.db import take_turns
from ricefactor.errands import errand
from ricefactor.errors import Invalid, NotFound, Refusal
from ricefactor.repos.models import Repository
from ricefactor.text import counted, storable


def find_repository(user: User, name: str) -> Repository:
    """The repository of that name, if the user has access to it."""
    repository = quick.first(Repository, name=storable(name))
    if repository is None or not repository.is_visible_to(user):
        raise NotFound(f"There is no repository named {storable(name, 100)} that you can reach.")
    return repository


@transaction.atomic
def add_repository(actor: User, name: str, path: str | Path) -> Repository:
    """Register the git working tree at `path`. Doing so again under the same name changes nothing."""
    actor.require_admin("add repositories")
    repository = Repository(name=storable(name), path=str(_working_tree(str(path))))
    repository.mirror_audit = has_room_for_audit(repository.root)
    take_turns("repositories")
    if known := Repository.objects.filter(path=repository.path).first():
        if known.name == name:
            return known
        raise Refusal("REPOSITORY_EXISTS", f"{known.path} is already registered as {known.name}.")
    if Repository.objects.filter(name=repository.name).exists():
        raise Refusal("REPOSITORY_EXISTS", f"Another repository is already named {name}.")
    try:
        repository.full_clean()
    except ValidationError as error:
        raise Invalid.from_fields("INVALID_REQUEST", error.message_dict) from None
    repository.save()
    record("repository.added", actor, f"Registered {repository.path} as {name}", subject=repository)
    return repository


def repository_at(actor: User, path: Path) -> Repository:
    """The repository that encloses `path`, registered under its folder's name if this is its first use."""
    root = find_root(path)
    if str(root) != storable(str(root)):
        raise Invalid("INVALID_REQUEST", f"The path {storable(str(root))} is not UTF-8; rename the folder.")
    if known := Repository.objects.filter(path=str(root)).first():
        return known
    with transaction.atomic():
        take_turns("repositories")
        taken = set(Repository.objects.exclude(path=str(root)).values_list("name", flat=True))
        stem = re.sub(r"[^\w. -]+", "-", root.name).strip(". -")[:90] or "repository"
        names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
        return add_repository(actor, next(name for name in names if name not in taken), root)


def _working_tree(path: str) -> Path:
    if path != storable(path, 2000) or not path.startswith(("/", "~/")):
        raise Invalid("INVALID_REQUEST", "path: give the absolute path of a git working tree.")
    return _top_folder(Path(path))


@errand
def _top_folder(path: Path) -> Path:
    try:
        folder = path.expanduser().resolve(strict=True)
    except (OSError, RuntimeError):
        raise Invalid("NOT_A_REPOSITORY", f"path: {path} does not exist here or on any worker.") from None
    root = find_root(folder)
    if root != folder:
        raise Invalid(
            "NOT_A_REPOSITORY", f"path: {path} is inside a repository; give its top folder, {root}."
        )
    if settings.RICEFACTOR_HOME.is_relative_to(root):
        raise Invalid(
            "HOME_IN_REPOSITORY",
            f"RICEFACTOR_HOME ({settings.RICEFACTOR_HOME}) is inside {root}, where a change could edit the "
            "approvals. Set it to a folder outside.",
        )
    return root


@transaction.atomic
def update_repository(
    actor: User, repository: Repository, *, test_patterns: str, mirror_audit: bool, path: str | None = None
) -> None:
    """Change a repository's settings; `path` follows a working tree that has moved."""
    actor.require_admin("change repositories")
    changes = {"test_patterns": storable(test_patterns), "mirror_audit": mirror_audit}
    if path and not Repository.objects.filter(pk=repository.pk, path=path).exists():
        changes["path"] = str(_working_tree(path))
        if other := Repository.objects.filter(path=changes["path"]).exclude(pk=repository.pk).first():
            raise Refusal("REPOSITORY_EXISTS", f"{other.path} is already registered as {other.name}.")
    Repository.objects.filter(pk=repository.pk).update(**changes)
    repository.refresh_from_db()
    record("repository.changed", actor, f"Changed {repository}", subject=repository, settings=changes)


@transaction.atomic
def set_access(actor: User, repository: Repository, user: User, *, allowed: bool) -> None:
    """Add a member, or remove one."""
    actor.require_admin("change who has access")
    if allowed:
        repository.members.add(user)
        record("access.granted", actor, f"Gave {user} access to {repository}", subject=repository)
    else:
        repository.members.remove(user)
        record("access.removed", actor, f"Took away {user}'s access to {repository}", subject=repository)


def lock_tests(actor: User, repository: Repository, test_plan_id: str | None = None) -> testlock.TestLock:
    """Refuse every change to the repository's test files from now on."""
    actor.require_reviewer("lock tests")
    return _lock_tests(repository, actor, test_plan_id)


@errand
def _lock_tests(repository: Repository, actor: User, test_plan_id: str | None) -> testlock.TestLock:
    root = repository.require_local()
    patterns = [line.strip() for line in repository.test_patterns.splitlines() if line.strip()]
    with repository_lock(root, f"{actor}, locking tests"):
        lock = testlock.lock_tests(root, test_plan_id, patterns or testlock.DEFAULT_PATTERNS)
    summary = f"Locked {counted(len(lock.files), 'test file')}"
    record("tests.locked", actor, summary, subject=repository, test_plan=test_plan_id)
    return lock


def unlock_tests(actor: User, repository: Repository, reason: str) -> None:
    """Lift the test lock, for a reason that goes on record."""
    actor.require_admin("unlock tests")
    if not reason.strip():
        raise Invalid("INVALID_REQUEST", "reason: say why the tests are being unlocked.")
    _unlock_tests(repository, actor, reason)


@errand
def _unlock_tests(repository: Repository, actor: User, reason: str) -> None:
    root = repository.require_local()
    with repository_lock(root, f"{actor}, unlocking tests"):
        if not testlock.unlock_tests(root):
            raise Refusal("NOT_LOCKED", f"The tests of {repository} are not locked.")
    record("tests.unlocked", actor, f"Unlocked the tests: {reason}", subject=repository, reason=reason)
