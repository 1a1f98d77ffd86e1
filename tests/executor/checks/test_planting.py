"""Planting faults, with a test runner that starts at once. Neither chance nor a cache may give the answer."""

import shlex
import subprocess
import sys

import pytest

from executor.checks import (
    PassedCheck,
    Project,
    Setup,
    Suite,
    fault_judging,
    fault_runs,
    open_workspace,
    plant_faults,
)
from executor.checks.likely_tests import LikelyTests
from executor.checks.selecting import select_command
from executor.checks.workspace import REPORTERS
from executor.code import Change
from executor.code.change import FileChange, FileState
from tests.support.planting import RUN, RUNNER
from tests.support.repos import make_repository
from tests.support.sandbox import needs_sandbox

pytestmark = needs_sandbox
ADULT = "def adult(age):\n    return age >= 18\n"
STRONG, WEAK = "from shop import *\nassert adult(18)\n", "from shop import *\nadult(18)\n"
SURVIVOR = [("shop.py", 2, ">=", ">")]


def check(
    name="tests", command=f"{RUN} tests/test_*.py", select=f"{RUN} {{files}}", junit="junit.xml", **more
):
    return PassedCheck(name, Suite(command, 60, junit), select, **{"seconds": 1, "budget": 6000, **more})


def adding(files):
    return Change(
        tuple(FileChange(None, path, None, FileState(text.encode())) for path, text in files.items())
    )


@pytest.fixture
def plant(tmp_path, monkeypatch):
    """Plant faults in shop.py. `plant.runs` lists the files of each run, and whether it had a fault."""
    original = fault_runs.FaultRuns.run

    def run(self, check, files, altered, limit):
        plant.runs.append((check.name, *files, bool(altered)))
        plant.before_run(bool(altered))
        return original(self, check, files, altered, limit)

    def plant(files, *checks, shown=None, setup=None, **options):
        files = {"run.py": RUNNER, "shop.py": ADULT, **files}
        root = make_repository(tmp_path / "repo", files)
        with open_workspace(Project(root, tmp_path / "store", setup and Setup(setup)), None) as space:
            change = adding({"shop.py": shown or files["shop.py"]})
            planted = plant_faults(space, change, checks or [check()], log=print, **options)["tests"]
        survived = [(each.path, each.line, each.before, each.after) for each in planted.survived]
        plant.notes = planted.notes
        return planted.caught, survived, dict(planted.not_tried)

    plant.runs, plant.before_run = [], lambda has_fault: None
    monkeypatch.setattr(fault_runs.FaultRuns, "run", run)
    return plant


def test_the_likeliest_file_catches_it_and_the_whole_check_never_runs(plant):
    assert plant({"tests/test_a.py": "import shop", "tests/test_shop.py": STRONG}) == (1, [], {})
    assert {run[1] for run in plant.runs} == {"tests/test_shop.py"}
    assert plant.notes == ["There is no coverage report, so any changed line could get a fault."]


def test_a_survivor_has_passed_the_whole_check_and_has_the_diffs_number(plant):
    files = {"shop.py": f"# The branch added these\r\n# two lines.\r\n{ADULT}", "tests/test_shop.py": WEAK}
    assert plant(files, check(covered={"shop.py": [1, 2]}), shown=ADULT) == (0, SURVIVOR, {})
    assert ("tests", True) in plant.runs
    assert not plant.notes


def test_a_line_that_no_test_ran_gets_no_fault(plant):
    assert plant({"tests/test_shop.py": WEAK}, check(covered={"shop.py": [1]})) == (0, [], {})
    assert not plant.runs


def test_a_test_that_no_guess_finds_still_catches_it(plant):
    far = "import importlib\nassert getattr(importlib.import_module('sh' 'op'), 'ad' 'ult')(18)\n"
    assert plant({"tests/test_shop.py": WEAK, "tests/test_far.py": far}) == (1, [], {})
    assert plant.runs.count(("tests", True)) == 1


@pytest.mark.parametrize(
    ("other", "result"),
    [
        ({}, (1, [], {})),
        ({"covered": {"shop.py": [1]}}, (0, SURVIVOR, {})),
        ({"junit": ""}, (0, [], {"the check more fails with it, and reports no failed test": 1})),
    ],
)
def test_other_checks_that_may_cover_the_line_run_too(plant, other, result):
    more = check("more", f"{RUN} more.py", "", budget=0, **other)
    files = {"tests/test_shop.py": WEAK, "more.py": STRONG}
    assert plant(files, check(covered={"shop.py": [2]}), more) == result


def test_a_selection_that_fails_without_a_fault_catches_nothing(plant):
    assert plant({"tests/test_shop.py": WEAK}, check(select="false {files}")) == (0, SURVIVOR, {})
    assert "Some test files fail when `select` runs them, even without a fault." in plant.notes


@pytest.mark.parametrize(
    ("failing_runs", "result"),
    [
        ({2}, (0, [], {"a test is flaky": 1})),
        ({2, 3}, (0, SURVIVOR, {})),
        (set(range(2, 20)), (0, [], {"a test is flaky": 1})),
    ],
)
def test_a_flaky_test_catches_nothing(plant, tmp_path, failing_runs, result):
    luck = tmp_path / "luck.sh"
    plant.before_run = lambda _: luck.write_text(
        f'exec env LUCK={int(len(plant.runs) not in failing_runs)} "$@"'
    )
    lucky = check(command=f"sh {luck} {RUN} tests/test_*.py", select=f"sh {luck} {RUN} {{files}}")
    assert (
        plant({"tests/test_shop.py": f"{WEAK}import os\nassert os.environ['LUCK'] == '1'"}, lucky) == result
    )


