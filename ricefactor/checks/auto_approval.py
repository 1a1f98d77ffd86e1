"""The evidence that a policy can ask for before it approves by itself. What was not seen is not met."""

import re
from collections.abc import Iterator

from executor.checks import added_lines, is_test_file
from executor.code import FileChange, split_lines
from executor.mutation import can_plant_in
from executor.text import counted, name_some
from ricefactor.approvals.standing import Blocks, Standing, Unmet
from ricefactor.artifacts.models import Artifact
from ricefactor.checks.check_evidence import uncovered_by_all
from ricefactor.checks.evidence import kind_for
from ricefactor.checks.models import CheckResult, Planting

#: Files with these endings have no lines for a test to run. A `.txt` may list dependencies or drive a build.
_PROSE = (".md", ".markdown", ".rst", ".adoc")
#: Comments with which an author keeps lines out of a coverage report, or out of the planted faults.
_NOT_MEASURED = re.compile(
    rb"(?i)pragma:?\s*no\s*cover|(istanbul|c8|v8) ignore|node:coverage (ignore|disable)"
)
_NOT_PLANTED = re.compile(_NOT_MEASURED.pattern + rb"|pragma: no mutate|Stryker disable|mutants::skip")


def evidence_is_shown(standing: Standing) -> Iterator[Unmet]:
    """Each kind of evidence that the policy asks for must be in, and show nothing wrong.

    `challenges.evidence.findings_are_settled` does the same for the challenger.
    """
    artifact, policy = standing.proposal, standing.policy
    if not (isinstance(artifact, Artifact) and policy.auto_approve_paths and policy.required_evidence):
        return
    checks = kind_for(CheckResult).results(artifact)
    if not all(each.is_complete for each in checks):  # `checks_must_pass` makes it wait.
        return
    if policy.auto_approve_needs_proving_test and not any(c.tests and c.tests["proving"] for c in checks):
        is_known = any(each.tests and each.tests["compared"] for each in checks)
        why = "none fails on the old code and passes now" if is_known else "no test report shows one"
        yield unmet("NO_PROVING_TEST", "a proving test", why)
    if policy.auto_approve_needs_no_untested_line and (why := _untested(artifact, checks)):
        yield unmet("UNTESTED_LINES", "every added line to be tested", why)
    if policy.auto_approve_needs_no_unnoticed_fault and (why := _unnoticed(artifact, checks)):
        yield unmet("UNNOTICED_FAULTS", "the tests to notice every planted fault", why)


def unmet(code: str, needed: str, why: str) -> Unmet:
    """Say what auto-approval needs, and why that is not shown."""
    return Unmet(code, f"Auto-approval needs {needed}, but {why}.", Blocks.AUTO_APPROVAL)


def _is_code(artifact: Artifact, path: str) -> bool:
    return not (path.lower().endswith(_PROSE) or is_test_file(path, artifact.repo.test_globs))


def _added_code(artifact: Artifact) -> list[FileChange]:
    """Return the files that gain lines, apart from tests and prose."""
    files = artifact.revision.change.files if artifact.revision.change else ()
    return [file for file in files if _is_code(artifact, file.path) and file.stats.added]


def _exempted(files: list[FileChange], comment: re.Pattern[bytes]) -> str:
    """Say which files gain such a comment, or return ""."""
    paths = []
    for file in files:
        lines = split_lines(file.after.data) if file.after else []
        if any(comment.search(lines[number - 1]) for number in added_lines(file)):
            paths.append(file.path)
    return f"a new comment exempts lines in {name_some(paths)}" if paths else ""


def _untested(artifact: Artifact, checks: list[CheckResult]) -> str:
    if all(each.uncovered is None for each in checks):
        return "no check has a coverage report"
    if uncovered := uncovered_by_all(checks):
        return f"no test ran {counted(sum(map(len, uncovered.values())), 'line')}"
    files, measured = _added_code(artifact), {path for each in checks for path in each.covered or ()}
    if unmeasured := [file.path for file in files if file.path not in measured]:
        return f"no coverage report measures {name_some(unmeasured)}"
    return _exempted(files, _NOT_MEASURED)


def _unnoticed(artifact: Artifact, checks: list[CheckResult]) -> str:
    results = kind_for(Planting).results(artifact)
    if survivors := sum(len(each.survivors) for each in results):
        return f"they missed {counted(survivors, 'fault')}"
    if any(each.is_active for each in results):
        return "the faults are still being tried"
    if why := next(filter(None, (each.why_not_run for each in results)), ""):
        return f"none was planted: {why}"
    if not_tried := sum(each.not_tried for each in results):
        return f"it is not known for {counted(not_tried, 'fault')}"
    has_code = any(_is_code(artifact, path) for path in artifact.touched_paths())
    if has_code and not any(each.caught for each in results):
        return "none was planted"
    files, planting = _added_code(artifact), {name for each in results for name in each.mutants}

    def is_reached(path: str) -> bool:
        reports = (each.covered for each in checks if each.name in planting)
        return can_plant_in(path) and any(report is None or path in report for report in reports)

    if unreached := [file.path for file in files if not is_reached(file.path)]:
        return f"none can be planted in {name_some(unreached)}"
    return _exempted(files, _NOT_PLANTED)
