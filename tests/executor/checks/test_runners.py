"""Real test runners, in the sandbox, through each way that a test can end."""

import sys
from dataclasses import replace
from pathlib import Path

from executor.checks import Project, Suite, lost_tests, open_workspace, proving_tests, run_suite
from executor.code.tree import Tree
from tests.executor.checks.test_junit import states
from tests.support.go import go_cache
from tests.support.repos import make_repository
from tests.support.sandbox import needs_sandbox
from tests.support.services import unavailable

pytestmark = needs_sandbox
TOOLS = (Path(__file__).parents[3] / ".tools").resolve()


def installed(path):
    if not (TOOLS / path).exists():
        unavailable(f".tools/{path} is missing: run scripts/install-test-runners")
    return TOOLS / path


class Runner:
    """A repository and its test command. The command may read the folder `tools`, and write `cache`."""

    def __init__(self, folder, files, command, tools=None, cache=None, junit="junit.xml", coverage=""):
        self.project = Project(make_repository(folder / "repo", files), folder / "store")
        self.suite, self.tools, self.cache = Suite(command, 300, junit, coverage), tools, cache

    def change(self, files):
        tree = Tree(self.project.root)
        for path, text in files.items():
            tree.write(path, text.encode())
        return tree.change()

    def run(self, change=None):
        with open_workspace(self.project, change) as space:
            readable = [*space.sandbox.readable, *filter(None, [self.tools])]
            writable = [*space.sandbox.writable, *filter(None, [self.cache])]
            space = replace(space, sandbox=replace(space.sandbox, readable=readable, writable=writable))
            run = run_suite(space, self.suite, log=lambda line: None, cancelled=lambda: False, retry=False)
        assert run.results and not run.problems, (run.problems, run.output)
        return run


PYTHON_TESTS = """
import pytest
from till import half
tries = []
def test_passes(): pass
def test_half(): assert half(3) == 1.5
@pytest.mark.skip
def test_skipped(): pass
@pytest.mark.xfail
def test_expected(): assert False
def test_lucky():
    tries.append(1)
    assert len(tries) > 1
"""


def test_pytest_rerunfailures(tmp_path):
    plugins = installed("pytest-plugins")
    command = (
        f"{sys.executable} -m pytest --disable-plugin-autoload -o pythonpath={plugins}"
        " -p pytest_rerunfailures --reruns 2 --continue-on-collection-errors --junitxml=junit.xml"
    )
    files = {
        "till.py": "def half(n): return n // 2\n",
        "test_a.py": PYTHON_TESTS,
        "test_b.py": "import gone\n",
    }
    runner = Runner(tmp_path, files, command, plugins)
    base, fixed = runner.run(), runner.run(runner.change({"till.py": "def half(n): return n / 2\n"}))

    assert states(base.results) == {
        "test_a::test_passes": "passed",
        "test_a::test_half": "failed",
        "test_a::test_skipped": "skipped",
        "test_a::test_expected": "skipped",
        "test_a::test_lucky": "flaky",
        "test_b": "unloaded",
    }
    assert "No module named 'gone'" in base.results.unloaded["test_b"]
    assert lost_tests(base.results.outcomes, fixed.results.outcomes) == []
    assert proving_tests(base.results.outcomes, fixed.results.outcomes) == ["test_a::test_half"]


SCRIPT_TESTS = """
describe('till', () => {
  it('passes', () => {});
  it('fails', () => { throw new Error('no'); });
  it.skip('skipped', () => {});
  %s
});
"""


def test_jest_with_its_reporter_unconfigured(tmp_path):
    modules = installed("jest/node_modules")
    more = "it.todo('later'); let tries = 0; it('lucky', () => expect(++tries).toBe(2));"
    files = {
        "package.json": "{}",
        "a.test.js": "jest.retryTimes(1);" + SCRIPT_TESTS % more,
        "b.test.js": "require('./cart'); it('loads', () => {});",
    }
    command = f"{modules}/.bin/jest --runInBand --transform={{}} --reporters={modules}/jest-junit"
    runner = Runner(tmp_path, files, command, modules)
    base, fixed = runner.run(), runner.run(runner.change({"cart.js": "exports.size = 0;\n"}))

    assert states(base.results) == {
        "a.test.js::till passes": "passed",
        "a.test.js::till fails": "failed",
        "a.test.js::till skipped": "skipped",
        "a.test.js::till later": "skipped",
        "a.test.js::till lucky": "flaky",
        "b.test.js": "unloaded",
    }
    assert "Cannot find module './cart'" in base.results.unloaded["b.test.js"]
    assert lost_tests(base.results.outcomes, fixed.results.outcomes) == []
    assert proving_tests(base.results.outcomes, fixed.results.outcomes) == ["b.test.js::loads"]


