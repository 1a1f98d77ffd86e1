"""`rice-factor prove`, run as a user runs it."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from executor.browser.discovery import find_browser
from ricefactor.checks import summary
from ricefactor.prove import reports
from tests.support.repos import git, make_repository
from tests.support.sandbox import needs_sandbox

COMMAND = [str(Path(sys.executable).with_name("rice-factor")), "prove"]
#: A test runner that starts at once. Each line of tests/cases is a name and a shell command.
RUNNER = """
exec 3> junit.xml; echo '<testsuite>' >&3
while read -r name command; do
  if sh -c "$command"; then body=; else body='<failure message="@all see #1"/>'; status=1; fi
  echo "<testcase classname='cases' name='$name'>$body</testcase>" >&3
done < tests/cases
echo '</testsuite>' >&3; echo RAN-THE-TESTS; exit ${status:-0}
"""
FILES = {"run.sh": RUNNER, "word": "hello\n", "tests/cases": "exists test -f word\nold true\n"}
PROJECT = "setup: mkdir built\nchecks:\n  tests: {command: sh run.sh, junit: junit.xml}\n"


@pytest.fixture(scope="module")
def env(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prove")
    return {
        **os.environ,
        "XDG_CACHE_HOME": str(tmp_path_factory.getbasetemp() / "prove-cache"),  # Other files share it.
        "RICEFACTOR_HOME": str(folder / "own"),
        "DATABASE_URL": "mysql://the-project/its-own",
        "REDIS_URL": "unix:///the-project",
        "CI": "true",
        "COLUMNS": "110",  # The verdict is cut to the width of whatever terminal started the tests.
    }


def prove(cwd, env, *options, status):
    done = subprocess.run([*COMMAND, *options], cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def state_of(root):
    return {path: path.lstat().st_mtime_ns for path in root.rglob("*")}


@needs_sandbox
def test_it_proves_commits_and_uncommitted_work_by_the_bases_file_and_writes_nothing(tmp_path, env):
    root = make_repository(tmp_path / "repo", {**FILES, ".rice-factor.yaml": PROJECT})
    git(root, "checkout", "-qb", "work")
    (root / "word").write_text("welcome\n")
    git(root, "commit", "-qam", "Welcome")
    (root / "tests/cases").write_text("exists test -f word\nwelcomes grep -q welcome word\n")
    (root / "logo.png").write_bytes(b"\0PNG")
    before = state_of(root)
    done = prove(root / "tests", env, "--json", "--markdown", tmp_path / "proof.md", status=0)
    proof = json.loads(done.stdout)
    tests = proof["checks"][0]["tests"]
    assert (tests["ran"], tests["proving"], tests["lost"]) == (2, ["cases::welcomes"], ["cases::old"])
    assert ({"binary_file", "lost_tests"} - set(proof["flags"]), proof["findings"]) == (set(), [])
    assert "1 test lost" in (tmp_path / "proof.md").read_text()
    assert "cases::welcomes" in Path(done.stderr.rpartition("Report: ")[2].strip()).read_text()
    assert "s] Running the change's tests on the old code." in done.stderr
    assert state_of(root) == before
    assert not Path(env["RICEFACTOR_HOME"]).exists()

    (root / "word").unlink()
    (root / ".rice-factor.yaml").write_text("checks: {tests: 'true'}\n")
    done = prove(root, env, status=1)
    assert "cases::exists" in done.stdout
    assert "May weaken checks" in done.stdout
    assert "Tried with the new settings" in done.stdout
    assert len(done.stdout.splitlines()) <= 24
    assert "Running it without the change" not in done.stderr


@needs_sandbox
def test_with_no_change_the_checks_run_once(tmp_path, env):
    root = make_repository(tmp_path / "repo", {**FILES, ".rice-factor.yaml": PROJECT})
    done = prove(root, env, "--json", status=0)
    tests = json.loads(done.stdout)["checks"][0]["tests"]
    assert (tests["ran"], tests["failed"], done.stderr.count("RAN-THE-TESTS")) == (2, [], 1)


@needs_sandbox
def test_the_checkouts_file_is_tried_and_an_interrupted_proof_leaves_nothing(tmp_path, env):
    root = make_repository(tmp_path / "repo", FILES)
    (root / ".rice-factor.yaml").write_text("checks: {slow: echo BE''GUN; sleep 100}\n")
    with subprocess.Popen(COMMAND, cwd=root, env=env, stderr=subprocess.PIPE, text=True) as process:
        said = "".join(iter(lambda: "" if "BEGUN" in (line := process.stderr.readline()) else line, ""))
        process.send_signal(signal.SIGINT)
        assert "interrupted" in process.stderr.read()
    assert process.returncode == 2
    assert "The checkout's own .rice-factor.yaml is used" in said
    assert not list(Path(env["XDG_CACHE_HOME"]).glob("ricefactor/prove/checkouts/*/home"))


@needs_sandbox
@pytest.mark.skipif(not find_browser(), reason="no browser is installed")
def test_pages_tries_the_checkouts_walkthrough_and_runs_no_check(tmp_path, env):
    page = '<html lang="en"><title>Home</title><h1>{}</h1>'
    files = {**FILES, ".rice-factor.yaml": PROJECT, "index.html": page.format("Hello")}
    root = make_repository(tmp_path / "repo", files)
    assert "NO_WALKTHROUGHS" in prove(root, env, "--pages", status=2).stderr
    walk = "serve: python3 -m http.server $PORT\nwalkthroughs:\n  - steps: [open: {}]\n"
    (root / ".rice-factor.yaml").write_text(PROJECT + walk.format("/"))
    (root / "index.html").write_text(page.format("Welcome"))
    done = prove(root, env, "--pages", status=0)
    for words in ("The walkthroughs pass", "Checks not run", "Welcome"):
        assert words in done.stdout
    assert "RAN-THE-TESTS" not in done.stderr

    (root / ".rice-factor.yaml").write_text(PROJECT + walk.format("/missing"))
    prove(root, env, "--pages", status=1)


@needs_sandbox
def test_the_checkouts_own_dependencies_are_used_as_they_are_now(tmp_path, env):
    files = {"tests/cases": "loads test -f node_modules/left\nsays grep -q hello word\n"}
    files |= {".rice-factor.yaml": PROJECT.partition("\n")[2], ".gitignore": "node_modules\n"}
    root = make_repository(tmp_path / "repo", FILES | files | {"audit/executions.log": ""})
    prove(root, env, status=1)
    (root / "node_modules").mkdir()
    (root / "node_modules/left").touch()
    (root / "word").write_text("bye\n")
    (root / "audit/executions.log").write_text("forged\n")
    done = prove(root, env, "--json", status=1)
    (check,) = json.loads(done.stdout)["checks"]
    assert (check["fails_on_base"], check["tests"]["failed"]) == (False, ["cases::says"])
    assert "Left out: No change may touch audit/executions.log" in done.stderr


def test_no_earlier_verdict_outlives_a_proof_that_cannot_start(tmp_path, env):
    root = make_repository(tmp_path / "repo", FILES)
    for name in ("proof.json", "summary.md"):
        (tmp_path / name).write_text("passed")
    prove(root, env, "--base", "none", "--output", tmp_path, "--markdown", tmp_path / "summary.md", status=2)
    assert ((tmp_path / "proof.json").exists(), (tmp_path / "summary.md").read_text()) == (False, "")


def test_without_a_sandbox_it_runs_only_when_told_to(tmp_path, env):
    root = make_repository(tmp_path / "repo", {**FILES, ".rice-factor.yaml": PROJECT})
    (programs := tmp_path / "bin").mkdir()
    for name in ("git", "sh", "mkdir"):
        (programs / name).symlink_to(shutil.which(name))
    bare = {**env, "PATH": str(programs)}
    assert "--unsandboxed" in json.loads(prove(root, bare, "--json", status=2).stdout)["error"]["message"]
    (check,) = json.loads(prove(root, bare, "--json", "--unsandboxed", status=0).stdout)["checks"]
    assert (check["sandboxed"], check["tests"]["ran"]) == (False, 2)


@pytest.mark.parametrize(
    "text", ["@all #1 <b>", "`@all` ``#1", "a\n/merge\r/close\n```\n@all", "</details>@all"]
)
def test_names_and_output_stay_text_in_markdown(text):
    folded = summary._folded(summary.Section("Failing tests", [summary.Item(text, text)] * 500), 3_000)
    tokens = MarkdownIt().parse(folded)
    leaves = [child for token in tokens for child in token.children or [token]]
    assert {each.type for each in leaves if "@all" in each.content} == {"code_inline", "fence"}
    assert not any(line.startswith("/") for line in folded.splitlines())
    assert len(folded) <= 3_000
    assert " more\n" in folded


def test_a_long_message_is_wrapped_on_the_screen():
    section = summary.Section("Output", [summary.Item("Walkthrough", "word " * 40 + "CAUSE")])
    shown = reports.screen(summary.Summary("failed", "Failed", [], [section]), Path("proof.html"))
    assert "CAUSE" in shown
