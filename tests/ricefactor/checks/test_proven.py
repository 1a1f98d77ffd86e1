"""The verdict's line about proving tests."""

from ricefactor.checks.models import CheckResult, OldTestRun
from ricefactor.checks.proven import proven_by


def test_rewritten_tests_are_counted_apart():
    def line(*proving):
        old = OldTestRun(name="unit", rewritten=["a", "#2 a", "t::rows[1]"])
        return proven_by([CheckResult(name="unit", tests={"proving": list(proving)})], [old])[:2]

    assert line("new") == ("passed", "Proven by 1 test")
    assert line("a", "#2 a", "t::rows[2]", "new") == ("passed", "Proven by 4 tests, 3 only rewritten")
    assert line("a", "#2 a") == ("warning", "Proven only by 2 rewritten tests")
