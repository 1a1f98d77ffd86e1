"""The base's tests, run as they were written on the new code, with real runners."""

import pytest
from django.db import transaction

from executor.code import Edit
from ricefactor.approvals import gate
from ricefactor.approvals.models import Policy
from ricefactor.artifacts.actions import Submission, revise
from ricefactor.checks import actions
from ricefactor.checks.models import OldTestRun
from ricefactor.checks.rewritten import RewrittenTests
from ricefactor.checks.summary import markdown_of, summary_of
from ricefactor.forges.statuses import proof_status
from ricefactor.lib.errors import Refusal
from tests.ricefactor.checks.test_test_proof import auto_approval, call, connect, labels, project, tried
from tests.support.sandbox import needs_sandbox

__all__ = ["auto_approval", "call", "connect", "project", "tried"]
pytestmark = needs_sandbox

SHOP = {
    "shop.py": "RATE = 20\n\n\ndef tax(n):\n    return n * RATE // 100\n\n\ndef old_name():\n    return 1\n",
    "tests/conftest.py": "import pytest\n\n\n@pytest.fixture\ndef rate():\n    return 20\n",
    "tests/data/total.txt": "40\n",
    "tests/test_name.py": "from shop import old_name\n\n\ndef test_name():\n    assert old_name() == 1\n",
    "tests/test_tax.py": """import pytest

from shop import tax


def test_plain():
    assert tax(100) == 20, "<b>"


@pytest.mark.parametrize("n, due", [
    (0, 0),
    (10, 2),
])
def test_rows(n, due):
    assert tax(n) == due


def test_sixty():
    due = tax(300)
    assert due == 60


def test_fixture(rate):
    assert tax(100) == rate


def test_data():
    assert tax(200) == int(open("tests/data/total.txt").read())


def test_tidied():
    assert tax(0) == 0
""",
}
RAISE = Edit("shop.py", "RATE = 20", "RATE = 30")


def test_each_kind_of_rewrite_is_shown_with_both_expectations(
    project, tried, auto_approval, api, agent, call, as_user, teammate
):
    project(SHOP)
    in_tax = [
        ("== 20,", "== 30,"),
        ("(10, 2)", "(10, 3)"),
        ("test_sixty", "test_ninety"),
        ("== 60", "== 90"),
        ("assert tax(0) == 0", "assert tax(0) == 0 == tax(1)"),
    ]
    artifact, check = tried(
        RAISE,
        Edit("shop.py", "old_name", "new_name"),
        Edit("tests/conftest.py", "20", "30"),
        Edit("tests/data/total.txt", "40", "60"),
        Edit("tests/test_name.py", "import old_name", "import new_name"),
        Edit("tests/test_name.py", "old_name()", "new_name()"),
        *(Edit("tests/test_tax.py", *pair) for pair in in_tax),
    )

    [old] = api(agent).get(f"/artifacts/{artifact.pk}/checks").json()["old_tests"]
    found = {each["test"].rpartition("::")[2]: each for each in old["details"]}
    assert {name: (each["how"], each["before"], each["after"]) for name, each in found.items()} == {
        "test_name": ("edited", "assert old_name() == 1", "assert new_name() == 1"),
        "test_plain": ("edited", 'assert tax(100) == 20, "<b>"', 'assert tax(100) == 30, "<b>"'),
        "test_rows[10-2]": ("edited", "(10, 2),", "(10, 3),"),
        "test_sixty": (
            "renamed",
            "def test_sixty():\n…\n    assert due == 60",
            "def test_ninety():\n…\n    assert due == 90",
        ),
        "test_fixture": ("indirect", "return 20", "return 30"),
        "test_data": ("indirect", "40", "60"),
    }
    assert [name for name, each in found.items() if each["did_not_load"]] == ["test_name"]
    assert "cannot import name 'old_name'" in found["test_name"]["failure"]
    assert ("assert 30 == 20" in found["test_plain"]["failure"], found["test_plain"]["line"]) == (True, 7)
    assert check["tests"]["rewritten"] == [each["test"] for each in old["details"]]
    assert (check["status"], old["outcome"], artifact.status) == ("passed", "rewritten", "pending")

    assert {"6 tests rewritten", "Proven only by 6 rewritten tests"} <= set(labels(artifact))
    page = as_user(teammate).get(artifact.get_absolute_url()).text
    assert "tax(100) == 20, &quot;&lt;b&gt;&quot;" in page and "It rewrites 6 tests" in page
    assert "- (10, 2),\n  + (10, 3),\n  The old test fails: assert 3 == 2" in markdown_of(artifact)
    told = call("wait_for_decision", id=str(artifact.pk), wait=0)
    assert told["checks"][0]["tests"]["rewritten"] == check["tests"]["rewritten"]
    assert told["old_tests"][0]["details"][1]["after"] == found["test_plain"]["after"]


