"""What a test report hides, or says in unknown words, keeps a proposal from a clean pass."""

from executor.code import Edit
from tests.ricefactor.checks.test_test_proof import CALC, auto_approval, labels, project, tried
from tests.support.sandbox import needs_sandbox

__all__ = ["auto_approval", "project", "tried"]
pytestmark = needs_sandbox


def test_a_new_test_does_not_hide_a_deleted_one_of_the_same_name(project, tried):
    project()
    artifact, check = tried(
        Edit("tests/test_half.py", CALC["tests/test_half.py"], None),
        Edit("tests/test_numbers.py", "", "def test_even():\n    assert 4 % 2 == 0\n"),
    )
    assert check["tests"]["lost"] == ["tests.test_half::test_even"]
    assert "lost_tests" in artifact.revision.flags


def test_an_unknown_status_is_no_pass_and_a_runners_retry_is_flaky(project, tried, auto_approval):
    report = '<testsuite><testcase name="a"/><!-- more --></testsuite>\n'
    project({"report.txt": report}, "cp report.txt j.xml", "j.xml")
    more = '<testcase name="b" status="postponed"/><testcase name="c"><flakyFailure/></testcase>'
    artifact, check = tried(Edit("report.txt", report, report.replace("<!-- more -->", more)))

    assert check["problems"] == ["A result in j.xml is not known: b has the unknown status 'postponed'."]
    assert (check["tests"]["ran"], check["tests"]["flaky"]) == (2, ["c"])
    assert (artifact.status, "Checks pass" in labels(artifact)) == ("pending", False)
