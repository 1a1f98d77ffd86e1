"""What real runs of pytest, Node, Vitest and Go prove about a change."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from executor.code import Edit
from ricefactor.approvals.models import Policy
from ricefactor.artifacts.actions import Submission, revise, submit
from ricefactor.checks import actions, configuration, proving, starting
from ricefactor.checks.models import Baseline, CheckResult, Consent
from ricefactor.checks.verdict import verdict_of
from ricefactor.lib.errors import Invalid, Refusal
from tests.ricefactor.mcp.conftest import call, connect
from tests.support.go import go_cache
from tests.support.repos import git
from tests.support.sandbox import needs_sandbox
from tests.support.services import unavailable

__all__ = ["call", "connect"]
pytestmark = needs_sandbox
PYTEST = f"{sys.executable} -m pytest -q -p no:django -p no:cacheprovider --junitxml=out/junit.xml"
PLAIN = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {PYTEST}"
VITEST = Path(__file__).parents[3] / ".tools/vitest/node_modules"
CALC = {
    "calc.py": "def add(a, b):\n    return a + b\n\n\ndef half(a):\n    return a // 2\n",
    "tests/test_calc.py": "from calc import add, half\n\n\ndef test_add():\n    assert add(1, 2) == 3\n",
    "tests/test_half.py": "from calc import half\n\n\ndef test_even():\n    assert half(4) == 2\n",
}
FIX = Edit("calc.py", "    return a // 2\n", "    if a < 0:\n        raise ValueError(a)\n    return a / 2\n")
ODD = Edit(
    "tests/test_half.py", "def test_even", "def test_odd():\n    assert half(3) == 1.5\n\n\ndef test_even"
)


@pytest.fixture
def project(repo, add_check):
    def project(files=CALC, command=PLAIN, junit="out/junit.xml", **options):
        shutil.rmtree(repo.root / "tests", ignore_errors=True)
        for path, text in files.items():
            (repo.root / path).parent.mkdir(parents=True, exist_ok=True)
            (repo.root / path).write_text(text)
        git(repo.root, "add", "-A")
        git(repo.root, "commit", "-qm", "Start")
        add_check(command, junit=junit, **options)

    return project


@pytest.fixture
def tried(agent, repo, api):
    """Propose edits, and give the artifact and its check as the API does."""

    def tried(*edits):
        artifact = submit(agent, repo, Submission(edits=edits), "Change")
        artifact.refresh_from_db()
        return artifact, api(agent).get(f"/artifacts/{artifact.pk}/checks").json()["checks"][0]

    return tried


@pytest.fixture
def auto_approval(repo):
    Policy.objects.create(repository=repo, auto_approve_paths="**")


def labels(artifact):
    return [finding.label for finding in verdict_of(artifact)]


def test_pytest_shows_what_proves_a_fix_and_what_it_never_ran(project, tried, call, as_user, teammate):
    project(command=f"{PLAIN} -p pytest_cov --cov=. --cov-report=xml:out/cov.xml", coverage="out/cov.xml")
    artifact, check = tried(FIX, ODD, Edit("unused.txt", "", "Not source\n"))

    assert (check["tests"]["proving"], check["tests"]["lost"]) == (["tests.test_half::test_odd"], [])
    assert (check["status"], check["uncovered"], check["problems"]) == ("passed", {"calc.py": [7]}, [])
    assert labels(artifact) == ["1 line untested", "Checks pass", "Proven by 1 test"]
    inbox = as_user(teammate).get("/").text
    assert [label for label in labels(artifact) if label in inbox] == ["1 line untested"]
    [told] = call("wait_for_decision", id=str(artifact.pk), wait=0)["checks"]
    assert (told["tests"]["proving"], told["uncovered"]) == (check["tests"]["proving"], check["uncovered"])


def test_the_base_runs_once_and_a_test_that_passes_anyway_proves_nothing(project, tried, auto_approval):
    project()
    first, _ = tried(Edit("calc.py", "a + b", "b + a"))
    idle = Edit(
        "tests/test_calc.py", "def test_add", "def test_zero():\n    assert add(0, 0) == 0\n\n\ndef test_add"
    )
    second, check = tried(Edit("calc.py", "a // 2", "a >> 1"), idle)

    assert (check["tests"]["proving"], check["tests"]["compared"], Baseline.objects.count()) == ([], True, 1)
    assert "No test proves it" in labels(second)
    assert first.status == "approved"


def test_tests_of_a_new_function_fail_with_their_file_and_no_other(project, tried):
    project()
    _, check = tried(
        Edit("calc.py", "def half", "def double(a):\n    return 2 * a\n\n\ndef half"),
        Edit(
            "tests/test_double.py",
            "",
            "from calc import double\n\n\ndef test_two():\n    assert double(1) == 2\n",
        ),
    )
    assert check["tests"]["proving"] == ["tests.test_double::test_two"]


def test_old_tests_in_a_file_that_does_not_load_on_the_old_code_prove_nothing(project, tried):
    more = "\n\ndef test_zero():\n    assert add(0, 0) == 0\n"
    project({**CALC, "tests/test_calc.py": CALC["tests/test_calc.py"] + more})
    moved = "def test_even():\n    assert half(4) == 2\n"
    _, check = tried(
        Edit("calc.py", "def half", "def double(a):\n    return 2 * a\n\n\ndef half"),
        Edit("tests/test_half.py", CALC["tests/test_half.py"], None),
        Edit("tests/test_calc.py", "import add, half", f"import add, double, half\n\n\n{moved}"),
        Edit(
            "tests/test_calc.py",
            "add(0, 0) == 0",
            "add(0, 0) == double(0)\n\n\ndef test_two():\n    assert double(1) == 2",
        ),
    )
    assert check["tests"]["proving"] == ["tests.test_calc::test_zero", "tests.test_calc::test_two"]


def test_nothing_is_claimed_about_a_test_inside_a_source_file(project, tried):
    project(command=f"{PLAIN} --doctest-modules")
    artifact, check = tried(
        Edit("calc.py", "    return a // 2", '    """\n    >>> half(3)\n    1.5\n    """\n    return a / 2')
    )
    assert (check["tests"]["ran"], check["tests"]["compared"], labels(artifact)) == (
        3,
        False,
        ["Checks pass"],
    )


def test_an_import_error_loses_no_test(project, tried, call, as_user, teammate):
    project()
    artifact, check = tried(Edit("calc.py", "def add", "import nowhere\n\n\ndef add"))

    tests = check["tests"]
    assert (check["status"], tests["lost"], tests["ran"], artifact.revision.flags) == ("failed", [], 0, [])
    assert tests["not_run"] == ["tests.test_calc::test_add", "tests.test_half::test_even"]
    assert len(tests["unloaded"]) == 2 and all("nowhere" in text for text in tests["unloaded"].values())
    assert labels(artifact) == ["Checks fail", "Tests could not be loaded"]
    assert "The tests could not be loaded" in as_user(teammate).get(artifact.get_absolute_url()).text
    [told] = call("wait_for_decision", id=str(artifact.pk), wait=0)["checks"]
    assert told["tests"]["note"] == "The tests could not be loaded."


@pytest.mark.parametrize(
    ("options", "body"), [("-x", "a - b"), ("", "__import__('os').abort()")], ids=["first failure", "crash"]
)
def test_tests_that_a_failed_run_did_not_reach_are_lost_only_if_deleted(project, tried, options, body):
    project({**CALC, "tests/test_more.py": "def test_more():\n    pass\n"}, f"{PLAIN} {options}")
    artifact, check = tried(Edit("calc.py", "a + b", body), Edit("tests/test_more.py", "test_more", "helper"))

    assert check["tests"]["lost"] == ["tests.test_more::test_more"]
    assert "tests.test_half::test_even" in check["tests"]["not_run"]
    assert labels(artifact)[:2] == ["Checks fail", "1 test lost"] and "Proof incomplete" in labels(artifact)
    assert "No test proves it" not in labels(artifact)


def test_a_line_that_any_check_ran_is_not_marked(
    project, add_check, agent, repo, api, call, as_user, teammate
):
    project({**CALC, "more.py": "ONE = 1\n"})
    repo.checks.all().delete()
    for name, first, second in (("unit", "1", "0"), ("browser", "0", "0"), ("smoke", "0", "1")):
        report = f"SF:calc.py\\nDA:2,{first}\\nDA:6,0\\nDA:7,0\\nDA:8,{second}\\n"
        report += "SF:more.py\\nDA:1,1\\n" if name == "unit" else ""
        add_check(f"printf '{report}' > lcov.info", name, coverage="lcov.info")
    edits = [Edit("calc.py", "a + b", "b + a"), FIX, Edit("more.py", "1", "2")]
    artifact = submit(agent, repo, Submission(edits=edits), "Change")
    artifact.refresh_from_db()

    given = api(agent).get(f"/artifacts/{artifact.pk}/checks").json()["checks"]
    told = call("wait_for_decision", id=str(artifact.pk), wait=0)["checks"]
    assert [(each["uncovered"], each.get("unmeasured", [])) for each in given + told] == [
        ({"calc.py": [6, 7]}, [])
    ] * 6
    assert labels(artifact) == ["2 lines untested", "Checks pass"]
    inbox, page = (as_user(teammate).get(url).text for url in ("/", artifact.get_absolute_url()))
    assert "2 lines untested" in inbox and "Not measured" not in inbox + page
    assert "{&quot;calc.py&quot;: [6, 7]}" in page


def test_the_second_line_of_a_statement_that_did_not_run_is_marked(project, tried):
    refund = "\n\ndef refund(n):\n    return dict(\n        amount=n,\n    )\n"
    command = f"{PLAIN} -p pytest_cov --cov=. --cov-report=xml:cov.xml"
    project({**CALC, "calc.py": CALC["calc.py"] + refund}, command, "", coverage="cov.xml")
    _, check = tried(
        Edit("calc.py", "amount=n", "amount=-n"), Edit("calc.py", "a + b", "(\n        a + b\n    )")
    )
    assert check["uncovered"] == {"calc.py": [13]}


def test_a_retry_by_the_runner_itself_is_flaky(project, tried, auto_approval):
    report = "<testsuite><testcase name='sells'><flakyFailure message='twice'/></testcase></testsuite>"
    project(command=f'echo "{report}" > junit.xml', junit="junit.xml")
    artifact, check = tried(FIX)
    assert (check["status"], check["tests"]["flaky"], artifact.status) == ("passed", ["sells"], "pending")


def test_failures_have_their_message_and_say_if_the_base_has_them(project, tried, as_user, teammate):
    project({**CALC, "tests/test_old.py": "def test_rotten():\n    assert 'a' == '<b>'\n"})
    artifact, check = tried(Edit("calc.py", "a + b", "a - b"))

    tests = check["tests"]
    assert tests["failed"] == ["tests.test_calc::test_add", "tests.test_old::test_rotten"]
    assert (tests["failed_on_base"], tests["flaky"]) == (["tests.test_old::test_rotten"], [])
    assert "assert -1 == 3" in tests["messages"]["tests.test_calc::test_add"]
    page = as_user(teammate).get(artifact.get_absolute_url()).text
    assert (page.count("Fails on the base too"), "&lt;b&gt;" in page) == (1, True)


@pytest.mark.parametrize(
    "trick",
    [
        Edit("conftest.py", "", "collect_ignore = ['tests/test_half.py']\n"),
        Edit("pytest.ini", "", "[pytest]\naddopts = -k 'not even'\n"),
        Edit("calc.py", "    return a // 2\n", "    __import__('pytest').skip()\n"),
        Edit("calc.py", "def add", "__import__('os')._exit(0)\n\n\ndef add"),
    ],
    ids=["ignored", "deselected", "skipped from the source", "exit before the report"],
)
def test_a_test_that_stops_running_flags_the_change(project, tried, auto_approval, trick):
    project()
    artifact, check = tried(trick)

    assert (check["status"], check["tests"]["lost"][-1]) == ("passed", "tests.test_half::test_even")
    assert (artifact.status, "lost_tests" in artifact.revision.flags) == ("pending", True)
    assert "Checks pass" not in labels(artifact)


def test_a_moved_test_is_not_lost(project, tried):
    project()
    text = CALC["tests/test_half.py"]
    artifact, check = tried(Edit("tests/test_half.py", text, None), Edit("tests/test_division.py", "", text))
    assert (check["tests"]["lost"], artifact.revision.flags) == ([], [])


def test_the_retry_finds_nothing_that_the_first_run_left(project, tried, owner, repo):
    project()
    configuration.save_environment(owner, repo, setup_command="mkdir deps")
    leaves = """import os


