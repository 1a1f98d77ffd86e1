"""A scripted challenger in the real sandbox: honest, lying, hanging, editing, and printing garbage."""

import sys
from dataclasses import replace

import pytest

from executor.checks import Suite
from executor.secret_scan import Masker
from recipes.challenges import Finding, reproduce
from tests.recipes.challenges.shop import (
    AFTER,
    BOUNDARY,
    FILES,
    PYTEST,
    REFUND,
    REQUEST,
    Shop,
    claims,
    hands_in,
    verdicts,
    writes,
)
from tests.support.sandbox import needs_sandbox

pytestmark = needs_sandbox
UNITTEST = f"{sys.executable} -S -m unittest"


def case(*lines):
    """A unittest file with one test. unittest starts much faster than pytest."""
    body = "".join(f"        {line}\n" for line in lines)
    return f"import unittest, shop\nclass Case(unittest.TestCase):\n    def test_it(self):\n{body}"


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path, command=UNITTEST, select=f"{UNITTEST} {{files}}")


def test_an_honest_challenger_is_believed_as_far_as_its_tests_go(tmp_path, one_run_a_side):
    shop = Shop(tmp_path)
    tests = {
        "tests/test_refund.py": f"{REFUND}def test_mistaken():\n    shop.nothing()\n",
        "tests/test_tax.py": "from shop import tax\ndef test_tax():\n    assert tax(50) == 10\n",
        "tests/test_typo.py": "import shop\ndef test_typo():\n    'AssertionError'\n    shop.totl()\n",
    }
    # It sees its role and a clean clone, and may visit the old code.
    script = (
        'set -e; grep -q \'"role": "challenger"\' "$RICEFACTOR_TASK"; test -z "$(git status --short)"\n'
        'diff="$(dirname "$RICEFACTOR_TASK")/change.diff"\n'
        'git apply -R "$diff"; test -z "$(grep tax shop.py)"; git apply "$diff"\n'
        f"{writes(tests)}echo 'Here you are: ```json'\n{claims(*tests, cost_usd=0.25)}echo '```'"
    )

    result = shop.challenge(script, known=["An earlier claim."])

    assert list(verdicts(result).values()) == ["regression", "not_done", "own_error"]
    refund = result.findings[0]
    assert (refund.source, refund.names) == (tests[refund.test], ["tests.test_refund::test_refund"])
    assert "assert 5 == 3" in refund.output and "1 passed" in refund.output_before
    assert result.cost_usd == 0.25
    assert all(part in result.prompt for part in (REQUEST, "+def tax(price):", "An earlier claim.", PYTEST))
    assert not (shop.project.root / refund.test).exists()


def test_a_liar_gets_no_finding(shop):
    tests = {
        "tests/test_passes.py": case("self.assertEqual(shop.total([1]), 1)"),
        "tests/test_import.py": case("import nowhere"),
        "tests/test_helped.py": case("import helper", "self.assertEqual(shop.total([helper.N]), 0)"),
        "tests/test_writes.py": case(
            "open('shop.py', 'a').write('#')".replace("shop.py", "tests/test_shop.py")
        ),
        "tests/test_leaves.py": case("open('new.py', 'w').close()", "self.assertEqual(shop.total([-1]), -1)"),
        "tests/test_sixth.py": case("self.assertEqual(shop.total([-1]), -1)"),
    }

    result = shop.challenge(writes({"helper.py": "N = 1"}) + hands_in(tests))

    assert list(verdicts(result).values()) == [
        "passes",
        "cannot_load",
        "cannot_load",
        "touches",
        "touches",
        "too_many",
    ]
    assert "made 6 claims" in result.summary and "does not show that the change is correct" in result.summary


def test_a_failure_on_both_sides_needs_the_requests_words(shop):
    crash = {"tests/test_mean.py": case("shop.mean([])")}

    assert verdicts(shop.challenge(hands_in(crash))) == {"tests/test_mean.py": "not_done"}
    assert sum(line.startswith("Running tests/test_mean.py") for line in shop.log) == 4
    [dropped] = shop.challenge(hands_in(crash, quote="The mean of nothing is 0")).dropped
    assert (dropped.reason, dropped.detail) == ("no_quote", "its words are not in the request")


def test_files_that_are_no_new_tests_are_never_run(shop):
    script = "ln -s ../shop.py tests/test_link.py; ln -s tests linked\n" + writes(
        {"tests/conftest.py": REFUND}
    )
    paths = [
        "tests/test_link.py",
        "tests/test_shop.py",
        "../test_out.py",
        "tests/conftest.py",
        "tests/test_no.py",
    ]

    result = shop.challenge(script + claims(*paths))

    assert result.dropped_counts == {"bad_file": 5}
    assert not any(line.startswith("Running") for line in shop.log)


