"""Each citation is verified against what the build saw."""

import pytest

from recipes.agents.answers import Claim
from recipes.checks.matrix import Facts, compliance_matrix
from recipes.checks.pytest_run import PytestRun
from recipes.checks.quality import coverage
from recipes.model import Requirement
from recipes.report import CheckResult

FACTS = Facts(
    passed_tests=["t/test_a.py::test_add[1-a::b]", "t/test_a.py::TestSum::test_it", "t/test_a.py::test_free"],
    passed_early=["t/test_a.py::test_free"],
    checks=[
        CheckResult(name="ruff", passed=True, summary=""),
        CheckResult(name="coverage", passed=False, summary=""),
    ],
    files={"src/a.py": "x = 1\n\n# y = 2\n"},
    worktree="/worktree",
)


@pytest.mark.parametrize(
    ("citation", "kind"),
    [
        ("t/test_a.py::test_add[1-a::b]", "test"),
        ("./t/test_a.py::test_add", "test"),
        ("test_a.py::TestSum", "test"),
        ("t/test_a.py", "test"),
        ("Ruff", "gate"),
        ("/worktree/src/a.py:1", "line"),
        ("t/test_a.py::test_ad", None),
        ("t/test_a.py::test_add[2]", None),
        ("t/test_a.py::test_free", None),
        ("pyright", None),
        ("coverage", None),
        ("src/a.py:0", None),
        ("src/a.py:2", None),
        ("src/a.py:3", None),
        ("src/a.py:99", None),
        ("../README.md:1", None),
        ("", None),
    ],
)
def test_citations(citation, kind):
    evidence = FACTS.verify(citation)
    assert (evidence.kind, bool(evidence.problem)) == (kind, kind is None)


def test_a_requirement_needs_a_claim_and_verified_evidence():
    claims = [
        Claim(id="a", satisfied=True, evidence=["invented", "ruff"]),
        Claim(id="b", satisfied=False, evidence=["ruff"]),
        Claim(id="c", satisfied=True),
    ]
    rows = compliance_matrix([Requirement(name, "MUST", "") for name in "abcd"], claims, FACTS)

    assert [row.satisfied for row in rows] == [True, False, False, False]


@pytest.mark.parametrize(
    ("missed_by_both", "minimum", "passed"), [(2, 80, False), (1, 80, True), (0, 100, True)]
)
def test_coverage_joins_both_runs_and_has_to_be_over_the_minimum(missed_by_both, minimum, passed):
    runs = [
        PytestRun(statements={"a": 10}, missing_lines={"a": {*range(missed_by_both), own}}) for own in (8, 9)
    ]

    assert coverage(runs, minimum).passed is passed
