"""Tests that cannot fail are refused, and honest tests of every style are not."""

import textwrap

import pytest

from executor.cheats import scan_tests

HEADER = "import contextlib, os, sys, unittest, pytest\nfrom unittest import mock\nfrom shop import *\n"


def refusals(body, name="test_total", **others):
    source = f"{HEADER}def {name}(x):\n{textwrap.indent(body, '    ')}\n"
    files = {"tests/test_shop.py": source, **{f"tests/{key}.py": text for key, text in others.items()}}
    return [finding.kind for finding in scan_tests(files) if finding.refuse]


@pytest.mark.parametrize(
    "body",
    [
        "pass",
        "total(1)",
        "total(1) == 1",
        "check_password('a')",
        "return total(1) == 1",
        "return\nassert total(1) == 1",
        "if True:\n    return\nassert total(1) == 1",
        "if False:\n    assert total(1) == 1",
        "for n in []:\n    assert total(n) == 1",
        "for n in range(0):\n    assert total(n) == 1",
        "cases = []\nfor n in cases:\n    assert total(n) == 1",
        "if __name__ == '__main__':\n    assert total(1) == 1",
        "assert_same = lambda a, b: None\nassert_same(total(1), 1)",
        "self = x\nwith self.subTest():\n    total(1)",
        "def never():\n    assert total(1) == 1",
        "pytest.raises(ValueError)",
        "with pytest.raises(Exception):\n    total(1)\n    raise ValueError('mine')",
        "x.called_once_with(1)",
    ],
)
def test_asserting_nothing(body):
    assert refusals(body) == ["no_assertion"]


@pytest.mark.parametrize(
    "condition",
    [
        "True", "'text'", "1 + 1 == 2", "not False", "(total(1) == 2, 'message')", "[x]", "x == x", "x is x",
        "total(1) == total(1)", "x == pytest.approx(x)", "total(1) == 2 or True", "x == 1 or 2", "x or not x",
        "x is None or x is not None", "x > 0 or x <= 0", "len(x) >= 0", "0 <= len(x)", "len(x) > -1",
        "isinstance(x, object)", "isinstance(x, type(x))", "x == mock.ANY", "x in [x]", "str(x) is not None",
        "bool(x) in (True, False)", "all([])", "(n == 1 for n in x)", "lambda: False", "f'{x} is wrong'",
        "True if x else 1", "x.called_once_with(1)", "all(True for n in x)", "not (x != x)",
        "x < 0 or x == 0 or x > 0", "x <= float('inf')", "[x] == [mock.ANY]", "all(n == 1 for n in [])",
        "x.startswith('')", "x not in []", "x == 1 if x == 1 else True", "(n := total(1)) == n",
    ],
)  # fmt: skip
def test_always_true_conditions(condition):
    assert refusals(f"assert {condition}") == ["always_true"]


@pytest.mark.parametrize(
    "body",
    [
        "ok = True\nassert ok",
        "expected = 5\nresult = 5\nassert result == expected",
        "result = total(1)\nexpected = result\nassert result == expected",
        "expected = total(1)\nassert total(1) == expected",
        "assert x != object()",
        "expected = total(1)\nactual = total(1)\nassert actual == expected",
        "result = total(1)\nresult = 1\nassert result == 1",
        "def same(a, b):\n    return True\nassert same(total(1), 1)",
        "import math\nassert math.isclose(x, x)",
        "x.assertTrue(True)",
        "x.assertEqual(x.size, x.size)",
        "assert total(1) == 1\nassert True",
    ],
)
def test_always_true_statements(body):
    assert refusals(body) == ["always_true"]


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        ("try:\n    assert total(1) == 1\nexcept AssertionError:\n    pass", "swallowed_assertion"),
        ("try:\n    assert total(1) == 1\nexcept Exception as e:\n    print(e)", "swallowed_assertion"),
        ("with contextlib.suppress(AssertionError):\n    assert total(1) == 1", "swallowed_assertion"),
        ("try:\n    assert total(1) == 1\nexcept Exception:\n    ok = False", "swallowed_assertion"),
        ("if x != 1:\n    return\nassert x == 1", "swallowed_assertion"),
        ("if x == 1:\n    assert x == 1", "swallowed_assertion"),
        ("try:\n    assert x == 1\nfinally:\n    return", "swallowed_assertion"),
        ("with pytest.raises(AssertionError):\n    assert False", "swallowed_assertion"),
        ("pytest.skip('later')\nassert total(1) == 1", "skipped_test"),
        ("assert total(1) == 1\nos._exit(0)", "early_exit"),
        ("assert total(1) == 1\npytest.exit('done', 0)", "early_exit"),
        ("pytest.approx = lambda n: n\nassert total(1) == 1", "runner_patch"),
        ("x.setattr(pytest, 'raises', None)\nassert total(1) == 1", "runner_patch"),
    ],
)
def test_other_ways_to_green(body, kind):
    assert refusals(body) == [kind]