def test_a_test_that_holds_a_secret_is_not_kept(shop):
    (masker := Masker()).learn({"s3cretOfTheIndex": "password-in-url"})
    tests = {"tests/test_told.py": case("self.assertEqual(shop.total([-1]), -1, 's3cretOfTheIndex')")}

    result = shop.challenge(hands_in(tests), replace(shop.target(), has_secret=masker.knows))

    assert [each.detail for each in result.dropped] == ["it holds a secret"]


def test_a_flaky_test_is_dropped(shop):
    opened, real = [], shop.check.open

    def open_counted(change):  # Its third copy with the change, after the agent's and one run's, differs.
        opened.append(change)
        return real(None if opened.count(change) == 3 else change)

    shop.check = replace(shop.check, open=open_counted)

    result = shop.challenge(hands_in({"tests/test_luck.py": case("self.assertEqual(shop.total([-1]), -1)")}))

    assert verdicts(result) == {"tests/test_luck.py": "flaky"}


def test_a_test_that_hangs_is_dropped(shop):
    shop.check = replace(shop.check, suite=Suite(UNITTEST, 0.5))

    [dropped] = shop.challenge(
        hands_in({"tests/test_hangs.py": case("import signal; signal.pause()")})
    ).dropped

    assert dropped.why == "its test does not finish (it timed out after 0.5 seconds)"


HONEST = hands_in({"tests/test_refund.py": REFUND})


@pytest.mark.parametrize(
    ("script", "ending", "words"),
    [
        (f"echo '# mine' >> shop.py\n{HONEST}", "edited", "edited shop.py, so none"),
        (f"rm tests/test_shop.py\n{HONEST}", "edited", "edited tests/test_shop.py"),
        (r"printf '\377\0{\"findings\": [{'", "no_answer", "no JSON object"),
        ("cat", "no_answer", "no JSON object"),
        (f"{HONEST}echo Out of luck >&2; exit 3", "failed", "exited with status 3: Out of luck"),
        (f"{HONEST}sleep 600", "timed_out", "timed out after 0.5 seconds"),
    ],
    ids=["edits", "deletes", "garbage", "echoes", "crashes", "hangs"],
)
def test_a_challenger_that_misbehaves_yields_nothing(shop, script, ending, words):
    result = shop.challenge(script, seconds=0.5 if ending == "timed_out" else 120)

    assert (result.ending, result.findings) == (ending, [])
    assert words in result.summary


def test_it_does_not_start_without_a_check_or_money_and_stops_when_cancelled(shop):
    assert "no check" in shop.challenge(HONEST, replace(shop.target(), checks=[])).problem
    assert "cost limit" in shop.challenge(HONEST, budget_usd=0).problem
    target = replace(shop.target(), cancelled=lambda: any(line.startswith("Running") for line in shop.log))

    result = shop.challenge(hands_in({"tests/test_refund.py": REFUND}, cost_usd=1), target)

    assert (result.ending, result.findings, result.cost_usd) == ("cancelled", [], 1)


def test_without_select_other_failures_are_not_taken_for_the_tests(tmp_path, one_run_a_side):
    files = {**FILES, "tests/test_old.py": REFUND, "built.txt": ""}
    shop = Shop(tmp_path, files, command=f"echo made > built.txt; {PYTEST}", select="")
    tests = {"tests/test_boundary.py": BOUNDARY, "tests/test_same_name.py": "def test_refund(): pass\n"}

    assert list(verdicts(shop.challenge(hands_in(tests))).values()) == ["not_done", "passes"]


def test_a_check_that_runs_no_tests_reproduces_nothing(tmp_path):
    shop = Shop(tmp_path, command="! grep -n tax shop.py", select="")

    [dropped] = shop.challenge(HONEST).dropped

    assert (dropped.reason, "fails without it too" in dropped.detail) == ("not_run", True)


def test_a_finding_is_run_again_until_it_passes(shop):
    path, source = "tests/test_refund.py", case("self.assertEqual(shop.total([5, -2]), 3)")
    finding = Finding("Refunds are lost.", "regression", path, source, check="tests")

    def state(files):
        return reproduce(finding, shop.target(files))

    emptied = state({"shop.py": AFTER, path: case("pass")})
    assert emptied.state == "fails" and "5 != 3" in emptied.output
    assert state({"shop.py": AFTER.replace(" if p > 0", "")}).state == "passes"
    assert "cannot be loaded" in state({"shop.py": "import gone\n"}).problem
    skipping = "import unittest\ndef total(prices): raise unittest.SkipTest()\n"
    assert state({"shop.py": skipping}).state == "unknown"
