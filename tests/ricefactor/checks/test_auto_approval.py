"""Auto-approval that asks for evidence. What was not seen is not met."""

import pytest

from executor.code import Edit
from ricefactor.approvals.gate import standing
from ricefactor.approvals.policy import save_policy
from ricefactor.checks.planting_evidence import Plantings
from tests.ricefactor.checks.test_test_proof import project, tried
from tests.support.planting import RUN, RUNNER
from tests.support.sandbox import needs_sandbox

__all__ = ["project", "tried"]
pytestmark = needs_sandbox

NODE = "node --test --test-reporter=junit --test-reporter-destination=j.xml"
COVERED = f"{NODE} --experimental-test-coverage --test-reporter=lcov --test-reporter-destination=l.info"
#: It starts one process, where `--test` would start two.
ALONE = NODE.replace("--test ", "") + " {files}"
HEAD = (
    "import { it } from 'node:test';\nimport assert from 'node:assert';\nimport * as age from '../age.mjs';\n"
)
FILES = {"age.mjs": "export const name = 'age';\n", "test/age.test.mjs": HEAD + "it('loads', () => {});\n"}
ADULT = "export function isAdult(years, limit) {\n  return years >= limit;\n}\n"
UNUSED = "export function unused(a) {\n  return a;\n}\n"


def adding(code, assertion):
    test = Edit("test/age.test.mjs", "it('loads'", f"it('new', () => {assertion});\nit('loads'")
    return Edit("age.mjs", "export const", f"{code}export const"), test


@pytest.fixture
def needs(owner, repo):
    def needs(*evidence):
        rules = {f"auto_approve_needs_{name}": True for name in evidence}
        save_policy(owner, repo, auto_approve_paths="**", **rules)

    return needs


def cautions(artifact):
    return [item.message for item in standing(artifact).unmet if item.code != "APPROVALS_MISSING"]


def test_it_waits_for_the_evidence_and_approves_when_that_arrives(project, tried, needs, repo, monkeypatch):
    project(FILES, COVERED, "j.xml", coverage="l.info", select=ALONE, fault_budget=3600)
    needs("proving_test", "no_untested_line", "no_unnoticed_fault")
    seen, run = [], Plantings.run

    def watched(self, result, log):
        seen.append((result.artifact.status, cautions(result.artifact)))
        run(result, log)

    monkeypatch.setattr(Plantings, "run", watched)
    good, _ = tried(*adding(ADULT, "assert.equal(age.isAdult(18, 18), true)"))
    faults = "Auto-approval needs the tests to notice every planted fault, but"
    assert (seen, good.status) == ([("pending", [f"{faults} the faults are still being tried."])], "approved")
    rule = repo.audit_entries.get(action="proposal.approved").details["rule"]
    assert rule.endswith("1 check passed, a proving test, no untested line, no unnoticed fault")

    weak, _ = tried(*adding(ADULT + UNUSED, "age.isAdult(30, 18)"))
    untested, unnoticed = cautions(weak)
    assert (weak.status, unnoticed) == ("pending", f"{faults} they missed 1 fault.")
    assert untested.startswith("Auto-approval needs every added line to be tested, but no test ran")


def test_evidence_that_nobody_gathers_is_missing(project, tried, needs, as_user, teammate, repo):
    project(FILES, "true", "")
    needs("proving_test", "no_untested_line", "no_unnoticed_fault", "no_finding")
    artifact, _ = tried(Edit("age.mjs", "'age'", "'years'"))

    assert artifact.status == "pending"
    assert [message.partition(", but ")[2] for message in cautions(artifact)[:3]] == [
        "no test report shows one.",
        "no check has a coverage report.",
        "none was planted.",
    ]
    assert cautions(artifact)[3].startswith("The challenger has not tried this change")
    assert cautions(artifact)[0] in as_user(teammate).get(artifact.get_absolute_url()).text
    assert "with a proving test, no untested line" in as_user(teammate).get(f"/repositories/{repo.pk}/").text


def test_a_file_that_coverage_does_not_measure_is_not_taken_for_tested(project, tried, needs):
    project(FILES, "printf 'SF:age.mjs\\nDA:1,1\\n' > l.info", "", coverage="l.info")
    needs("no_untested_line")
    edit = Edit("age.mjs", "'age'", "'years'")
    documented, _ = tried(edit, Edit("notes.md", "", "Years.\n"))
    scripted, _ = tried(
        edit, Edit("deploy.sh", "", "echo years\n"), Edit("CMakeLists.txt", "", "project(a)\n")
    )

    assert (documented.status, scripted.status) == ("approved", "pending")
    assert "no coverage report measures CMakeLists.txt, deploy.sh" in cautions(scripted)[0]


def test_a_caught_fault_does_not_vouch_for_lines_that_got_none(project, tried, needs):
    command = f"{RUN} test_shop.py && printf 'SF:shop.py\\nDA:2,1\\n' > l.info"
    files = {
        "run.py": RUNNER,
        "shop.py": "# Rules\n",
        "test_shop.py": "from shop import *\nassert adult(18)\n",
    }
    project(files, command, "", coverage="l.info", select=f"{RUN} {{files}}", fault_budget=3600)
    needs("no_unnoticed_fault")
    adult = "def adult(age):\n    return age >= 18\n"
    others = [Edit("deploy.sh", "", "echo years\n"), Edit("age.mjs", "", ADULT)]
    mixed, _ = tried(Edit("shop.py", "# Rules\n", adult), *others)
    exempt, _ = tried(Edit("shop.py", "# Rules\n", f"{adult}OLD = 1 < 2  # pragma: no mutate\n"))

    assert (mixed.status, exempt.status) == ("pending", "pending")
    assert cautions(mixed)[-1].endswith("none can be planted in age.mjs, deploy.sh.")
    assert cautions(exempt)[-1].endswith("a new comment exempts lines in shop.py.")
