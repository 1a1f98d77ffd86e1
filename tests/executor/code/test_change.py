import random
import zlib

import pytest
from hypothesis import given, settings, strategies as st

from executor.code.change import Change, FileState
from executor.code.errors import ExecutorArtifactError
from executor.code.linediff import find_edits
from tests.executor.code.support import Link, Script, change_of, snapshot, states, write
from tests.support.repos import git

BEFORE = {"edit": "a\nb\n", "gone": "", "old name": "x\n", "run": "x", "f": "1", "d/g": "2", "l": "t"}
AFTER = {
    "edit": "a\nB",
    "new": "",
    'né"w': "x\ny\n",
    "run": Script("x"),
    "f/g": "1",
    "d": "2",
    "l": Link("t"),
}
CHANGE = change_of(BEFORE, AFTER, {'né"w': "old name"})


def test_git_applies_the_diff_and_its_reverse(tmp_path):
    git(write(tmp_path, BEFORE), "apply", input=CHANGE.diff)
    assert snapshot(tmp_path) == states(AFTER)
    git(tmp_path, "apply", input=CHANGE.reversed().diff)
    assert snapshot(tmp_path) == states(BEFORE)


def test_the_stored_form_and_the_digest_never_change():
    change = change_of({"f": "a\n"}, {"f": "b\n"})
    assert change.digest == "789f8dcdffebfa4229e2534e359c81a467ab15f4d0a81c4b0729d778a43847ce"
    stored = zlib.compress(b'[["f","f",[2,33188],[2,33188]]]\na\nb\n')
    assert Change.from_bytes(b"rice-factor change 1\n" + stored) == change
    assert Change.from_bytes(memoryview(CHANGE.to_bytes())) == CHANGE


@pytest.mark.parametrize("data", [b"", CHANGE.to_bytes()[:-5], CHANGE.to_bytes().replace(b"1\n", b"2\n", 1)])
def test_a_damaged_stored_change_is_refused(data):
    with pytest.raises(ExecutorArtifactError):
        Change.from_bytes(data)


def test_the_digest_covers_lines_that_the_diff_does_not_show():
    first, second = (
        change_of({"f": "a\n" + "-\n" * 9 + end}, {"f": "b\n" + "-\n" * 9 + end}) for end in "xy"
    )
    assert first.diff == second.diff
    assert first.digest != second.digest


def test_stale_paths_sees_contents_modes_and_newcomers(tmp_path):
    write(tmp_path, BEFORE | {"edit": "other", "run": Script("x"), "new": ""})
    assert CHANGE.stale_paths(tmp_path) == ["edit", "new", "run"]


def test_each_side_is_shown_in_its_own_encoding():
    change = change_of({"f": b"caf\xe9\n++\n"}, {"f": "thé\n"})
    assert change.diff_text.endswith("-café\n-++\n+thé\n")
    assert change.stats == (1, 2)


def patched(old, new, edits):
    result = list(old)
    for edit in reversed(edits):
        result[edit.old_start : edit.old_end] = new[edit.new_start : edit.new_end]
    return result


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(*[st.lists(st.sampled_from([b"a", b"b", b"c", b"d", b"e"]), max_size=30)] * 2)
def test_edits_turn_the_old_lines_into_the_new(old, new):
    assert patched(old, new, find_edits(old, new)) == new


def test_a_long_repetitive_file_still_gets_a_short_diff():
    chance = random.Random(1)
    old = [b"%d" % chance.randrange(8) for _ in range(20_000)]
    new = [line for number, line in enumerate(old) if number % 50]
    edits = find_edits(old, new)
    assert patched(old, new, edits) == new
    assert sum(edit.old_end - edit.old_start for edit in edits) < 500


def test_unrelated_repetitive_files_get_a_true_diff():
    chance = random.Random(2)
    old, new = ([b"%d" % chance.randrange(40) for _ in range(3_000)] for _ in range(2))
    assert patched(old, new, find_edits(old, new)) == new


def test_a_huge_diff_is_left_out_of_the_text_but_not_of_the_patch(monkeypatch):
    monkeypatch.setattr("executor.code.limits.MAX_PATCH_BYTES", 100)
    change = Change.between({"a": None, "b": None}, {"a": FileState(b"long\n" * 50), "b": FileState(b"x\n")})
    assert "+long" not in change.diff_text and "Download the diff" in change.diff_text
    assert "+x" in change.diff_text and change.diff.count(b"+long\n") == 50
    assert change.stats == (51, 0)