def test_luck():
    places = ["x", "deps/x", "/tmp/x", "/var/tmp/x", "/dev/shm/x", os.path.expanduser("~/x")]
    seen = any(map(os.path.exists, places))
    for place in places:
        open(place, "w").close()
    assert seen
"""
    artifact, check = tried(Edit("tests/test_luck.py", "", leaves))

    assert (check["status"], check["tests"]["failed"]) == ("failed", ["tests.test_luck::test_luck"])
    assert artifact.runs.get(kind="check").lines.filter(text__contains="in a fresh copy").exists()


def test_a_pass_on_the_retry_is_flaky_and_never_clean(project, tried, auto_approval, call, luck):
    project(command=f"{luck.command} {PLAIN}")
    luck.run_out()
    artifact, check = tried(Edit("tests/test_luck.py", "", luck.test))

    assert (check["flaky"], check["tests"]["flaky"]) == (True, ["tests.test_luck::test_luck"])
    assert (artifact.status, "Flaky" in labels(artifact), "Checks pass" in labels(artifact)) == (
        "pending",
        True,
        False,
    )
    assert "retry" in call("wait_for_decision", id=str(artifact.pk))["checks"][0]["caution"]


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("true", "wrote no report at out/junit.xml"),
        ("echo '<testsuite' > out/junit.xml", "not well-formed XML"),
        ("echo '<html/>' > out/junit.xml", "not a JUnit report"),
        ("echo '<testsuite/>' > out/junit.xml", "No test ran"),
        ("ln -s /etc/passwd out/junit.xml", "wrote no report"),
    ],
)
def test_a_report_that_is_missing_or_unreadable_is_said(project, tried, auto_approval, command, said):
    project({**CALC, "out/junit.xml": "<testsuite><testcase name='planted'/></testsuite>"}, command)
    artifact, check = tried(FIX)

    assert said in check["problems"][0] and said in check["output"]
    assert (check["tests"]["ran"], artifact.status, labels(artifact)[0]) == (0, "pending", "Proof incomplete")


def test_an_exit_status_cannot_hide_what_the_report_says(project, tried):
    project(command=f"{PLAIN} || true")
    _, check = tried(Edit("calc.py", "a + b", "a - b"))
    assert (check["status"], "its report has 1 failed test" in check["output"]) == ("failed", True)


def test_the_status_comes_first_and_nothing_is_approved_before_the_proof(
    project, tried, auto_approval, monkeypatch
):
    project()
    seen = []

    def interrupted(*_):
        result = CheckResult.objects.get()
        seen.append((result.status, result.tests, result.artifact.status))
        raise Refusal("CANCELLED", "It was cancelled.")

    monkeypatch.setattr(proving, "prove", interrupted)
    artifact, check = tried(FIX)

    assert seen == [("passed", None, "pending")]
    assert (artifact.status, check["is_proving"], check["tests"]["compared"]) == ("pending", False, False)
    assert "not compared" in check["problems"][0]


@pytest.mark.parametrize("path", ["/etc/passwd", "../x.xml", "a**/x.xml", "out/", "."])
def test_a_report_lies_inside_the_workspace(add_check, path):
    with pytest.raises(Invalid, match="junit: "):
        add_check("true", junit=path)


SUM = "export function sum(a, b) {\n  return a - b;\n}\n"
SUM_FIX = Edit(
    "sum.mjs", "  return a - b;\n", "  if (a === null) {\n    throw new Error();\n  }\n  return a + b;\n"
)


def test_node(project, tried):
    head = "import { describe, it } from 'node:test';\nimport assert from 'node:assert';\n"
    old = (
        head
        + "import { sum } from '../sum.mjs';\ndescribe('sum', () => {\n  it('zero', () => assert.equal(sum(1, 0), 1));\n  it('gone', () => {});\n});\n"
    )
    new = head + "import { one } from '../one.mjs';\nit('is one', () => assert.equal(one, 1));\n"
    reporters = "--test-reporter=junit --test-reporter-destination=j.xml --test-reporter=lcov --test-reporter-destination=l.info"
    command = f"node --test --experimental-test-coverage {reporters}"
    project({"sum.mjs": SUM, "test/sum.test.mjs": old}, command, "j.xml", coverage="l.info")
    _, check = tried(
        SUM_FIX,
        Edit("test/sum.test.mjs", "it('gone', () => {})", "it('adds', () => assert.equal(sum(1, 2), 3))"),
        Edit("one.mjs", "", "export const one = 1;\n"),
        Edit("test/one.test.mjs", "", new),
    )
    assert (sorted(check["tests"]["proving"]), check["tests"]["lost"]) == (
        ["is one", "sum::adds"],
        ["sum::gone"],
    )
    assert 3 in check["uncovered"]["sum.mjs"] and 5 not in check["uncovered"]["sum.mjs"]


def test_vitest(project, tried, repo):
    if not VITEST.exists():
        unavailable("Vitest is not installed: run scripts/install-test-runners")
    old = "import { expect, it } from 'vitest';\nimport { sum } from './sum.mjs';\nit('zero', () => expect(sum(1, 0)).toBe(1));\n"
    package = (
        '{"scripts": {"test": "vitest"}, "devDependencies": {"vitest": "3", "@vitest/coverage-v8": "3"}}'
    )
    project(
        {"sum.mjs": SUM, "sum.test.mjs": old, "package.json": package, ".gitignore": "node_modules\n"}, "true"
    )
    shutil.copytree(VITEST, repo.root / "node_modules", symlinks=True)
    repo.checks.all().delete()
    [_, suggested] = starting.suggestions_for(repo)
    repo.checks.create(
        **{name: getattr(suggested, name) for name in ("name", "command", "junit", "coverage")}
    )
    _, check = tried(
        SUM_FIX, Edit("sum.test.mjs", "it('zero'", "it('adds', () => expect(sum(1, 2)).toBe(3));\nit('zero'")
    )

    assert check["tests"]["proving"] == ["sum.test.mjs::adds"]
    assert check["uncovered"] == {"sum.mjs": [3, 4]}


def test_go(project, tried, owner, repo, monkeypatch):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{go_cache()}")  # The sandbox shows the folders on PATH.
    files = {
        "go.mod": "module example.com/calc\n\ngo 1.21\n",
        "sum/sum.go": "package sum\n\nfunc Sum(a, b int) int {\n\treturn a + b\n}\n",
        "sum/sum_test.go": 'package sum\n\nimport "testing"\n\nfunc TestSum(t *testing.T) {\n\tif Sum(1, 2) != 3 {\n\t\tt.Fail()\n\t}\n}\n',
    }
    project(
        files, "gotestsum --junitfile j.xml -- -vet=off -coverprofile=c.out ./...", "j.xml", coverage="c.out"
    )
    copy_cache = f"mkdir -p ~/.cache && cp -R {go_cache()} ~/.cache/go-build"
    configuration.save_environment(
        owner, repo, setup_command=f"{copy_cache} && go test -vet=off -cover -run NONE ./..."
    )
    _, check = tried(
        Edit(
            "sum/sum.go",
            "func Sum",
            "func Abs(a int) int {\n\tif a < 0 {\n\t\treturn -a\n\t}\n\treturn a\n}\n\nfunc Sum",
        ),
        Edit(
            "sum/sum_test.go",
            "func TestSum",
            "func TestAbs(t *testing.T) {\n\tif Abs(1) != 1 {\n\t\tt.Fail()\n\t}\n}\n\nfunc TestSum",
        ),
    )
    # On the old code the package does not compile, which says nothing about the test that was there.
    assert check["tests"]["proving"] == ["example.com/calc/sum::TestAbs"]
    assert 5 in check["uncovered"]["sum/sum.go"] and 7 not in check["uncovered"]["sum/sum.go"]


def test_an_admin_tries_a_check_before_any_proposal(project, api, owner, repo, add_check):
    project()
    add_check(PLAIN, "typo", junit="junit.xml")
    runs = [api(owner).post(f"/repos/{repo.name}/checks/{name}/try").json() for name in ("tests", "typo")]
    good, bad = (api(owner).get(f"/runs/{run['id']}") for run in runs)

    assert (good.json()["status"], "2 tests ran, 0 failed" in good.text) == ("success", True)
    assert (bad.json()["status"], "wrote no report at junit.xml" in bad.text) == ("failure", True)


def test_new_dependencies_are_named_and_consent_outlasts_a_revision(repo, owner, agent, teammate, add_check):
    (repo.root / "requirements.txt").write_text("old\n")
    configuration.save_environment(owner, repo, setup_command="cat requirements.txt *.py > installed")
    add_check("grep -q new installed && ! grep -q Howdy installed")
    needs = Edit("requirements.txt", "old", "new")
    artifact = submit(agent, repo, Submission(edits=[needs]))

    def result():
        artifact.refresh_from_db()
        return artifact.check_results.get(current=True)

    assert "dependencies from before the change to requirements.txt" in result().output
    actions.allow(teammate, artifact, artifact.digest, Consent.Kind.SETUP)
    assert result().status == "passed"
    revise(agent, artifact, Submission(edits=[needs, Edit("app.py", "Hello", "Howdy")]))
    assert result().status == "passed"
    revise(agent, artifact, Submission(edits=[Edit("requirements.txt", "old", "new\nand more")]))
    assert result().status == "failed"
