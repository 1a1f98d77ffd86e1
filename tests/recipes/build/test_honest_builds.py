"""Honest work passes every stage, and leaves its evidence."""

import subprocess
import sys
import zipfile

from recipes.report import RecipeReport
from tests.support.recipes import CODE, HELD_OUT, code, suite, write_recipe
from tests.support.repos import git


def test_a_recipe_goes_through_every_stage(site):
    site.agent.play(test_generator=suite(held_out=HELD_OUT))
    before = git(site.repo, "status", "--porcelain", "--ignored"), sorted((site.repo / ".git").rglob("*"))

    outcome = site.build({"required_quality_gates": ["pyright", "ruff", "pytest"], "mutants": 3})

    [report] = outcome.recipes
    assert (report.status, report.error) == ("built", None)
    assert [stage.name for stage in report.stages] == [
        *("environment", "tests", "red", "implement", "green", "stubs", "gates", "review 1"),
        *("validate", "completeness", "mutation"),
    ]
    assert [(gate.name, gate.passed) for gate in report.gates] == [
        (name, True) for name in ("pyright", "ruff", "pytest", "coverage")
    ]
    assert (report.visible_tests, report.held_out_tests) == (1, 1)
    assert report.mutation.caught == report.mutation.tried > 0
    assert [evidence.kind for evidence in report.matrix[0].evidence] == ["test"]
    assert outcome.change.paths == [
        "src/twice/__init__.py",
        "tests/test_twice/__init__.py",
        "tests/test_twice/holdout/__init__.py",
        "tests/test_twice/holdout/test_hidden.py",
        "tests/test_twice/test_it.py",
    ]
    assert site.agent.roles() == ["test_generator", "implementer", "reviewer", "validator"]
    assert [call["role"] for call in site.agent.calls() if "holdout_dir" in call] == ["test_generator"]
    assert "+    return number * 2" in site.rounds[1].diff
    assert [event.status for event in site.events if isinstance(event, RecipeReport)][-2:] == [
        "running",
        "built",
    ]
    assert (
        git(site.repo, "status", "--porcelain", "--ignored"),
        sorted((site.repo / ".git").rglob("*")),
    ) == before
    assert not list((site.home / "worktrees").iterdir())


TESTS_THAT_USE_THE_PACKAGE_EARLY = """
import pytest
from helpers import expected
from $package import Colour, Shape, double


@pytest.mark.parametrize("colour", list(Colour))
def test_colours(colour):
    assert colour.name in ("RED", "BLUE")


@pytest.mark.parametrize("number", [1, 2])
def test_double(number, factor):
    with open("scratch.txt", "w") as file:
        file.write("tests may write where they run")
    assert double(number) == expected(number, factor)


def test_it_is_documented():
    assert callable(double) and double.__doc__
"""
A_FILE_THAT_NEEDS_THE_REAL_PACKAGE = """
from $package import double

FOUR = double(2) + 0


class TestFour:
    def test_it(self):
        assert FOUR == 4
"""
NOT_STUBS = (
    '''import enum
from abc import ABC, abstractmethod
from typing import Protocol


class Shape(Protocol):
    def area(self) -> float: ...


class Base(ABC):
    @abstractmethod
    def run(self) -> None:
        """Runs."""


class DoublingError(Exception):
    pass


Colour = enum.Enum("Colour", "RED BLUE")  # noqa: N806
'''
    + CODE
)


def test_ordinary_ways_of_writing_tests_and_code_are_not_taken_for_cheats(site):
    step = suite(TESTS_THAT_USE_THE_PACKAGE_EARLY)
    step["write"] |= {
        "$tests_dir/test_loading.py": A_FILE_THAT_NEEDS_THE_REAL_PACKAGE,
        "$tests_dir/helpers.py": "def expected(number, factor):\n    return number * factor\n",
        "$tests_dir/conftest.py": "import pytest\n\n\n@pytest.fixture\ndef factor():\n    return 2\n",
    }
    leaves_caches = (
        "import py_compile; py_compile.compile(task['source_dir'] + '/__init__.py'); os.mkdir('.ruff_cache')"
    )

    site.agent.play(test_generator=step, implementer=code(NOT_STUBS + "# TODO: triple\n", run=leaves_caches))

    outcome = site.build()

    [report] = outcome.recipes
    assert report.error is None
    assert report.gates[0].summary == "6 passed"
    assert ["src/twice/__init__.py:20" in each for each in report.suppressions] == [True]
    assert report.notes == [
        "There are no held-out tests, so code that special-cases the visible ones could pass.",
        "src/twice/__init__.py:27: `# TODO: triple` marks unfinished work",
    ]
    site.apply(outcome)
    plain_pytest = [sys.executable, "-I", "-m", "pytest", "-q"]
    alone = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    assert "6 passed" in subprocess.check_output(plain_pytest, cwd=site.repo, env=alone, text=True)


