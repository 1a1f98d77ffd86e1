"""Which edits to tests call for a run of the old ones, and which edit belongs to which test."""

from types import SimpleNamespace

import pytest

from executor.checks import OldTests, Project, Rewrite, Suite, open_workspace, run_suite
from executor.checks.edited_files import EditedFile
from executor.checks.expectations import Expectations
from executor.code.change import Change, FileState
from tests.support.repos import git
from tests.support.sandbox import needs_sandbox


def change_of(before, after):
    sides = (
        {
            path: FileState(side[path].encode()) if side.get(path) is not None else None
            for path in before | after
        }
        for side in (before, before | after)
    )
    return Change.between(*sides)


def expectations(before, after):
    return Expectations([EditedFile(file) for file in change_of(before, after).files])


PY = "from calc import add\n\nTWO = 2\n\n\ndef test_add():\n    assert add(1, 1) == TWO\n"
JS = (
    "import { add } from '../calc.js';\n\ndescribe('calc', () => {\n"
    "  it('adds', () => {\n    expect(add(1, 1)).toBe(2);\n  });\n});\n"
)
GO = (
    'package calc\n\nimport (\n\t"testing"\n)\n\nfunc TestAdd(t *testing.T) {\n'
    "\tif Add(1, 1) != 2 {\n\t\tt.Fail()\n\t}\n}\n"
)
FILES = {"tests/test_calc.py": PY, "tests/calc.test.js": JS, "calc_test.go": GO, "calc.py": "old\n"}
BASE = dict.fromkeys(["tests.test_calc::test_add", "calc adds", "example.com/calc::TestAdd"], "passed")
NEW_PY = "\n\n# Doubling\n@mark.slow\ndef test_double():\n    assert double(1) == 2\n"
NEW_JS = "\ndescribe('more', () => {\n  it('doubles', () => {\n    expect(double(1)).toBe(2);\n  });\n});\n"
AUTOUSE = "\n\n@fixture(autouse=True)\ndef mend(monkeypatch):\n    monkeypatch.setattr(calc, 'x', 1)\n"


@pytest.mark.parametrize(
    ("path", "text", "is_run"),
    [
        ("tests/test_new.py", NEW_PY, False),
        ("tests/__init__.py", "", False),
        ("tests/test_calc.py", PY.replace("import add", "import add, double") + NEW_PY, False),
        (
            "tests/test_calc.py",
            PY.replace("import add", "import (\n    add,\n    double,\n)") + NEW_PY,
            False,
        ),
        ("tests/test_calc.py", PY + "\n\nclass TestMore:\n    def test_add(self):\n        pass\n", False),
        ("tests/calc.test.js", JS.replace("{ add }", "{ add, double }") + NEW_JS, False),
        ("calc_test.go", GO.replace('"testing"', '"math"\n\t"testing"') + "\nfunc TestB(t *T) {\n}\n", False),
        ("tests/test_calc.py", PY.replace("TWO = 2", "TWO = 3") + NEW_PY, True),
        ("tests/test_calc.py", PY + "\n\nTWO = 3\n", True),
        ("tests/test_calc.py", PY + "\n\ndef test_add():\n    pass\n", True),
        ("tests/test_calc.py", PY.replace("    assert", "    return\n    assert"), True),
        ("tests/test_calc.py", PY.replace("def test", "@mark.xfail\ndef test"), True),
        ("tests/test_calc.py", PY.replace("from calc", "from legacy"), True),
        ("tests/test_calc.py", PY.replace("\nTWO", "from legacy import add\nTWO"), True),
        ("tests/test_calc.py", PY + AUTOUSE, True),
        ("tests/test_calc.py", "def (", True),
        ("tests/test_calc.py", None, True),
        ("tests/conftest.py", AUTOUSE, True),
        ("tests/calc.test.js", "vi.mock('../calc.js');\n" + JS, True),
        ("tests/calc.test.js", JS.replace("describe(", "describe.skip("), True),
    ],
)
def test_they_are_run_unless_the_change_surely_only_adds_tests(path, text, is_run):
    old = OldTests(change_of(FILES, {path: text, "calc.py": "new\n"}), [], BASE)
    assert (old.need_running, old.change.paths) == (is_run, ["calc.py"])


