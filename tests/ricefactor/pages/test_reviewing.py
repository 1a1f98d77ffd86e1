"""A reviewer's tools: threads, their own edits, any file, and a page that loses nothing typed."""

import re

import pytest

from executor.cheats import ChangedFile, scan_change
from executor.code import Edit
from ricefactor.approvals.actions import approve
from ricefactor.approvals.models import Policy
from ricefactor.artifacts.actions import Submission, revise, submit
from tests.ricefactor.mcp.conftest import call, connect
from tests.support.repos import PATCH, make_repository, new_file_patch

__all__ = ["call", "connect"]
LONG = "class Till:\n    def total(self):\n" + "".join(f"        row = {n}\n" for n in range(100))
EDITS = [Edit("till.py", "row = 10\n", "row = 'ten'\n"), Edit("till.py", "row = 90\n", "row = 'ninety'\n")]


@pytest.fixture
def two_hunks(repo, agent):
    (repo.root / "till.py").write_text(LONG)
    artifact = submit(agent, repo, Submission(edits=[*EDITS, Edit("notes.txt", "", "Notes\n")]), "Words")
    artifact.refresh_from_db()
    return artifact


@pytest.fixture
def amend(api, teammate):
    def amend(artifact, by=teammate, **what):
        reply = api(by).post(f"/artifacts/{artifact.pk}/amendments", **{"digest": artifact.digest, **what})
        artifact.refresh_from_db()
        return reply

    return amend


def proposed(artifact, path):
    return artifact.revision.change.after[path].data


def test_a_thread_on_a_range_reaches_the_agent_who_may_reply_but_not_resolve(
    two_hunks, api, teammate, agent, call
):
    address = f"/artifacts/{two_hunks.pk}/comments"
    first = api(teammate).post(address, body="Why?", path="till.py", start_line=12, line=13).json()
    told = call("comment", id=str(two_hunks.pk), body="Because.", reply_to=first["id"])["comments"]

    assert told[0]["code"] == "        row = 9\n        row = 'ten'"
    assert (told[1]["reply_to"], told[1]["start_line"]) == (first["id"], 12)
    assert api(agent).post(f"{address}/{first['id']}/resolve", resolved=True).status_code == 403
    assert api(teammate).post(f"{address}/{told[1]['id']}/resolve", resolved=True).json()["id"] == first["id"]
    assert api(teammate).post(address, body="?", path="till.py", start_line=14, line=13).status_code == 422
    assert api(teammate).post(address, body="?", reply_to=10**30).status_code == 404


def test_a_reviewer_edits_lines_and_drops_a_hunk_and_a_file(two_hunks, amend, teammate, agent, call):
    seen = two_hunks.digest
    assert amend(two_hunks, by=agent, path="notes.txt").status_code == 403
    amend(two_hunks, path="till.py", line=13, text="        row = 'X'\r\n        more = 1")
    assert amend(two_hunks, digest=seen, path="notes.txt").json()["error"]["code"] == "DIGEST_MISMATCH"
    amend(two_hunks, path="till.py", hunk=2)
    amend(two_hunks, path="notes.txt")

    assert proposed(two_hunks, "till.py").decode() == LONG.replace(
        "row = 10\n", "row = 'X'\n        more = 1\n"
    )
    assert (two_hunks.revision.files, two_hunks.revision.author) == (["till.py"], teammate)
    assert amend(two_hunks, path="till.py", hunk=1).json()["error"]["code"] == "NO_CHANGES"
    told = call("wait_for_decision", id=str(two_hunks.pk))
    assert "teammate dropped the change to notes.txt" in told["next"]
    assert "+        more = 1" in told["comments"][0]["body"]


def test_an_agent_that_overwrites_the_edit_is_flagged(two_hunks, amend, agent):
    amend(two_hunks, path="till.py", line=13, text="        row = 'X'")
    revise(agent, two_hunks, Submission(edits=[Edit("till.py", "row = 10\n", "row = 'X'\n")]))
    assert two_hunks.revision.flags == []
    revise(agent, two_hunks, Submission(edits=EDITS))
    assert two_hunks.revision.flags == ["reviewer_edit_undone"]
    assert "teammate edited line 13 of till.py" in two_hunks.revision.notes[0]


@pytest.mark.parametrize(("encoding", "ending"), [("utf-8-sig", "\n"), ("cp1252", "\r\n")])
def test_an_edit_keeps_the_files_encoding_and_line_endings(repo, agent, amend, encoding, ending):
    text = f"Le café était déjà très chaud à côté de l'hôtel.{ending}two{ending}end"
    (repo.root / "a.txt").write_bytes(text.encode(encoding))
    artifact = submit(agent, repo, Submission(edits=[Edit("a.txt", "two", "2")]))
    amend(artifact, path="a.txt", line=3, text="fin\nété\n")
    amend(
        artifact, path="a.txt", start_line=1, line=2, text="Le thé était déjà très froid à côté de l'hôtel.\n"
    )

    expected = f"Le thé était déjà très froid à côté de l'hôtel.{ending}fin{ending}été"
    assert proposed(artifact, "a.txt") == expected.encode(encoding)
    assert amend(artifact, path="a.txt", line=1, text="茶").status_code == (
        422 if encoding == "cp1252" else 200
    )


