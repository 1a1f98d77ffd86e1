"""Challenges in JavaScript and Go, with their real runners."""

from contextlib import contextmanager
from dataclasses import replace

import pytest

from recipes.challenges import reproduce
from tests.recipes.challenges.shop import Shop, hands_in, verdicts
from tests.support.go import go_cache
from tests.support.sandbox import needs_sandbox

pytestmark = needs_sandbox

SCRIPT = "export const total = (prices) => prices.reduce((sum, price) => sum + price);\n"
SPOILED = SCRIPT.replace("+ price", "+ Math.max(price, 0)")
NODE = "node --test --test-reporter=spec --test-reporter-destination=stdout"
JUNIT = "--test-reporter=junit --test-reporter-destination=junit.xml"


def show(shop, **mounts):
    """Give the check's sandbox more folders."""
    real = shop.check.open

    @contextmanager
    def opened(change):
        with real(change) as space:
            more = {name: [*getattr(space.sandbox, name), path] for name, path in mounts.items()}
            yield replace(space, sandbox=replace(space.sandbox, **more))

    shop.check = replace(shop.check, open=opened)


def script_test(line):
    imports = "import { test } from 'node:test';\nimport assert from 'node:assert';\n"
    return f"{imports}import {{ total }} from './shop.mjs';\ntest('it adds', () => {{\n  {line};\n}});\n"


@pytest.mark.parametrize("junit", ["junit.xml", ""])
def test_node(tmp_path, junit):
    command = f"{NODE} {JUNIT}" if junit else "node --test"
    shop = Shop(tmp_path, {"shop.mjs": SCRIPT}, command, f"{command} {{files}}", junit)
    tests = {
        "empty.test.mjs": script_test("total([])"),
        "typo.test.mjs": script_test("assert.equal(totl([]), 0)"),
        "import.test.mjs": "import './gone.mjs';\n",
    }

    # With a quote, the first would be a finding, which takes twice the runs.
    result = shop.challenge(hands_in(tests, quote=""), shop.target({"shop.mjs": SPOILED}))

    assert list(verdicts(result).values()) == ["no_quote", "own_error", "cannot_load"]


GO = "package shop\n\nfunc Total(prices ...int) int {\n\treturn prices[0] + prices[1]\n}\n"


def go_test(name, body):
    return f'package shop\n\nimport "testing"\n\nfunc Test{name}(t *testing.T) {{\n\t{body}\n}}\n'


def test_go_runs_only_the_files_own_tests(tmp_path, one_run_a_side):
    cache = go_cache()
    wrong = 'if got := Total(%s); got != %d {\n\t\tt.Errorf("got %%d", got)\n\t}'
    files = {
        "go.mod": "module example.com/shop\n\ngo 1.21\n",
        "shop.go": GO,
        "a_test.go": go_test("Broken", "Total()"),
    }
    run = f"GOCACHE={cache} xargs -0 gotestsum --junitfile junit.xml -- -vet=off"
    shop = Shop(tmp_path, files, "false", f"realpath -z {{files}} | xargs -0 dirname -z | {run}", "junit.xml")
    show(shop, writable=cache)
    tests = {
        "off_test.go": go_test("Off", wrong % ("50, 50", 90)),
        "build_test.go": go_test("Build", "Gone()"),
    }

    result = shop.challenge(
        hands_in(tests, quote="Orders of 100"), shop.target({"shop.go": f"{GO}// Soon.\n"})
    )

    assert list(verdicts(result).values()) == ["not_done", "cannot_load"]
    assert result.findings[0].names == ["example.com/shop::TestOff"]
    mended = {"shop.go": GO.replace("[1]", "[1] - 10"), "copied_test.go": tests["off_test.go"]}
    assert reproduce(result.findings[0], shop.target(mended)).state == "passes"
