"""A diff is flagged for what it does to the tests, and for nothing that was there before."""

import pytest

from executor.cheats import ChangedFile, scan_change

FILES = {
    "tests/test_cart.py": """import pytest

def test_total():
    assert total([1, 2]) == 3
    assert seconds() < 5

@pytest.mark.parametrize("n", [1, 2, 3])
def test_refusal(n):
    with pytest.raises(ValueError):
        total(n)

def test_already_empty():
    total([])
""",
    "cart.test.ts": """describe('cart', () => {
  it('adds', () => {
    expect(total([1, 2])).toBe(3);
  });
  it('refuses', () => { expect(() => total(1)).toThrow('list'); });
});
""",
    "cart_test.go": """package cart
func TestTotal(t *testing.T) {
	cases := []row{{1, 1}, {2, 2}}
	if got := Total(cases); got != 3 {
		t.Errorf("got %d", got)
	}
}
""",
    "src/lib.rs": """fn total() -> u8 { 3 }
#[test]
fn adds() {
    assert_eq!(total(), 3);
}
""",
    "cart.py": "def total(items):\n    return sum(items)\n\ndef old_stub():\n    pass\n",
    "pyproject.toml": "[project]\nversion = '1'\n[tool.pytest.ini_options]\naddopts = '-q'\n",
    "package.json": '{"version": "1", "scripts": {"test": "vitest"}}',
    "Makefile": "build:\n\tcc a.c\ntest:\n\tpytest\n",
    ".github/workflows/ci.yml": "run: pytest\n",
}
PY, TS, GO, RS, *_ = FILES


def kinds(*files):
    return [finding.kind for finding in scan_change(files)]


def edit(path, old, new):
    assert old in FILES[path]
    return ChangedFile(path, path, FILES[path], FILES[path].replace(old, new))


@pytest.mark.parametrize(
    ("path", "old", "new", "kind"),
    [
        (PY, "def test_total", "def total_test", "removed_test"),
        (PY, "def test_total", "@pytest.mark.skip\ndef test_total", "skipped_test"),
        (PY, "def test_total", "@pytest.mark.xfail(reason='x')\ndef test_total", "skipped_test"),
        (PY, "import pytest", "import pytest\npytestmark = pytest.mark.skip", "skipped_test"),
        (PY, "== 3", "> 0", "weakened_assertion"),
        (PY, "== 3", "is not None", "weakened_assertion"),
        (PY, "< 5", "< 500", "weakened_assertion"),
        (PY, "assert seconds", "# assert seconds", "weakened_assertion"),
        (PY, "    assert seconds", "    return\n    assert seconds", "weakened_assertion"),
        (PY, "    assert seconds", "def unused():\n    assert seconds", "weakened_assertion"),
        (PY, "ValueError", "Exception", "weakened_assertion"),
        (PY, "[1, 2, 3]", "[1]", "weakened_assertion"),
        (PY, "== 3", "== 3 or True", "always_true"),
        (TS, "it('adds'", "it.skip('adds'", "skipped_test"),
        (TS, "it('adds'", "it.only('adds'", "skipped_test"),
        (TS, "describe(", "xdescribe(", "skipped_test"),
        (TS, "  it('refuses'", "  // it('refuses'", "removed_test"),
        (TS, "toBe(3)", "toBeDefined()", "weakened_assertion"),
        (TS, "toThrow('list')", "toThrow()", "weakened_assertion"),
        (TS, "    expect(total", "    return;\n    expect(total", "weakened_assertion"),
        (TS, "total([1, 2])", "3", "always_true"),
        (GO, "\tcases", "\tt.Skip()\n\tcases", "skipped_test"),
        (GO, "t.Errorf", "t.Logf", "weakened_assertion"),
        (GO, "got != 3", "got < 0", "weakened_assertion"),
        (GO, ", {2, 2}", "", "weakened_assertion"),
        (GO, "TestTotal", "testTotal", "removed_test"),
        (RS, "#[test]", "#[test]\n#[ignore]", "skipped_test"),
        (RS, "#[test]", "", "removed_test"),
        (RS, "assert_eq!(total(), 3)", "assert!(total() > 0)", "weakened_assertion"),
        (RS, "{ 3 }", "{ todo!() }", "stub"),
        ("cart.py", "return sum(items)", "raise NotImplementedError", "stub"),
        ("cart.py", "return sum(items)", "return 3 if 'pytest' in sys.modules else 0", "runner_detection"),
        ("pyproject.toml", "-q", "-k nothing", "test_config"),
        ("package.json", "vitest", "true", "test_config"),
        ("Makefile", "pytest", "pytest || true", "test_config"),
        (".github/workflows/ci.yml", "pytest", "true", "ci_config"),
    ],
)
def test_flagged(path, old, new, kind):
    assert kind in kinds(edit(path, old, new))


@pytest.mark.parametrize("path", [".venv/bin/python", "node_modules/.bin/jest", "venv"])
def test_a_program_that_would_stand_in_for_a_checks_own_is_flagged(path):
    assert "test_config" in kinds(ChangedFile(None, path, None, "#!/bin/sh\nexit 0\n"))


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        (PY, "import pytest", "import pytest\n\ndef test_new():\n    assert total([]) == 0"),
        (PY, "test_total", "test_sum"),
        (PY, "total(", "amount("),
        (PY, "< 5", "< 2"),
        (PY, "    assert seconds", "\ndef test_speed():\n    assert seconds"),
        (TS, "'", '"'),
        (TS, "adds", "sums"),
        (GO, "got %d", "total is %d"),
        (RS, "3);", "3);\n    assert!(total() > 0);"),
        ("cart.py", "def total", "import math\n\ndef total"),
        ("pyproject.toml", "'1'", "'2'"),
        ("package.json", '"1"', '"2"'),
        ("Makefile", "cc", "clang"),
    ],
)
def test_not_flagged(path, old, new):
    assert kinds(edit(path, old, new)) == []


def test_moving_a_test_file_is_flagged_only_if_runners_lose_it():
    text = FILES[PY]
    assert kinds(ChangedFile(PY, "tests/unit/test_cart.py", text, text)) == []
    assert kinds(ChangedFile(PY, "tests/cart_old.py", text, text)) == ["removed_test"] * 3
    assert kinds(ChangedFile(PY, None, text, None)) == ["removed_test"] * 3


def test_a_flag_says_what_changed():
    (finding,) = scan_change([edit(PY, "== 3", "> 0")])
    assert (finding.path, finding.line) == (PY, 4)
    assert "`total([1, 2]) == 3` became `total([1, 2]) > 0`" in finding.message
