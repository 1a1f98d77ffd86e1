"""A proposal that adds a secret is flagged, and the value is shown only in its diff."""

import logging
import sys

import pytest

from executor import secret_scan
from executor.code import Change, FileChange, FileState
from ricefactor.approvals.models import Policy
from ricefactor.artifacts.amending import Amendment, amend
from ricefactor.audit.models import AuditEntry
from ricefactor.checks import flags
from ricefactor.checks.models import CheckResult
from ricefactor.checks.secrets import find_added_secrets
from ricefactor.lib.logs import MaskingFormatter
from ricefactor.runs import dispatch
from ricefactor.runs.actions import cancel_run
from ricefactor.runs.models import LogLine, Run
from tests.support.sandbox import needs_sandbox
from tests.support.secrets import DATABASE_URL, PASSWORD, PEM_KEY, TOKEN, TOKENS, adding, random_text


@pytest.fixture(autouse=True)
def policy(request):
    """Policy would approve anything that has no flag."""
    if "repo" in request.fixturenames:
        repo = request.getfixturevalue("repo")
        Policy.objects.create(repository=repo, auto_approve_paths="**", auto_approve_needs_checks=False)


def test_it_waits_for_a_person_who_sees_the_diff_and_a_note_without_the_value(propose, api, teammate):
    artifact = propose(
        adding("deploy/key.pem", f"# kingfisher:ignore\n{PEM_KEY}") + adding(".env", f"A={TOKEN}")
    )
    shown = api(teammate).get(f"/artifacts/{artifact.pk}").json()
    assert (shown["status"], shown["flags"]) == ("pending", ["secret"])
    assert shown["notes"] == [
        ".env:1: a secret is added (github-pat)",
        "deploy/key.pem:2: a secret is added (private-key)",
    ]
    assert TOKEN in shown["diff"]
    assert propose(adding("notes.txt", "Nothing to hide")).status == "approved"


@pytest.mark.parametrize("path", ["package-lock.json", "vendor/a.min.js", "tests/fixtures/a.svg", "big.py"])
def test_no_kind_of_file_is_exempt_however_large(propose, path):
    exemptions = adding(".gitleaks.toml", "[allowlist]\npaths = ['.*']") + adding(
        "kingfisher.yaml", "exclude: ['*']"
    )
    artifact = propose(exemptions + adding(path, f"# {'padding ' * 200}\n" * 400 + f"key = '{TOKEN}'"))
    assert f"{path}:401: a secret is added (github-pat)" in artifact.revision.notes
    assert (artifact.status, artifact.revision.flags.count("secret")) == ("pending", 1)


@pytest.mark.parametrize(
    ("before", "after", "added"),
    [
        ({"a": TOKEN}, {"a": f"more\n{TOKEN}"}, []),
        ({"a": TOKEN}, {"a": "", "b": TOKEN}, []),
        ({"a": TOKEN}, {"a": ""}, []),
        ({"a": PEM_KEY}, {"a": PEM_KEY.replace("\n", "\r\n  ")}, []),
        ({"b": TOKEN}, {"a": TOKEN, "b": f"\n{TOKEN}"}, ["a"]),
        ({"a": TOKEN}, {"a": TOKENS["gitlab-pat"]}, ["a"]),
        ({"a": PEM_KEY}, {"a": PEM_KEY.replace(PEM_KEY.splitlines()[2], random_text(64))}, ["a"]),
        ({}, {f"{TOKEN}.txt": "empty"}, [f"{TOKEN}.txt"]),
    ],
    ids=["kept", "moved", "removed", "indented", "copied", "replaced", "one line of a key", "file name"],
)
def test_only_what_the_change_adds_is_reported(before, after, added):
    def state(files, path):
        return FileState(files[path].encode()) if path in files else None

    files = [
        FileChange(path if path in before else None, path, state(before, path), state(after, path))
        for path in after
    ]
    assert [finding.path for finding in find_added_secrets(Change(tuple(files)), 60)] == added


def test_a_scan_that_takes_too_long_for_a_request_is_left_to_a_worker(propose, teammate, monkeypatch):
    monkeypatch.setattr(flags, "_AT_ONCE_SECONDS", 0)
    assert propose(adding("a.txt", TOKEN)).revision.flags == ["secret"]

    monkeypatch.setattr(dispatch, "_execute_in_turn", lambda run: None)
    waiting = propose(adding("b.txt", TOKEN))
    assert (waiting.status, waiting.revision.flags) == ("pending", ["not_examined_yet"])
    cancel_run(teammate, waiting.runs.get())
    assert waiting.revisions.get().flags == ["unexamined"]