def test_they_are_not_run_when_the_answer_is_known():
    edit = {"tests/test_calc.py": PY.replace("== TWO", "== 3")}
    assert not OldTests(change_of(FILES, edit), [], BASE).need_running
    assert OldTests(change_of(FILES, edit), [], BASE | {"tests.test_calc::test_add": "failed"}).need_running
    assert not OldTests(
        change_of(FILES, edit | {"calc.py": "new\n"}), [], {"calc adds": "passed"}
    ).need_running


def test_a_test_is_found_by_its_file_its_group_and_its_table():
    group = (
        "describe('%s', () => {\r\n  it(\"isn't odd\", () => {\r\n"
        "    expect(f()).toBe(%d);\r\n  });\r\n});\r\n"
    )
    table = "it.each([\n  [1, %d],\n])('maps %%i to %%i', (a, b) => {});\n"
    found = expectations(
        {"a.test.ts": group % ("one", 1) + group % ("two", 2) + table % 5},
        {"a.test.ts": group % ("one", 1) + group % ("two", 4) + table % 6},
    )
    names = ["one > isn't odd", "two > isn't odd", "maps 1 to 5"]
    assert [found.is_edited(f"a.test.ts::{name}") for name in names] == [False, True, True]
    assert not found.is_edited("b.test.ts::two > isn't odd")
    rewrite = found.describe(Rewrite("a.test.ts::two > isn't odd"))
    assert (rewrite.before, rewrite.after, rewrite.line) == (
        "expect(f()).toBe(2);",
        "expect(f()).toBe(4);",
        8,
    )


def test_namesakes_are_told_apart_by_their_failure_or_their_order():
    source, paths = "test('same', () => {\n  equal(%s(), %d)\n})\n", ["test/a.test.js", "test/b.test.js"]
    before, after = ({path: source % (path[5], value) for path in paths} for value in (1, 2))
    files = [EditedFile(file) for file in change_of(before, after).files]

    def shown(name, failure, reported=("same", "#2 same")):
        rewrite = Expectations(files, reported).describe(Rewrite(name, failure))
        return rewrite.path, rewrite.after

    assert shown("same", "at (/workspace/test/a.test.js:2:3)") == (paths[0], "equal(a(), 2)")
    assert shown("#2 same", "at (/workspace/test/b.test.js:2:3)") == (paths[1], "equal(b(), 2)")
    assert shown("#2 same", "AssertionError [ERR_ASSERTION]: cut short") == (paths[1], "equal(b(), 2)")
    assert shown("#2 same", "no place") == ("", "")
    assert shown("#3 same", "at (/workspace/test/c.test.js:2:3)", ["same", "#2 same", "#3 same"]) == ("", "")


def test_moved_and_deleted_tests():
    gone = "\n\ndef test_gone():\n    with raises(KeyError):\n        lookup('x')\n"
    kept = "\n\ndef test_kept():\n    assert kept()\n"
    found = expectations(
        {"tests/test_a.py": PY + gone + kept, "calc_test.go": GO},
        {"tests/test_a.py": None, "tests/test_b.py": PY.replace("== TWO", "== 3") + kept}
        | {"calc_test.go": GO.replace("!= 2", "!= 3")},
    )
    moved, deleted = (found.describe(Rewrite(f"tests.test_a::{name}")) for name in ("test_add", "test_gone"))
    assert (moved.how, moved.path, moved.after) == ("edited", "tests/test_b.py", "assert add(1, 1) == 3")
    assert (deleted.how, deleted.before, deleted.after) == ("deleted", gone.strip(), "")
    assert not found.is_edited("tests.test_a::test_kept") and not found.is_edited("tests.test_c::test_add")
    assert found.describe(Rewrite("example.com/calc::TestAdd/small")).after == "if Add(1, 1) != 3 {"


def test_a_snapshot_is_found_by_its_name():
    entries = (
        'exports[`cart total 1`] = `"%s"`;\n\nexports[`cart total with tax 1`] = `\n{\n  "due": %d,\n}\n`;\n'
    )
    path = "__snapshots__/cart.test.js.snap"
    found = expectations({path: entries % ("10 EUR", 12)}, {path: entries % ("€10", 13)})
    plain, taxed = (
        found.describe(Rewrite(f"cart.test.js::cart {name}")) for name in ("total", "total with tax")
    )
    assert (taxed.how, taxed.before, taxed.after, taxed.line) == ("indirect", '"due": 12,', '"due": 13,', 5)
    assert "10 EUR" in plain.before and "€10" in plain.after and "due" not in plain.after