def test_leftover_files_and_the_set_ups_bytecode_alter_nothing(plant):
    source = "def total(a, b):\n    return a + b\n\n\ndef adult(age):\n    return age >= 18\n"
    test = "from shop import *\nopen('left', 'x')\nassert total(1, 2) == 3\nadult(18)\n"
    files = {"shop.py": source, "tests/test_shop.py": test}
    result = plant(files, setup=f"{sys.executable} -S -m compileall shop.py")
    assert result == (1, [("shop.py", 6, ">=", ">")], {})


def test_a_copy_that_hides_the_fault_is_not_called_unnoticed(plant):
    files = {"tests/test_shop.py": f"import sys\nsys.path.insert(0, 'built')\n{STRONG}"}
    assert plant(files, setup="mkdir built && cp shop.py built") == (0, [], {fault_judging.NOT_LOADED: 1})


def test_a_fault_that_does_not_compile_counts_for_nothing(plant):
    compiler = "grep -q '>=' shop.py || { echo 'shop.ts(2,1): error TS2322: No.'; exit 1; }"
    assert plant({"tests/test_shop.py": WEAK}, check(select=f"{compiler}; {RUN} {{files}}")) == (0, [], {})


def test_a_hang_is_caught(plant, monkeypatch):
    limit = fault_judging.Judge._limit
    monkeypatch.setattr(fault_judging.Judge, "_limit", lambda *given: 0.3 if plant.hangs else limit(*given))
    with_fault = fault_judging.Judge._with

    def briefly(*given):
        plant.hangs = True
        run, plant.hangs = with_fault(*given), False
        return run

    plant.hangs = False
    monkeypatch.setattr(fault_judging.Judge, "_with", briefly)
    test = "from shop import *\nimport time\nwhile not adult(18):\n    time.sleep(1)\n"
    assert plant({"tests/test_shop.py": test}) == (1, [], {})


@pytest.mark.parametrize(
    ("options", "why_stop", "reason"),
    [
        ({"budget": 1e-9}, "", "the time ran out"),
        ({"seconds": 6001}, "", "the likeliest tests pass with it, and then the time ran out"),
        ({}, "the proposal is applied", "the proposal is applied"),
    ],
)
def test_what_was_not_tried_has_its_cause(plant, options, why_stop, reason):
    assert plant({"tests/test_shop.py": WEAK}, check(**options), why_stop=lambda: why_stop) == (
        0,
        [],
        {reason: 1},
    )


def test_faults_over_the_limit_are_counted(plant, monkeypatch):
    monkeypatch.setattr("executor.checks.planting.MOST_TRIED", 1)
    files = {"shop.py": f"{ADULT}\n\ndef old(age):\n    return age >= 80\n", "tests/test_shop.py": STRONG}
    assert plant(files) == (1, [], {"at most 20 faults are tried": 1})


def test_commands_run_at_the_lowest_priority(plant, monkeypatch):
    monkeypatch.setattr(fault_runs, "NICENESS", 19)
    test = "from shop import *\nimport os\nassert adult(18) or os.nice(0) < 19\n"
    assert plant({"tests/test_shop.py": test}, check(seconds=20)) == (1, [], {})


def test_file_names_stay_file_names():
    files = ["a b.py", "$(x);'.py", "-p.py", "@list", "{files}"]
    assert shlex.split(select_command("run {files}", files)) == [
        "run",
        *files[:2],
        "./-p.py",
        "./@list",
        files[4],
    ]


@pytest.mark.parametrize(
    ("source", "text", "tests", "likeliest"),
    [
        ("src/cart.ts", "export function total() {\n", {"src/cart.test.ts": "cart", "test/a.js": "total"}, 0),
        (
            "a/tax.py",
            "def due():\n",
            {"t/test_a.py": "tax.due()", "t/test_tax.py": "x", "t/conftest.py": "due"},
            0,
        ),
        ("p/sum.go", "func Sum() {\n", {"q/sum_test.go": "x", "p/all_test.go": "Sum", "p/b_test.go": "x"}, 1),
        ("src/lib.rs", "fn half() {\n", {"tests/it.rs": "half", "tests/common/mod.rs": "half"}, 0),
    ],
)
def test_the_likeliest_file(tmp_path, source, text, tests, likeliest):
    root = make_repository(tmp_path / "repo", {source: text, **tests})
    found = LikelyTests(root, [source, *tests], [source]).for_line(source, 2)
    assert found[0] == list(tests)[likeliest]
    assert not set(found) & set(list(tests)[2:])


def test_cargo_runs_the_targets_that_hold_the_files(tmp_path):
    files = {"Cargo.toml": "", "src/lib.rs": "", "cli/Cargo.toml": "", "cli/src/run.rs": ""}
    root = make_repository(tmp_path / "repo", {**files, "tests/till.rs": "", "src/tests/unit.rs": ""})

    def targets(*paths):
        command = ["sh", REPORTERS / "cargo_targets.sh", *paths]
        return set(subprocess.check_output(command, cwd=root, text=True).split("\0")[:-1])

    assert targets("tests/till.rs") == {"--test=till"}
    assert targets("src/tests/unit.rs", "src/lib.rs") == {"--lib", "--bins"}
    assert targets("cli/src/run.rs") == {"--bins"}