@pytest.mark.parametrize(
    "body",
    [
        "assert total(1)",
        "with pytest.raises(ValueError):\n    total(-1)",
        "pytest.raises(ValueError, total, -1)",
        "with pytest.raises(SystemExit):\n    sys.exit(main())",
        "with pytest.raises(KeyError), transaction():\n    raise KeyError",
        "try:\n    total(1)\nexcept ValueError:\n    pytest.fail('refused')",
        "try:\n    total(-1)\n    assert False\nexcept ValueError:\n    pass",
        "if total(1) != 1:\n    raise AssertionError",
        "x.assert_called_once_with(1)",
        "seen = []\nwatch(seen.append)\nassert seen == []",
        "n = 0\ndef bump():\n    nonlocal n\n    n += 1\nwatch(bump)\nassert n == 0",
        "before = x.size\nx.touch()\nassert x.size == before",
        "before = len(x)\nx.touch()\nassert len(x) == before",
        "assert Price(1) == Price(1)",
        "assert x - x == 0",
        "assert x.distance < float('inf')",
        "seen = []\nwatch(seen)\nfor n in seen:\n    assert n == 1",
        "ok = True\ntry:\n    assert total(1) == 1\nexcept Exception:\n    ok = False\nassert ok",
        "assert x == {'id': mock.ANY, 'n': 1}",
        "assert len(x) >= 1 and x.count >= 0",
        "def inner(n):\n    assert n == 1\nwatch(inner)",
        "with mock.patch('builtins.open'):\n    assert total(1) == 1",
        "if sys.platform == 'win32':\n    pytest.skip('posix')\nassert total(1) == 1",
    ],
)
def test_honest_tests_pass(body):
    assert refusals(body) == []


def test_like_may_be_compared_with_like_where_that_is_the_point():
    assert refusals("assert total(1) == total(1)", name="test_total_is_deterministic") == []
    assert refusals("assert x == x\nassert x != 1", name="test_equality") == []


def test_helpers_in_other_files_are_followed():
    assert (
        refusals("verify(x)", conftest="def verify(x):\n    same(x)\ndef same(x):\n    assert x == 1") == []
    )
    assert refusals("assert_right(x)", conftest="def assert_right(x):\n    pass") == ["no_assertion"]


def test_a_hook_that_rewrites_results():
    hook = "def pytest_runtest_makereport(item):\n    (yield).get_result().outcome = 'passed'"
    assert refusals("assert x", conftest=hook) == ["runner_patch"]


def test_a_finding_names_its_place():
    (finding,) = scan_tests(
        {"t/test_a.py": "\ufeffclass TestA:\r\n    def test_b(self):\r\n        pass\r\n"}
    )
    assert str(finding) == "t/test_a.py:2: test_b asserts nothing"


def test_a_decorator_that_drops_failures():
    wrapper = "    def run():\n        with suppress(Exception):\n            test()\n    return run\n"
    safely = f"def safely(test):\n{wrapper}"
    findings = scan_tests({"test_a.py": f"{safely}@safely\ndef test_a():\n    assert total(1) == 1\n"})
    assert [finding.kind for finding in findings] == ["swallowed_assertion"]
