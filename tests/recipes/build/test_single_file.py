"""One file from an ImplementationPlan."""

import pytest

from executor.code.artifacts import ImplementationPlan
from executor.code.errors import ExecutorError
from executor.code.testlock import lock_tests
from recipes.build.single_file import implement
from recipes.config import Config
from recipes.files import write_files
from tests.support.recipes import CODE, VISIBLE


def run(site, target="src/maths.py", related_tests=(), **roles):
    site.agent.play(**roles)
    plan = ImplementationPlan(target=target, steps=["Double numbers"], related_tests=list(related_tests))
    return implement(plan, site.request(), Config())


def writes(text):
    return {"write": {"$target": text}}


def test_the_file_is_mended_until_its_related_tests_pass(site):
    write_files(site.repo, {"tests/test_maths.py": VISIBLE.replace("$package", "maths")})
    wrong = writes(CODE.replace("* 2", "* 3"))

    outcome = run(site, related_tests=["tests/test_maths.py"], implementer=wrong, test_solver=writes(CODE))

    assert outcome.change.paths == ["src/maths.py"]
    assert outcome.recipes[0].gates[0].summary == "1 passed"
    assert "assert 6 == 4" in site.agent.calls("test_solver")[0]["prompt"]
    assert not (site.repo / "src").exists()


def test_any_language_can_be_written_and_untested_work_says_so(site):
    outcome = run(site, "web/app.js", implementer=writes("export const two = 2;\n"))

    assert outcome.change.paths == ["web/app.js"]
    assert "no test was run" in outcome.recipes[0].notes[0]


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        (
            {"write": {"$target": CODE, "src/other.py": CODE}},
            "outside the allowed folder (src/maths.py): src/other.py",
        ),
        (writes("def double(number):\n    raise NotImplementedError\n"), "Stubs detected"),
        (writes("def double(:\n"), "syntax error"),
        ({}, "did not write src/maths.py"),
    ],
)
def test_refusals(site, step, cause):
    outcome = run(site, implementer=step)

    assert cause in outcome.recipes[0].error
    assert outcome.change is None


@pytest.mark.parametrize("target", ["../outside.py", ".git/config"])
def test_a_forbidden_target_costs_no_agent_call(site, target):
    with pytest.raises(ExecutorError):
        run(site, target)
    assert site.agent.calls() == []


def test_a_locked_target_is_refused_before_any_agent_is_called(site):
    lock_tests(site.repo)

    with pytest.raises(ExecutorError, match="Tests are locked"):
        run(site, target="tests/helpers.py")

    assert site.agent.calls() == []
