"""Intake against generated changes, with git as the other party."""

import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

from hypothesis import assume, given, settings, strategies as st

from executor.code.errors import AlreadyAppliedError, AmbiguousContextError, ExecutorError
from executor.code.git import blob_id
from executor.code.prepare import prepare_patch
from tests.executor.code.patch.samples import OLD, PATCH, create, rename
from tests.executor.code.support import change_of, snapshot, states, write
from tests.support.repos import git

quick = settings(max_examples=120, deadline=None, derandomize=True, database=None)
AWKWARD = [
    b"a",
    b"b",
    b"",
    b" ",
    b"a\r",
    b"-- a/f",
    b"++ b/g",
    b"- ",
    b" x",
    b"@@",
    b"```",
    b"\\ x",
    b"\xe9",
    b"\xc3\xa9",
    b"\xef\xbb\xbfa",
]
awkward_text = st.lists(st.sampled_from(AWKWARD), max_size=14).map(b"\n".join)
plain_text = st.lists(st.sampled_from(["a\n", "b\n", "  c\n", "\n", "d\n", "e\n", "f\n"]), max_size=20).map(
    "".join
)


@contextmanager
def folder(files):
    with tempfile.TemporaryDirectory() as name:
        yield write(Path(name), files)


@quick
@given(awkward_text, awkward_text)
def test_a_diff_from_git_is_followed_to_the_byte(before, after):
    assume(before != after)
    ids = f"index {blob_id(before, 'sha1')[:8]}..{blob_id(after, 'sha1')[:8]}\n".encode()
    first, rest = change_of({"f": before}, {"f": after}).diff.split(b"\n", 1)
    with folder({"f": before}) as root:
        prepared = prepare_patch(root, first + b"\n" + ids + rest)
    assert (prepared.change.after["f"].data, prepared.repairs) == (after, [])


@settings(quick, max_examples=40)
@given(*[st.dictionaries(st.sampled_from(["f", "d/é g", 'q"']), awkward_text)] * 2)
def test_git_follows_the_canonical_diff_to_the_byte(before, after):
    assume(before != after)
    with folder(before) as root:
        git(root, "apply", input=change_of(before, after, {"f": 'q"'}).diff)
        assert snapshot(root) == states(after)


@quick
@given(
    plain_text, plain_text, st.sets(st.sampled_from(["crlf file", "crlf patch", "blank", "counts", "chat"]))
)
def test_a_damaged_patch_gives_the_right_file_or_a_refusal(before, after, damage):
    assume(before != after)
    patch = change_of({"f": before}, {"f": after}).diff_text
    if "counts" in damage:
        patch = patch.replace(" @@\n", "1 @@\n") + create("g")
    if "blank" in damage:
        patch = patch.replace("\n \n", "\n\n")
    if "chat" in damage:
        patch = f"Here:\n\n{patch}\nChanges:\n- One thing\n"
    if "crlf patch" in damage:
        patch = patch.replace("\n", "\r\n")
    if "crlf file" in damage and before:
        before, after = before.replace("\n", "\r\n"), after.replace("\n", "\r\n")
    with folder({"f": before}) as root, suppress(AlreadyAppliedError, AmbiguousContextError):
        assert prepare_patch(root, patch.encode()).change.after["f"].data == after.encode()


FRAGMENTS = [
    *(PATCH + create("n") + rename("dock.py", "m")).splitlines(keepends=True),
    *[
        "@@\n",
        "```\n",
        "\n",
        "\\ No newline\n",
        "> ",
        "\r",
        "\0",
        '"\\',
        "*** Add File: x\n",
        "+++ /dev/null\n",
    ],
]


@settings(quick, max_examples=300)
@given(st.lists(st.tuples(st.integers(0, 12), st.sampled_from(FRAGMENTS), st.integers(0, 2)), max_size=6))
def test_any_text_gives_a_change_or_a_typed_refusal(mutations):
    lines = PATCH.splitlines(keepends=True)
    for at, fragment, replaced in mutations:
        lines[at : at + replaced] = [fragment]
    with folder({"dock.py": OLD}) as root, suppress(ExecutorError):
        change = prepare_patch(root, "".join(lines).encode()).change
        assert change.files and not change.stale_paths(root)
