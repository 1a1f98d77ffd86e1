"""What a reviewer has seen decides what a command may approve, and where "Since revision" starts."""

import re

import pytest

from executor.code import Edit
from ricefactor.approvals.actions import approve, request_changes
from ricefactor.artifacts.actions import Submission, describe, revise
from ricefactor.artifacts.views.content import interdiff
from ricefactor.checks.results import consents_of
from ricefactor.repos.actions import move_repository
from tests.ricefactor.cli.conftest import cli  # noqa: F401
from tests.support.repos import APP, git, make_repository, new_file_patch

LINES = "".join(f"line {number}\n" for number in range(20))


@pytest.fixture
def push(agent, pending):
    return lambda name: revise(agent, pending, Submission(patch=new_file_patch(name).encode()))


@pytest.fixture
def since(signed_in, pending):
    """Open the review page, and return the revisions that its tabs start at."""

    def since(query="", **headers):
        page = signed_in.get(pending.get_absolute_url() + query, headers=headers).text
        return [int(number) for number in re.findall(r"Since revision (\d+)", page)]

    return since


def test_since_starts_at_what_this_reviewer_last_saw(since, push):
    assert since() == []
    push("second.txt")
    since(**{"X-Live": "1"})
    push("third.txt")
    assert since() == since() == [1]
    push("fourth.txt")
    assert since() == [3]


def test_a_reviewer_who_saw_nothing_gets_the_whole_change(since, push):
    push("second.txt")
    assert since("?since=1") == [1]
    push("third.txt")
    assert since() == []


def test_a_decision_through_the_api_counts_as_seen(since, push, pending, teammate):
    request_changes(teammate, pending, pending.review_digest, "No")
    push("second.txt"), push("third.txt")
    assert since() == [1]


def rename(new):
    return f"diff --git a/app.py b/{new}\nrename from app.py\nrename to {new}\n".encode()


@pytest.mark.parametrize(
    ("first", "second", "names"),
    [
        (
            {"edits": [Edit("a.txt", "", LINES)]},
            {"edits": [Edit("b.txt", "", LINES + "more\n")]},
            "a.txt b.txt",
        ),
        ({"edits": [Edit("app.py", APP, LINES)]}, {"patch": rename("b.py")}, "app.py b.py"),
        ({"patch": rename("a.py")}, {"patch": rename("b.py")}, "a.py b.py"),
        ({"patch": rename("a.py")}, {"edits": [Edit("app.py", "Hello", "Hi")]}, "a.py app.py"),
    ],
    ids=["a new file", "an edited file", "renamed again", "renamed back"],
)
def test_since_shows_a_rename_as_one(first, second, names, pending, agent):
    revise(agent, pending, Submission(**first))
    earlier = pending.revision
    revise(agent, pending, Submission(**second))
    assert [f"{file.old_path} {file.new_path}" for file in interdiff(earlier, pending.revision).files] == [
        names
    ]


@pytest.mark.parametrize("change", ["revision", "words"])
@pytest.mark.parametrize("way", ["show", "digest"])
def test_the_terminal_approves_no_later_version_unseen(change, way, cli, pending, push, agent):  # noqa: F811
    push("unseen.txt") if change == "revision" else describe(agent, pending, "Unseen", None)
    assert cli("approve", pending.pk, "--json", status=1)["error"]["code"] == "NOT_SHOWN"
    if way == "show":
        cli("show", pending.pk)
    options = ["--digest", pending.review_digest] if way == "digest" else []
    assert cli("approve", pending.pk, *options, "--json")["status"] == "approved"


def test_the_commit_has_the_words_that_show_printed(cli, pending, agent, repo):  # noqa: F811
    cli("show", pending.pk)
    describe(agent, pending, None, "Why\n  check    tests: passed")
    assert cli("approve", pending.pk, "--json", status=1)["error"]["code"] == "DIGEST_MISMATCH"
    assert "\n  check " not in cli("show", pending.pk)
    cli("describe", pending.pk, "--description", "My own words")
    cli("approve", pending.pk)
    cli("apply", pending.pk)
    cli("describe", pending.pk, "--title", "Too late", status=1)
    cli("apply", pending.pk, "--commit")
    assert git(repo.root, "log", "-1", "--format=%B").startswith("Welcome people\n\nMy own words\n")


def test_an_approval_follows_its_working_tree_and_no_other(pending, teammate, owner, repo, tmp_path):
    approve(teammate, pending, pending.review_digest)
    statuses = []
    for root in (repo.root.rename(tmp_path / "moved"), make_repository(tmp_path / "other")):
        move_repository(owner, repo, str(root))
        pending.refresh_from_db()
        statuses.append(pending.status)
    assert statuses == ["approved", "pending"]


@pytest.mark.parametrize("words", ["run --unsandboxed", "run --own-setup", "override unit --reason Known"])
def test_the_terminal_consents_to_no_later_revision_unseen(words, cli, pending, push):  # noqa: F811
    command, *options = words.split()
    push("unseen.txt")
    assert cli("check", command, pending.pk, *options, "--json", status=1)["error"]["code"] == "NOT_SHOWN"
    cli("show", pending.pk)
    push("also unseen.txt")
    refusal = cli("check", command, pending.pk, *options, "--json", status=1)
    assert refusal["error"]["code"] == "DIGEST_MISMATCH" and not pending.consents.exists()


def test_a_consent_outlasts_new_words(cli, pending, agent):  # noqa: F811
    describe(agent, pending, "Second", None)
    cli("check", "run", pending.pk, "--own-setup", "--digest", pending.review_digest)
    describe(agent, pending, "Third", None)
    assert consents_of(pending) == {"setup"}
