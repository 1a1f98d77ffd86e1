"""The compliance matrix: the validator cites evidence, and we verify each citation ourselves."""

import posixpath
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from recipes.agents.answers import Claim
from recipes.checks.green import function_of
from recipes.files import Files
from recipes.model import Requirement
from recipes.report import CheckResult, Evidence, MatrixRow

_PLACE = re.compile(r"(?P<path>.+?):(?P<line>\d{1,9})(?:[-:]\d+)?")


@dataclass(frozen=True)
class Facts:
    """What the build has seen for itself. Citations are verified against it."""

    passed_tests: Sequence[str]
    passed_early: Sequence[str]
    checks: Sequence[CheckResult]
    files: Files
    worktree: str
    #: The tests that passed before the change as well. They may be cited, and are too many to list.
    existing_tests: Collection[str] = ()

    def verify(self, citation: str) -> Evidence:
        """Return the citation with its kind if it holds, and otherwise with the reason why not."""
        cited = citation.strip().strip("`").removeprefix(f"{self.worktree}/").removeprefix("./")
        if check := next((each for each in self.checks if each.name.lower() == cited.lower()), None):
            return (
                Evidence(citation=check.name, kind="gate")
                if check.passed
                else _doubt(cited, "the check failed")
            )
        if "::" not in cited and (place := _PLACE.fullmatch(cited)):
            return self._line(posixpath.normpath(place["path"]), int(place["line"]))
        tests = [name for name in self.passed_tests if _names_test(cited, name)]
        if not tests:
            return _doubt(cited, "no such test ran and passed" if "." in cited else "no such check ran")
        if set(tests) <= set(self.passed_early):
            return _doubt(cited, "the test also passes with no implementation")
        return Evidence(citation=cited, kind="test")

    def _line(self, path: str, number: int) -> Evidence:
        citation = f"{path}:{number}"
        if path not in self.files:
            return _doubt(citation, "the build wrote no such file")
        lines = self.files[path].split("\n")
        text = lines[number - 1].strip() if 1 <= number <= len(lines) else ""
        if not text or (text.startswith("#") and not path.endswith(".md")):
            return _doubt(citation, "there is no code on that line")
        return Evidence(citation=citation, kind="line")


def compliance_matrix(
    requirements: Sequence[Requirement], claims: Sequence[Claim], facts: Facts
) -> list[MatrixRow]:
    """Return a row for every requirement, whether or not the validator mentioned it."""
    rows = []
    for requirement in requirements:
        own = [claim for claim in claims if claim.id == requirement.id]
        evidence = [facts.verify(citation) for claim in own for citation in claim.evidence]
        problem = _problem(own, evidence)
        rows.append(MatrixRow(**vars(requirement), satisfied=not problem, evidence=evidence, problem=problem))
    return rows


def _problem(claims: list[Claim], evidence: list[Evidence]) -> str:
    if not claims:
        return "the validator gave no evidence for it"
    if not all(claim.satisfied for claim in claims):
        return "the validator found it not satisfied"
    if not evidence:
        return "no evidence was cited"
    if not any(each.kind for each in evidence):
        return f"its evidence could not be verified ({evidence[0].citation}: {evidence[0].problem})"
    return ""


def _names_test(cited: str, test_id: str) -> bool:
    """Return whether a citation names this test, or its function, class or file, with any folders."""
    function = function_of(test_id)
    names = (test_id, function, function.rpartition("::")[0], function.partition("::")[0])
    # pytest's JUnit report writes tests/test_a.py::Cart::test_add as tests.test_a.Cart::test_add.
    group, _, last = cited.rpartition("::")
    dotted = re.sub(r"/|(\.py)?::", ".", group.removesuffix(".py")) + f"::{last}"
    return any(name in (cited, dotted) or name.endswith((f"/{cited}", f"::{cited}")) for name in names)


def _doubt(citation: str, problem: str) -> Evidence:
    return Evidence(citation=citation, problem=problem)
