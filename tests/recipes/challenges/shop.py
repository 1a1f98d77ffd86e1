"""A small project, a change to it with faults, and challengers that follow a script."""

import json
import shlex
import sys
from functools import partial

from executor.agents import ConfinedAgent, Profile
from executor.checks import Project, Suite, open_workspace
from executor.code.tree import Tree
from recipes.challenges import Target, TargetCheck, challenge
from tests.support.repos import make_repository

REQUEST = "Orders of 100 or more get 10 off.\nAdd `tax`: the tax on 50 is 10."
QUOTE = "Orders of 100 or more get 10 off"
BEFORE = (
    "def total(prices):\n    return sum(prices)\n\ndef mean(prices):\n    return sum(prices) / len(prices)\n"
)
#: It forgets refunds, misses the boundary, and has the wrong rate.
AFTER = (
    "def total(prices):\n    whole = sum(p for p in prices if p > 0)\n"
    "    return whole - 10 * (whole > 100)\n\n"
    "def mean(prices):\n    return sum(prices) / len(prices)\n\ndef tax(price):\n    return price // 10\n"
)
FILES = {
    "shop.py": BEFORE,
    "tests/test_shop.py": "import shop\ndef test_one(): assert shop.total([1]) == 1\n",
}
PYTEST = (
    f"{sys.executable} -m pytest -q --disable-plugin-autoload -p no:cacheprovider -p no:unraisableexception"
)
REFUND = "import shop\ndef test_refund():\n    assert shop.total([5, -2]) == 3\n"
BOUNDARY = "import shop\ndef test_boundary():\n    assert shop.total([100]) == 90\n"


class Shop:
    """A repository with one check."""

    def __init__(
        self, folder, files=FILES, command=PYTEST, select=f"{PYTEST} {{files}}", junit="", timeout=120
    ):
        self.folder, self.log = folder, []
        self.project = Project(make_repository(folder / "repo", files), folder / "store")
        self.check = TargetCheck(
            "tests", Suite(command, timeout, junit), select, partial(open_workspace, self.project)
        )

    def target(self, files=None):
        tree = Tree(self.project.root)
        for path, text in (files or {"shop.py": AFTER}).items():
            tree.write(path, text.encode())
        return Target(tree.change(), [self.check], log=self.log.append)

    def challenge(self, script, target=None, **limits):
        """Run a shell script as the challenger."""
        (path := self.folder / "challenger.sh").write_text(script)
        agent = ConfinedAgent.of(Profile("scripted", command=f"sh {path}"))
        return challenge(agent, REQUEST, target or self.target(), **limits)


def writes(files):
    """A script that writes these files."""
    return "".join(f"printf %s {shlex.quote(text)} > {shlex.quote(path)}\n" for path, text in files.items())


def claims(*paths, quote=QUOTE, **others):
    """A script that makes one claim for each path."""
    findings = [{"claim": f"See {path}.", "test": path, "quote": quote} for path in paths]
    return f"printf '%s\\n' {shlex.quote(json.dumps({'findings': findings, **others}))}\n"


def hands_in(files, **more):
    return writes(files) + claims(*files, **more)


def verdicts(result):
    """Each test's kind of finding, or the reason for which it was dropped."""
    assert result.ending == "finished", result.problem
    return {
        each.test: getattr(each, "kind", None) or each.reason for each in (*result.findings, *result.dropped)
    }