def test_mocha(tmp_path):
    modules = installed("jest/node_modules")
    files = {
        "test/a.js": SCRIPT_TESTS % "it('later');",
        "test/b.js": "describe('cart', () => { before(() => require('../cart')); it('loads', () => {}); });",
    }
    runner = Runner(tmp_path, files, f"{modules}/.bin/mocha -R xunit -O output=junit.xml", modules)
    base, fixed = runner.run(), runner.run(runner.change({"cart.js": "exports.size = 0;\n"}))

    assert states(base.results) == {
        "test/a.js::till::passes": "passed",
        "test/a.js::till::fails": "failed",
        "test/a.js::till::skipped": "skipped",
        "test/a.js::till::later": "skipped",
        'test/b.js::cart::"before all" hook for "loads"': "failed",
    }
    assert lost_tests(base.results.outcomes, fixed.results.outcomes) == []
    assert proving_tests(base.results.outcomes, fixed.results.outcomes) == ["test/b.js::cart::loads"]


def test_vitest(tmp_path):
    modules = installed("vitest/node_modules")
    broken = (
        "describe('cart', () => { beforeAll(() => { throw new Error('no'); }); it('opens', () => {}); });"
    )
    files = {"a.test.mjs": SCRIPT_TESTS % "it.todo('later');" + broken, "b.test.mjs": "import './gone.mjs';"}
    command = f"{modules}/.bin/vitest run --globals --no-isolate --reporter=junit --outputFile=junit.xml"
    results = Runner(tmp_path, files, command, modules).run().results

    assert states(results) == {
        "a.test.mjs::till > passes": "passed",
        "a.test.mjs::till > fails": "failed",
        "a.test.mjs::till > skipped": "skipped",
        "a.test.mjs::till > later": "skipped",
        "a.test.mjs::cart": "failed",
        "a.test.mjs::cart > opens": "skipped",
        "b.test.mjs::b.test.mjs": "unloaded",
    }
    assert lost_tests({"a.test.mjs::cart > opens": "passed"}, results.outcomes) == []


def test_node_with_a_new_test_in_place_of_a_deleted_one(tmp_path):
    head = "import { describe, it } from 'node:test';\n"
    kept = head + SCRIPT_TESTS % "it.todo('later', () => { throw new Error('no'); });"
    files = {"a.test.mjs": kept + "it('works', () => 1);", "b.test.mjs": "import './gone.mjs';"}
    runner = Runner(
        tmp_path, files, "node --test --test-reporter=junit --test-reporter-destination=junit.xml"
    )
    change = runner.change({"a.test.mjs": kept, "c.test.mjs": head + "it('works', () => 2);"})
    base, changed = runner.run().results, runner.run(change).results

    # Only later versions of Node name each test's file.
    assert {name.removeprefix("a.test.mjs::"): state for name, state in states(base).items()} == {
        "till::passes": "passed",
        "till::fails": "failed",
        "till::skipped": "skipped",
        "till::later": "skipped",
        "works": "passed",
        "b.test.mjs": "unloaded",
    }
    assert lost_tests(base.outcomes, changed.outcomes, change) in (["works"], ["a.test.mjs::works"])


GO_TESTS = """package shop
import ("os"; "testing")
func TestPasses(t *testing.T) { Price() }
func TestFails(t *testing.T) { t.Fail() }
func TestSkipped(t *testing.T) { t.Skip() }
func TestLucky(t *testing.T) { if os.Mkdir("tried", 0o700) == nil { t.Fail() } }
"""


def test_gotestsum(tmp_path):
    cache = go_cache()
    files = {
        "go.mod": "module example.com/shop\n\ngo 1.21\n",
        "shop.go": "package shop\n\nfunc Price() int { return 1 }\n",
        "shop_test.go": GO_TESTS,
        "shop/shop.go": "package shop\n",
        "shop/shop_test.go": 'package shop\nimport "testing"\nfunc TestGone(t *testing.T) { gone() }\n',
    }
    command = (
        f"export GOCACHE={cache}; "
        "go test -vet=off -run Passes -coverprofile=cover.out .; "
        "gotestsum --junitfile junit.xml --rerun-fails=1 --packages . -- -vet=off -cover; "
        "gotestsum --junitfile junit-2.xml -- -vet=off -cover ./shop"
    )
    run = Runner(tmp_path, files, command, cache=cache, junit="junit*.xml", coverage="cover.out").run()

    assert states(run.results) == {
        "example.com/shop::TestPasses": "passed",
        "example.com/shop::TestFails": "failed",
        "example.com/shop::TestSkipped": "skipped",
        "example.com/shop::TestLucky": "flaky",
        "example.com/shop/shop::TestMain": "unloaded",
    }
    assert run.lines == {"shop.go": {3: True}}
