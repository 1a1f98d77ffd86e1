"""Declared files, the test lock and flags, for changes from any source."""

import json

import pytest

from executor.code import errors
from executor.code.globs import matches
from executor.code.paths import LOCK_PATH, OVERRIDE_PATH
from executor.code.prepare import prepare_change, prepare_patch
from executor.code.testlock import lock_tests, read_lock, unlock_tests
from tests.executor.code.patch.samples import create, edit, refusal, rename
from tests.executor.code.support import Link, change_of, land, write

HUNK = "@@ -1 +1 @@\n-x\n+y\n"
PROJECT = {"src/app.py": "x\n", "tests/a.py": "x\n", "alias": Link("tests"), "short": Link("tests/a.py")}


@pytest.mark.parametrize(
    ("pattern", "covered", "other"),
    [
        ("a.py", "a.py", "src/a.py"),
        ("*.py", "src/deep/a.py", "a.pyc"),
        ("src/*.py", "src/a.py", "src/deep/a.py"),
        ("src/**", "src/deep/a.py", "src"),
        ("src/**/*.py", "src/a.py", "lib/src/a.py"),
        ("./src/", "src/deep/a.py", "src2/a.py"),
        ("**/a.py", "a.py", "ba.py"),
        ("app/[id].ts", "app/[id].ts", "app/x.ts"),
    ],
)
def test_globs(pattern, covered, other):
    assert matches(covered, [pattern])
    assert not matches(other, [pattern])


@pytest.mark.parametrize(
    "patch",
    [
        create("lib/new.py"),
        rename("src/app.py", "app.py"),
        rename("tests/a.py", "src/a.py"),
        edit(HUNK, "short"),
    ],
)
def test_an_undeclared_file_is_refused(tmp_path, patch):
    assert refusal(tmp_path, PROJECT, patch, ["src/**", "short"]).code == "UNDECLARED_FILE"


def test_a_declared_file_is_accepted(tmp_path):
    prepared = prepare_patch(write(tmp_path, PROJECT), edit(HUNK, "src/app.py"), ["src/*.py"])
    assert (prepared.change.paths, prepared.flags) == (["src/app.py"], [])


@pytest.mark.parametrize(
    "patch",
    [
        *(edit(HUNK, name) for name in ("tests/a.py", "alias/a.py", "short", "./tests//a.py")),
        *(create(name) for name in ("tests/new.py", "src/test_new.py", "web/a.spec.ts", "Tests/a.py")),
        rename("tests/a.py", "src/a.py"),
        rename("src/app.py", "tests/app.py"),
        '--- "a/\\164ests/a.py"\n+++ /dev/null\n@@ -1 +0,0 @@\n-x\n',
    ],
)
def test_locked_tests_cannot_be_touched(tmp_path, patch):
    lock_tests(write(tmp_path, PROJECT))
    error = refusal(tmp_path, {}, patch)
    assert error.code == "TESTS_LOCKED"
    assert "rice-factor unlock" in str(error)


def test_the_lock_is_checked_again_at_apply_and_can_be_lifted(tmp_path):
    change = prepare_patch(write(tmp_path, PROJECT), edit(HUNK, "tests/a.py")).change
    lock = lock_tests(tmp_path, "plan-1")
    assert read_lock(tmp_path) == lock
    with pytest.raises(errors.TestsLockedError):
        land(tmp_path, change)
    assert [unlock_tests(tmp_path), unlock_tests(tmp_path)] == [True, False]
    land(tmp_path, change)
    assert lock.changed_files(tmp_path) == ["tests/a.py"]


def test_a_linked_test_folder_locks_what_it_stands_for(tmp_path):
    lock_tests(write(tmp_path, {"tests": Link("checks"), "checks/a.py": "x\n"}))
    assert refusal(tmp_path, {}, edit(HUNK, "checks/a.py")).code == "TESTS_LOCKED"


def test_the_lock_of_an_older_project_holds(tmp_path):
    stored = {
        "test_plan_id": "p",
        "locked_at": "2026-01-01T00:00:00",
        "test_files": {"src/app.py": "sha256:0"},
    }
    assert (
        refusal(tmp_path, PROJECT | {LOCK_PATH: json.dumps(stored)}, edit(HUNK, "src/app.py")).code
        == "TESTS_LOCKED"
    )


@pytest.mark.parametrize("text", ["", "[]", '{"test_files": 3}', '{"test_files": {}, "version": 2}'])
def test_a_damaged_lock_fails_closed(tmp_path, text):
    assert "damaged" in str(refusal(tmp_path, {LOCK_PATH: text}, create("anything")))


@pytest.mark.parametrize(
    ("files", "patch"),
    [
        ({}, create(OVERRIDE_PATH)),
        ({}, create("tools", "other", "120000")),
        ({OVERRIDE_PATH: Link("../../f"), "f": "x\n"}, edit(HUNK).decode()),
    ],
)
def test_any_way_to_the_capability_override_is_flagged(tmp_path, files, patch):
    assert prepare_patch(write(tmp_path, files), patch.encode()).flags == ["capability_override"]


@pytest.mark.parametrize(
    ("after", "code"),
    [
        ({}, "NO_CHANGES"),
        ({"src/app.py": "new"}, "STALE"),
        ({"../f": ""}, "PATH_ESCAPES_REPO"),
        ({".Git/config": ""}, "PROTECTED_PATH"),
        ({"alias/new.py": ""}, "INVALID_PATH"),
        ({"a\nb": ""}, "INVALID_PATH"),
        ({"out": Link(".."), "out/f": ""}, "PATH_ESCAPES_REPO"),
        ({"loop": Link("loop")}, "INVALID_PATH"),
        ({"f": "\0"}, "BINARY_FILE"),
    ],
)
def test_a_ready_made_change_meets_the_same_rules(tmp_path, after, code):
    with pytest.raises(errors.ExecutorError) as caught:
        prepare_change(write(tmp_path, PROJECT), change_of({}, after))
    assert caught.value.code == code