NODE = "node --test --test-reporter=junit --test-reporter-destination=j.xml"
HEAD = "import { describe, it } from 'node:test';\nimport assert from 'node:assert';\n"
SUMS = {
    "sum.mjs": "export const sum = (a, b) => a + b;\n",
    "test/sum.test.mjs": HEAD + "import { sum } from '../sum.mjs';\n"
    "describe('sum', () => {\n  it('adds', () => {\n    assert.equal(sum(1, 2), 3);\n  });\n});\n",
}
SWAP = Edit("sum.mjs", "a + b", "b + a")
STRICTER = Edit("test/sum.test.mjs", "assert.equal", "assert.strictEqual")


@pytest.fixture
def sums(project, auto_approval):
    project(SUMS, NODE, "j.xml", select=f"echo only {{files}} && {NODE} {{files}}", fault_budget=0)


def test_they_follow_the_first_verdict_and_auto_approval_must_see_them(sums, tried, monkeypatch, agent):
    seen, run = [], RewrittenTests.run

    def watched(self, result, log):
        seen.append((result.artifact.status, proof_status(summary_of(result.artifact)).state))
        if len(seen) == 1:
            raise Refusal("WORKER_LOST", "Its worker stopped.")
        run(self, result, log)

    monkeypatch.setattr(RewrittenTests, "run", watched)
    artifact, _ = tried(SWAP, STRICTER)
    assert (artifact.status, "Old tests not seen" in labels(artifact)) == ("pending", True)

    actions.run_again(agent, artifact)
    artifact.refresh_from_db()
    result = artifact.old_test_runs.get(current=True)
    assert (seen, result.rewritten, artifact.status) == ([("pending", "success")] * 2, [], "approved")
    assert "Old tests not seen" not in labels(artifact)
    log = [line.text for line in result.run.lines.all()]
    assert log.count("only test/sum.test.mjs") == 1


def test_a_rewrite_alone_rules_out_auto_approval_until_a_revision_drops_it(sums, tried, agent):
    artifact, check = tried(Edit("sum.mjs", "a + b", "a * b"), Edit("test/sum.test.mjs", "2), 3", "2), 2"))
    assert (check["tests"]["rewritten"], artifact.revision.flags) == (["sum::adds"], [])
    assert artifact.status == "pending"
    with transaction.atomic():  # As if it had landed before the old tests were queued.
        OldTestRun.objects.all().delete()
        assert "not known" in gate.replay(artifact.replays()[0], Policy.of(artifact.repo))
        transaction.set_rollback(True)

    more = Edit("test/sum.test.mjs", "  });\n", "  });\n  it('zero', () => assert.equal(sum(0, 0), 0));\n")
    revise(agent, artifact, Submission(edits=[SWAP, more]))
    artifact.refresh_from_db()
    assert (artifact.status, [each.current for each in OldTestRun.objects.all()]) == ("approved", [False])


def test_without_a_test_report_an_edited_test_needs_a_person(project, auto_approval, tried):
    project(SUMS, "node --test", "")
    more = Edit("test/sum.test.mjs", "  });\n", "  });\n  it('zero', () => assert.equal(sum(0, 0), 0));\n")
    edited, added = (tried(SWAP, edit)[0] for edit in (STRICTER, more))
    assert (edited.status, added.status) == ("pending", "approved")
    assert "no check has a test report" in gate.standing(edited).why_not_automatic