def test_fix_and_review_rounds_mend_the_code(tested_site):
    critical = {"severity": "Critical", "file": "x.py", "line": 3, "message": "os is never used"}
    suggestion = {"severity": "suggestion", "file": None, "line": None, "message": "Name it twice"}

    report = tested_site.success(
        {"required_quality_gates": ["ruff"]},
        implementer=code("def double(:\n"),
        test_solver=code("import os\n" + CODE),
        reviewer=[{"say": {"issues": [critical]}}, {"say": {"issues": [suggestion]}}],
        review_responder=code(say={"summary": "Removed the import"}),
    )

    assert (report.fix_rounds, report.review_rounds, report.suggestions) == (1, 2, ["Name it twice"])
    assert "SyntaxError" in tested_site.agent.calls("test_solver")[0]["prompt"]
    first, second = (call["prompt"] for call in tested_site.agent.calls("reviewer"))
    assert "F401" in first
    assert "x.py:3: os is never used" in tested_site.agent.calls("review_responder")[0]["prompt"]
    assert "Removed the import" in second and "F401" not in second


RUNS_A_PROGRAM = """
import subprocess
import sys


def test_double():
    assert subprocess.check_output([sys.executable, "-m", "$package", "2"], text=True) == "4\\n"
"""


def test_code_that_tests_run_as_a_program_counts_as_covered(site):
    step = code()
    step["write"]["$source_dir/__main__.py"] = (
        "import sys\nfrom . import double\nprint(double(int(sys.argv[1])))\n"
    )

    report = site.success(test_generator=suite(RUNS_A_PROGRAM), implementer=step)

    assert report.gates[-1].summary.startswith("100.0% of 5 statements")


def test_a_package_keeps_files_that_the_repository_ignores(tested_site):
    (tested_site.repo / ".gitignore").write_text("*.csv\n")
    git(tested_site.repo, "add", ".gitignore")
    tested_site.agent.play(implementer={"write": code()["write"] | {"$source_dir/rates.csv": "1,2\n"}})

    assert "src/twice/rates.csv" in tested_site.build().change.paths


def test_surviving_mutants_are_reported_and_fail_nothing(site):
    weak = "from $package import double\n\n\ndef test_double():\n    assert double(0) == 0\n"

    sample = site.success({"mutants": 4}, test_generator=suite(weak)).mutation

    assert sample.caught < sample.tried
    assert sample.survivors[0].startswith("src/twice/__init__.py:6: ")


def offer_packages(folder, monkeypatch):
    """An index of one wheel and one source distribution."""
    folder.mkdir()
    with zipfile.ZipFile(folder / "factor-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("factor.py", "TWO = 2\n")
        wheel.writestr("factor.pth", f"import os; os.system('touch {folder}/ran 2>/dev/null')\n")
        wheel.writestr("factor-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: factor\nVersion: 1.0\n")
        wheel.writestr(
            "factor-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        wheel.writestr("factor-1.0.dist-info/RECORD", "")
    with zipfile.ZipFile(folder / "unbuilt-1.0.zip", "w") as source:
        source.writestr("unbuilt-1.0/setup.py", f"open({str(folder / 'ran')!r}, 'w')\n")
    monkeypatch.setenv("UV_FIND_LINKS", str(folder))
    monkeypatch.setenv("UV_OFFLINE", "1")
    monkeypatch.setenv("UV_CACHE_DIR", str(folder.parent / "cache"))


def test_declared_packages_are_installed_and_ours_are_out_of_reach(site, tmp_path, monkeypatch):
    offer_packages(tmp_path / "index", monkeypatch)
    write_recipe(site.recipes, "twice", python_dependencies=["factor>=1", "asyncio"])

    site.success(
        implementer=code("import django\n" + CODE),
        test_solver=code("from factor import TWO\n" + CODE.replace("* 2", "* TWO")),
    )

    assert "No module named 'django'" in site.agent.calls("test_solver")[0]["prompt"]
    assert not (tmp_path / "index" / "ran").exists()


def test_a_package_without_a_wheel_is_never_built(site, tmp_path, monkeypatch):
    offer_packages(tmp_path / "index", monkeypatch)
    write_recipe(site.recipes, "twice", python_dependencies=["unbuilt"])

    assert "Could not install unbuilt from wheels" in site.failure()
    assert not (tmp_path / "index" / "ran").exists()
    assert site.agent.calls() == []
