"""Line comments follow their lines through revisions."""

import pytest
from hypothesis import given, settings, strategies as st

from executor.code import Change, Edit, FileChange, FileState
from ricefactor.approvals.comments import comment
from ricefactor.approvals.lines import LineFollower, Place
from ricefactor.approvals.models import News
from ricefactor.artifacts.actions import Submission, describe, revise, submit
from ricefactor.builds.reading import news_in_words
from ricefactor.mcp.feedback import comments
from tests.support.repos import new_file_patch

BASE = "import os\n\ndef price(cart):\n    return 0\n\ndef tax(cart):\n    return 1\n"
FIRST = BASE.replace("    return 0\n", "    total = sum(cart)\n    log(total)\n    return total\n")
LAST_FUNCTION = "def tax(cart):\n    return 1\n"


def change(after, before=BASE, old="a.py", new="a.py"):
    states = (None if text is None else FileState(text.encode()) for text in (before, after))
    return Change((FileChange(old, new, *states),))


def follow(place, earlier, later):
    return LineFollower({"1": earlier, "2": later}.get).follow(place, "1", "2")


@pytest.mark.parametrize(
    ("place", "later", "expected"),
    [
        (("new", 5), change("# Top\n" + FIRST), "a.py:6 unchanged"),
        (("new", 6, 4), change("# Top\n" + FIRST), "a.py:5-7 unchanged"),
        (("new", 5), change(("# Top\n" + FIRST).replace("\n", "\r\n")), "a.py:6 unchanged"),
        (("new", 9), change("\ufeff" + FIRST.rstrip()), "a.py:9 unchanged"),
        (("new", 5), change("# Form\x0cfeed\u2028\n" + FIRST), "a.py:6 unchanged"),
        (("new", 8), change(LAST_FUNCTION + FIRST.replace(LAST_FUNCTION, "")), "a.py:1 unchanged"),
        (("new", 5), change(FIRST, new="b.py"), "b.py:5 unchanged"),
        (("new", 5), change(FIRST, old="moved.py", new="moved.py"), "moved.py:5 unchanged"),
        (("old", 4), change("# Top\n" + FIRST), "a.py:4 unchanged"),
        (("old", 4), change("# Base\n" + FIRST, "# Base\n" + BASE), "a.py:5 unchanged"),
        (
            ("new", 5),
            change(FIRST.replace("    log(total)", "    check()\n    log(total, 2)")),
            "a.py:6 changed",
        ),
        (("new", 5), change(FIRST.replace("log(total)", "pass")), "a.py:5 changed"),
        (("new", 6, 4), change(FIRST.replace("    log(total)\n", "")), "a.py:4-5 changed"),
        (("new", 5, 4), change(FIRST.replace("    log", "    check()\n    log")), "a.py:4-6 changed"),
        (("new", 5), change(FIRST.replace("    log(total)\n", "")), "a.py gone"),
        (("new", 5), change(None, new=None), "a.py gone"),
        (("new", 5), change("other\n", None, old=None, new="c.py"), "a.py gone"),
        (("new",), change(FIRST, new="b.py"), "b.py unchanged"),
        (("new", 2**31 - 1, 1), change("# Top\n" + FIRST), "a.py:1-2147483647 unknown"),
        (("new", 5), None, "a.py:5 unknown"),
    ],
)
def test_where_a_place_is_in_a_later_revision(place, later, expected):
    now = follow(Place("a.py", *place), change(FIRST), later)
    assert f"{now.place} {now.state}" == expected


def test_a_new_file_is_followed_to_its_new_name():
    now = follow(Place("a.py", "new", 5), change(FIRST, None, None), change("\n" + FIRST, None, None, "b.py"))
    assert (str(now.place), now.code) == ("b.py:6", "    log(total)")


ROWS = st.lists(st.sampled_from(["a", "b", "c", "", "}", "-- a", "\\ x", "a b"]), min_size=1, max_size=14)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(ROWS, ROWS)
def test_a_line_is_called_unchanged_exactly_if_it_reads_the_same(old, new):
    earlier, later = (change("".join(f"{row}\n" for row in rows)) for rows in (old, new))
    follower = LineFollower({"1": earlier, "2": later}.get)
    for number, text in enumerate(old, 1):
        now = follower.follow(Place("a.py", "new", number), "1", "2")
        assert now.original_code == text
        assert (now.state == "gone") == (now.place.line is None)
        assert (now.state == "unchanged") == bool(now.place.line and new[now.place.line - 1] == text)


def test_the_api_and_agents_hear_where_the_lines_are_now(propose, api, agent, teammate):
    artifact = propose(new_file_patch("a.py", FIRST))
    describe(agent, artifact, "Other words", "")
    seen = artifact.review_digest
    for line in (4, 5):
        comment(teammate, artifact, "Why?", path="a.py", line=line)
    second = "# Top\n" + FIRST.replace("log(total)", "log(total, 2)")
    for text in (second, "# More\n" + second.replace("    return 1\n", "")):
        revise(agent, artifact, Submission(patch=new_file_patch("a.py", text).encode()))
    describe(agent, artifact, "Third words", "")
    comment(teammate, artifact, "Late", digest=seen, path="a.py", line=9)

    listed = api(agent).get(f"/artifacts/{artifact.pk}").json()["comments"]
    assert [(each["line"], each["line_state"], each["original"]["line"]) for each in listed] == [
        (6, "unchanged", 4),
        (7, "changed", 5),
        (None, "gone", 9),
    ]
    told = comments(artifact, artifact.comments.all())[1]
    assert (told["line"], told["code"], told["original_code"]) == (7, "    log(total, 2)", "    log(total)")
    moved, changed, gone = (news_in_words(News(comment=each)) for each in artifact.comments.all())
    assert "on a.py:6, written on a.py:4" in moved
    assert "on a.py:7, where the code has changed; written on a.py:5, which read “    log(total)”" in changed
    assert "no longer in the change; written on a.py:9, which read “    return 1”" in gone


def test_both_sides_follow_a_base_that_has_moved(repo, agent, teammate):
    (repo.root / "a.py").write_text(BASE)
    edits = Submission(edits=[Edit("a.py", "return 0", "return 2")])
    artifact = submit(agent, repo, edits)
    artifact.refresh_from_db()
    for side in ("old", "new"):
        comment(teammate, artifact, "Why?", path="a.py", line=4, side=side)
    (repo.root / "a.py").write_text("# One\n# Two\n" + BASE)
    revise(agent, artifact, edits)

    followed = [each.followed for each in artifact.comments.all()]
    assert [(now.place.line, now.code) for now in followed] == [(6, "    return 0"), (6, "    return 2")]
