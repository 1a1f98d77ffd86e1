"""Real compilers and test runners: a refusal to compile is told from a test that fails."""

import os
import shutil
import subprocess
import sys

import pytest

from executor.mutation import did_not_compile
from tests.executor.checks.test_runners import TOOLS
from tests.support.go import go_cache
from tests.support.services import unavailable

PYTHON_TEST = {
    "test_a.py": "import unittest\nfrom a import one\nclass T(unittest.TestCase):\n"
    "    def test_one(self):\n        assert one() == 1\n"
}
# The second of each pair compiles, and raises a SyntaxError as it runs where the language has one.
PYTHON = "a.py", "def one():\n    return 1 +\n", "def one():\n    return eval('1 +')\n"
SCRIPT = "a.js", "exports.one = () => a ?? b && c;\n", "exports.one = () => JSON.parse('{');\n"
SCRIPT_TEST = "it('is one', () => require('./a.js').one());\n"
RUNNERS = {
    "pytest": ([sys.executable, "-m", "pytest", "-q", "--color=yes"], PYTHON_TEST, PYTHON),
    "unittest": ([sys.executable, "-m", "unittest"], PYTHON_TEST, PYTHON),
    "node": (["node", "--test"], {"a.test.js": f"const it = require('node:test');\n{SCRIPT_TEST}"}, SCRIPT),
    "mocha": ([TOOLS / "jest/node_modules/.bin/mocha", "a.test.js"], {"a.test.js": SCRIPT_TEST}, SCRIPT),
    "jest": (
        [TOOLS / "jest/node_modules/.bin/jest", "--cacheDirectory=cache"],
        {"a.test.js": SCRIPT_TEST, "package.json": "{}"},
        SCRIPT,
    ),
    "vitest": (
        [TOOLS / "vitest/node_modules/.bin/vitest", "run", "--globals"],
        {"a.test.ts": "import { one } from './a';\nit('is one', one);\n"},
        ("a.ts", "export const one = () => a ?? b && c;\n", "export const one = () => JSON.parse('{');\n"),
    ),
    "go": (
        ["go", "test", "-vet=off"],
        {"go.mod": "module a\n", "a_test.go": 'package a\nimport "testing"\nfunc TestA(*testing.T) { A() }'},
        ("a.go", "package a\nfunc A() { unused := 1 }\n", "package a\nfunc A() { panic(1) }\n"),
    ),
    "cargo": (
        ["cargo", "test", "--offline", "--lib"],
        {"Cargo.toml": '[package]\nname = "a"\nversion = "0.1.0"\n[lib]\npath = "a.rs"\n'},
        ("a.rs", "#[test] fn a() { let _: u8 = -1; }\n", "#[test] fn a() { panic!() }\n"),
    ),
}


@pytest.mark.parametrize("runner", RUNNERS)
def test_a_refusal_is_told_from_a_failing_test(tmp_path, runner):
    command, files, (path, refused, failing) = RUNNERS[runner]
    if not shutil.which(command[0]):
        unavailable(f"{runner} is not installed: run scripts/install-test-runners")
    env = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONDONTWRITEBYTECODE": "1"}
    env |= {"GOCACHE": str(go_cache())} if runner == "go" else {}

    for source in (refused, failing):
        for name, text in (files | {path: source}).items():
            (tmp_path / name).write_text(text)
        run = subprocess.run(
            command, cwd=tmp_path, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        assert run.returncode != 0
        assert did_not_compile(run.stdout) == (source == refused), run.stdout


@pytest.mark.parametrize(
    "output",
    [
        "a.ts(1,7): error TS2322: Type 'undefined' is not assignable to type 'number'.",
        "\x1b[96ma.ts\x1b[0m:1:7 - \x1b[91merror\x1b[0m\x1b[90m TS2322: \x1b[0mType 'undefined' is not",
        'a.py:2: error: Incompatible return value type (got "None", expected "int")  [return-value]\r\n',
        '{"ImportPath":"a [a.test]","Action":"build-fail"}',
        "=== Errors\n./a.go:2:12: declared and not used: unused\n",
    ],
)
def test_type_checkers_and_wrappers(output):
    assert did_not_compile(output)


def test_output_that_invites_backtracking_is_read():
    assert not did_not_compile("\n" * 100_000 + "Caused by:\n" + "0: a  \n" * 60)