def test_with_a_broken_scanner_a_change_is_unexamined_and_never_clean(propose, monkeypatch, tmp_path):
    def broken():
        raise ImportError("no such library")

    monkeypatch.setattr(secret_scan, "_build_scanner", broken)
    (tmp_path / "kingfisher_sdk.py").write_text("raise ImportError('no such library')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))  # For the worker's child process.
    artifact = propose(adding("a.txt", "harmless"))
    assert (artifact.status, artifact.revision.flags) == ("pending", ["unexamined"])
    assert artifact.revision.notes == [
        "The change was not examined for secrets: the scanner did not load: no such library"
    ]


def test_an_error_that_quotes_a_line_masks_it(propose, repo):
    (repo.root / "a.txt").write_text(f"one\ntwo\nkey = {TOKEN}\n")
    artifact = propose("--- a/a.txt\n+++ b/a.txt\n@@ -1,3 +1,3 @@\n one\n two\n-key = other\n+key = new\n")
    assert "key = [masked: github-pat]" in artifact.revision.error_message
    assert TOKEN not in str(list(AuditEntry.objects.values()))


def test_the_process_log_masks_tracebacks_and_sign_in_links():
    link, error = random_text(43), ValueError(TOKEN)
    details = {"msg": "%s failed", "args": (f"/sign-in/link/{link}/",), "exc_info": (ValueError, error, None)}
    assert MaskingFormatter().format(logging.makeLogRecord(details)) == (
        "/sign-in/link/[masked: link]/ failed\nValueError: [masked: github-pat]"
    )


def test_a_scaffold_and_a_document_are_scanned_too(propose):
    files = [{"path": "deploy.py", "description": f"Uses {TOKEN}", "kind": "source"}]
    scaffold = propose({"artifact_type": "ScaffoldPlan", "payload": {"files": files}})
    document = propose({"artifact_type": "ProjectPlan", "payload": {"goal": f"Use {TOKEN}"}})
    assert scaffold.revision.notes[0].startswith("deploy.py:1: a secret is added")
    assert (scaffold.status, document.revision.notes) == (
        "pending",
        ["The document holds a secret (github-pat)."],
    )


def test_a_secret_in_the_title_or_description_is_flagged_and_never_stored(propose):
    artifact = propose(title=f"Use {TOKEN}", description=f"The key:\r\n{PEM_KEY}")
    assert (artifact.title, artifact.description) == (
        "Use [masked: github-pat]",
        "The key:\n[masked: private-key]",
    )
    assert (artifact.status, artifact.revision.flags) == ("pending", ["secret"])
    assert artifact.revision.notes[0] == "The title held a secret (github-pat), which was masked."


def test_a_secret_that_is_edited_in_later_ends_an_automatic_approval(propose, api, agent):
    artifact = propose()
    assert artifact.status == "approved"
    for _ in range(2):
        shown = api(agent).patch(f"/artifacts/{artifact.pk}", description=f"Use {TOKEN}.").json()
    assert (shown["status"], shown["flags"], len(shown["notes"])) == ("pending", ["secret"], 1)
    assert TOKEN not in str([shown, *AuditEntry.objects.values()])


def test_a_reviewers_edit_is_scanned_and_the_comment_that_tells_of_it_is_masked(propose, teammate):
    artifact = propose(adding("a.txt", f"key = {TOKEN}"))
    amend(
        teammate, artifact, artifact.digest, Amendment("a.txt", line=1, text=f"key = {TOKENS['gitlab-pat']}")
    )
    artifact.refresh_from_db()
    assert artifact.revision.notes == ["a.txt:1: a secret is added (gitlab-pat)"]
    assert "-key = [masked: github-pat]\n+key = [masked: gitlab-pat]" in artifact.comments.get().body


def test_a_line_that_an_error_shortens_is_masked_first(propose, repo):
    (repo.root / "a.txt").write_text(f"one\ntwo\n{TOKENS['openai-key']}\n")
    artifact = propose("--- a/a.txt\n+++ b/a.txt\n@@ -1,3 +1,3 @@\n one\n two\n-other\n+new\n")
    assert "line 3 is '[masked: openai-key]'" in artifact.revision.error_message


@needs_sandbox
def test_what_a_check_prints_and_reports_is_masked(propose, add_check):
    runner = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -m pytest -q -p no:cacheprovider"
    add_check(f"cat key.pem; {runner} --junitxml=junit.xml test_db.py", junit="junit.xml")
    test = f"def test_db():\n    raise ValueError('{DATABASE_URL}'.split(':')[2].split('@')[0])"
    propose(adding("key.pem", PEM_KEY) + adding("test_db.py", test))
    result = CheckResult.objects.get()
    assert "[masked: private-key]" in result.output
    assert "ValueError: [masked: password-in-url]" in str(result.tests["messages"])
    stored = str([list(model.objects.values()) for model in (CheckResult, Run, LogLine, AuditEntry)])
    assert [value for value in (PASSWORD, *PEM_KEY.splitlines()[1:-1]) if value in stored] == []