def test_hunks_name_their_function_and_context_comes_in_pieces(two_hunks, as_user, teammate):
    browser = as_user(teammate)
    page = browser.get(two_hunks.get_absolute_url()).text
    assert page.count("@@ def total(self):") == 2
    assert re.findall(r'data-from="(\d+)" data-to="(\d+)"', page) == [("1", "9"), ("17", "89"), ("97", "102")]
    piece = browser.get(f"/artifacts/{two_hunks.pk}/lines/?file=1.0&from=17&to=18").text
    assert re.findall(r'data-new="(\d+)"', piece) == ["17", "18"]


def test_any_file_opens_but_no_ignored_one(two_hunks, repo, as_user, teammate):
    (repo.root / ".gitignore").write_text(".env\n")
    (repo.root / ".env").write_text("PRIVATE")

    def page(path):
        return as_user(teammate).get(f"/artifacts/{two_hunks.pk}/file/", {"path": path}).text

    assert ("greet" in page("app.py"), "ninety" in page("till.py"), "notes.txt" in page("NOTE")) == (
        True,
    ) * 3
    assert "PRIVATE" not in page(".env") + page("../.env") + page(".git/config")


def test_lock_and_generated_files_start_closed_unless_the_change_says_so_itself(propose, as_user, teammate):
    planted = "--- a/app.py\n+++ b/app.py\n@@ -1 +1,2 @@\n+# @generated\n def greet(name):\n"
    made = new_file_patch("uv.lock") + new_file_patch("api.go", "// Code generated by x. DO NOT EDIT.\n")
    page = as_user(teammate).get(propose(planted + made).get_absolute_url()).text
    assert re.findall(r'data-path="([\w.]+)"[^>]* open>', page) == ["app.py"]


def test_a_viewed_mark_is_ones_own_and_lapses_when_the_file_changes(
    two_hunks, as_user, teammate, owner, agent
):
    def ticks(user):
        return re.findall(
            r'data-viewed="(\w+)"( checked)?', as_user(user).get(two_hunks.get_absolute_url()).text
        )

    for fingerprint, _ in ticks(teammate):
        as_user(teammate).post(f"/proposals/{two_hunks.pk}/viewed/", {"file": fingerprint, "viewed": 1})
    revise(agent, two_hunks, Submission(edits=[EDITS[0], Edit("notes.txt", "", "Notes\n")]))
    assert [[bool(tick) for _, tick in ticks(user)] for user in (teammate, owner)] == [
        [True, False],
        [False, False],
    ]


def test_after_a_decision_the_inbox_marks_it_and_the_page_offers_the_next(repo, propose, as_user, teammate):
    Policy.objects.create(repository=repo, approvers=2)
    first, second = propose(), propose(new_file_patch("b"))
    browser = as_user(teammate)
    approve(teammate, first, first.digest)

    following = re.search('href="([^"]*)" data-key="n"', browser.get(first.get_absolute_url()).text)[1]
    assert browser.get(following).url == f"/proposals/{second.pk}/"
    assert browser.get("/?tab=waiting").text.count("You approved") == 1


def test_a_refused_request_keeps_its_text_and_names_no_field(pending, as_user, teammate):
    browser, address = as_user(teammate), f"/proposals/{pending.pk}/request-changes/"
    page = browser.post(address, {"digest": "old", "reason": "Use <b> here"}, follow=True).text
    assert "Use &lt;b&gt; here</textarea>" in page
    page = browser.post(address, {"digest": pending.digest, "reason": ""}, follow=True).text
    assert ("Please write something" in page, "reason: " in page, "Use &lt;b" in page) == (True, False, False)


def test_revise_can_clear_the_allowed_files(propose, as_user, teammate):
    artifact = propose(files=["app.py"])
    as_user(teammate).post(
        f"/artifacts/{artifact.pk}/revise/", {"text": PATCH + new_file_patch("b"), "globs": ""}
    )
    artifact.refresh_from_db()
    assert (artifact.status, artifact.revision.declared) == ("pending", [])


def test_comments_and_requests_for_changes_from_the_terminal(installation, tmp_path):
    root = make_repository(tmp_path / "project")
    id = installation.json("submit", "-", cwd=root, input=PATCH)["id"]
    [made] = installation.json("comment", id, "Too warm", "--path", "app.py", "--line", "1-2")["comments"]
    assert installation.json("request-changes", id)["status"] == "changes_requested"
    first, reply = installation.json("comment", id, "Fine", "--resolve", str(made["id"]))["comments"]
    assert (first["start_line"], first["resolved"], reply["reply_to"]) == (1, True, made["id"])


SMOKE = "def test_starts():\n    start()\n"
STUB = "def total(cart):\n    raise NotImplementedError\n"
CAUGHT = """def test_old():
    with warnings.catch_warnings(record=True) as caught:
        old()
    assert len(caught) == 1
    assert caught[0].category is DeprecationWarning
"""
WARNS = "def test_old():\n    with pytest.warns(DeprecationWarning):\n        old()\n"
CHECKED = "def test_total():\n    assert total([]) == 0\n    assert total([1]) < 2\n"


@pytest.mark.parametrize(
    "files",
    [
        [("tests/test_a.py", SMOKE, ""), ("tests/test_b.py", None, SMOKE)],
        [("tests/test_a.py", CAUGHT, WARNS)],
        [
            ("a.py", STUB, STUB.replace("total", "price")),
            ("tests/test_a.py", CHECKED, CHECKED.replace("total(", "price(")),
        ],
    ],
    ids=["a moved test", "pytest.warns", "a rename"],
)
def test_an_honest_change_is_not_flagged(files):
    assert scan_change(ChangedFile(path if old else None, path, old, new) for path, old, new in files) == []