def test_rust_gets_its_old_test_module_back():
    source = (
        "// é\nfn two() -> i32 { %d }\n\n#[cfg(test)]\nmod tests {\n    #[test]\n"
        "    fn is_two() {\n        assert_eq!(super::two(), %d);\n    }\n}\n"
    )
    base = {"calc::tests::is_two": "passed"}
    old = OldTests(change_of({"src/lib.rs": source % (2, 2)}, {"src/lib.rs": source % (3, 3)}), [], base)
    assert (old.need_running, old.change.after["src/lib.rs"].data.decode()) == (True, source % (3, 2))
    code_only = change_of({"src/lib.rs": source % (2, 2)}, {"src/lib.rs": source % (3, 2)})
    assert not OldTests(code_only, [], base).need_running


#: A quick runner. Each file has one test, whose docstring is a shell command.
RUNNER = """echo '<testsuite>' > j.xml
for f in "$@"; do
  if sh -c "$(sed -n 's/^    "\\(.*\\)"$/\\1/p' $f)"; then r=; else r='<failure message="no"/>'; fi
  echo "<testcase classname='$(basename $f .py)' name='test_it'>$r</testcase>" >> j.xml
done
echo '</testsuite>' >> j.xml
"""


def shell_test(command):
    return f'def test_it():\n    "{command}"\n'


@pytest.fixture
def old_run(tmp_path):
    def old_run(before, after, select="sh run.sh {files}"):
        root = tmp_path / "project"
        root.mkdir()
        for path, text in (before | {"run.sh": RUNNER, "code": "1\n"}).items():
            (root / path).write_text(text)
        git(root, "init", "-q")
        git(root, "add", "-A")
        git(root, "commit", "-qm", "Start")
        project, quiet = Project(root, tmp_path / "store"), {"log": print, "cancelled": lambda: False}
        check = SimpleNamespace(suite=Suite("sh run.sh test_*.py", 60, "j.xml"), select=select)
        change = change_of(before | {"code": "1\n"}, after | {"code": "2\n"})
        with open_workspace(project, None) as space:
            old = OldTests(change, [], run_suite(space, check.suite, retry=False, **quiet).results.outcomes)
        with open_workspace(project, change) as space:
            broken = run_suite(space, check.suite, retry=False, **quiet).results.messages
        with open_workspace(project, old.change) as space:
            return old.run(space, check, broken, **quiet)

    return old_run


@needs_sandbox
def test_a_test_that_was_left_alone_is_broken_and_one_that_was_red_already_is_rewritten(old_run):
    before = {"test_a.py": shell_test("grep 1 code"), "test_b.py": shell_test("grep 9 code")}
    outcome = old_run(before, {"test_b.py": shell_test("grep 2 code")}, select="")
    assert [(each.test, each.failed_on_base) for each in outcome.rewritten] == [("test_b::test_it", True)]


@needs_sandbox
def test_a_failure_that_only_the_selection_causes_is_no_rewrite(old_run):
    before = {"test_a.py": shell_test("touch ready"), "test_b.py": shell_test("test -e ready")}
    outcome = old_run(before, {"test_b.py": "TIDY = 1\n" + before["test_b.py"]})
    assert (outcome.rewritten, outcome.problem) == ([], "")


@needs_sandbox
@pytest.mark.parametrize("select", ["sh run.sh {files}", "exit 2; {files}"], ids=["shared", "broken select"])
def test_the_whole_check_runs_where_a_selection_would_not_do(old_run, select):
    user = "grep 1 code || grep NEW test_b.py" if "run.sh" in select else "true"
    before = {"test_a.py": shell_test(user), "test_b.py": shell_test("grep 1 code")}
    outcome = old_run(before, {"test_b.py": shell_test("true NEW")}, select)
    assert len(outcome.rewritten) == (2 if "run.sh" in select else 1)


@needs_sandbox
def test_a_run_with_no_report_is_said(old_run):
    before = {"test_a.py": shell_test("grep 1 code || { echo Cannot load; rm j.xml; kill $PPID; }")}
    outcome = old_run(before, {"test_a.py": shell_test("true")})
    assert (
        outcome.rewritten == [] and "wrote no report" in outcome.problem and "Cannot load" in outcome.problem
    )
