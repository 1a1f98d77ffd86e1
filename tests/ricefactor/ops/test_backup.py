"""Backing up and restoring, on whichever database the tests use."""

import json
import threading
import zipfile
from datetime import timedelta

import pytest
from django.apps import apps
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.core.management import call_command
from django.db import connection

from ricefactor.accounts.models import User
from ricefactor.approvals.models import Policy
from ricefactor.builds.agents import add_agent, find_agent, profile_of
from ricefactor.builds.own_keys import keys_of, save_key
from ricefactor.history.integrity import verify
from ricefactor.lib.errors import Refusal
from ricefactor.ops.backup import tables
from ricefactor.ops.backup.actions import create_backup, restore_backup


@pytest.fixture
def move_home(settings, tmp_path):
    def move(name):
        settings.RICEFACTOR_HOME = home = tmp_path / name
        settings.MEDIA_ROOT = home / "screenshots"
        home.mkdir()
        return home

    return move


@pytest.fixture
def backup(approved, repo, move_home, tmp_path):
    Policy.objects.create(repository=repo, expires_after=timedelta(days=2, microseconds=5))
    home = move_home("old")
    default_storage.save("session/one.png", ContentFile(b"image"))
    for name in ("recipes/state.json", "worktrees/scratch.py", "tool/CACHEDIR.TAG", "tool/big"):
        (home / name).parent.mkdir(exist_ok=True)
        (home / name).write_text(name)
    create_backup(tmp_path / "backup.zip")
    return tmp_path / "backup.zip"


def every_row():
    models = apps.get_models(include_auto_created=True)
    return {model: list(model._base_manager.order_by("pk").values()) for model in models}


def empty_the_database():
    call_command("flush", interactive=False, verbosity=0)


def edited(path, changes):
    """A copy of the backup with some members replaced."""
    copy = path.with_name("edited.zip")
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(copy, "w") as new:
        for name, data in ({name: old.read(name) for name in old.namelist()} | changes).items():
            new.writestr(name, data)
    return copy


def refusal_of(action, path):
    with pytest.raises(Refusal) as caught:
        action(path)
    return caught.value


def test_every_row_and_file_comes_back_exactly(backup, repo, move_home, settings):
    before = every_row()
    empty_the_database()
    home = move_home("new")

    restore_backup(backup)

    assert every_row() == before
    assert verify(repo).ok
    files = {str(path.relative_to(home)): path.read_text() for path in home.rglob("*") if path.is_file()}
    assert files == {
        "screenshots/session/one.png": "image",
        "recipes/state.json": "recipes/state.json",
        "secret_key": settings.SECRET_KEY,
    }
    assert User.objects.create(username="next").pk > max(row["id"] for row in before[User])


def test_an_own_key_is_sealed_in_a_backup_and_works_after_a_restore(owner, move_home, tmp_path):
    add_agent(owner, "claude", "dummy-key-of-the-team", preset="claude")
    save_key(owner, owner, "claude", key := "dummy-key-of-the-owner")
    move_home("old")
    create_backup(path := tmp_path / "backup.zip")
    with zipfile.ZipFile(path) as archive:
        assert not any(key.encode() in archive.read(name) for name in archive.namelist())
    empty_the_database()
    move_home("new")

    restore_backup(path)

    assert profile_of(find_agent("claude"), keys_of(owner).get()).model.key == key


def test_nothing_is_overwritten(backup, move_home):
    before, data = every_row(), backup.read_bytes()

    assert refusal_of(create_backup, backup).code == "FILE_EXISTS"
    assert refusal_of(restore_backup, backup).code == "NOT_EMPTY"
    assert (every_row(), backup.read_bytes()) == (before, data)

    empty_the_database()
    move_home("new")
    default_storage.save("session/one.png", ContentFile(b"another image"))
    assert "one.png exists here" in refusal_of(restore_backup, backup).message


def test_a_bad_file_is_refused_and_loads_nothing(backup, move_home, tmp_path):
    empty_the_database()
    move_home("new")
    manifest = json.loads(zipfile.ZipFile(backup).read("manifest.json"))
    (cut := tmp_path / "cut.zip").write_bytes(backup.read_bytes()[:-500])
    faults = [
        ("BACKUP_TOO_NEW", {"manifest.json": '{"format": 2}'}),
        (
            "DATABASE_TOO_NEW",
            {"manifest.json": json.dumps(manifest | {"migrations": [["runs", "9999_later"]]})},
        ),
        ("BAD_BACKUP", {"manifest.json": "[]"}),
        ("BAD_BACKUP", {"home/../outside": ""}),
        ("BAD_BACKUP", {"database/runs_run.jsonl": '["unknown"]\n'}),
        ("RESTORE_FAILED", {"database/accounts_user.jsonl": '["id"]\n["text"]\n'}),
    ]

    assert refusal_of(restore_backup, cut).code == "BAD_BACKUP"
    assert "No such file" in refusal_of(restore_backup, tmp_path / "missing.zip").message
    for code, changes in faults:
        assert refusal_of(restore_backup, edited(backup, changes)).code == code
    assert not tables.tables_in_use()
    assert not (tmp_path / "outside").exists()


def test_a_snapshot_neither_sees_nor_holds_up_later_writes(owner):
    def write():
        User.objects.create(username="later")
        connection.close()

    with tables.snapshot():
        assert User.objects.count() == 1
        (writer := threading.Thread(target=write)).start()
        writer.join()
        assert User.objects.count() == 1

    assert User.objects.count() == 2
