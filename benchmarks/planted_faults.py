"""Planted faults on real commits: python -m benchmarks.planted_faults CLONE_OF_HUMANIZE CLONE_OF_UFO

Of each project, it takes the 15 newest commits that add to the source, make the tests longer, are not about
style, and pass their suite. Each is put on its parent, and gets faults from the function that the server
calls, twice: as it is, and with its tests weakened. Everything runs in the product's sandbox.

To weaken a commit, every assertion is taken out of the tests that it adds or edits, and the code in the
assertion still runs. A table of cases counts as part of the test that loops over it. The weakened tests must
pass, and run every added line that the real ones run.

Each fault that is reported as unnoticed is then put in again by the plain replacement below, from only the
four fields that the API gives, and the whole suite must pass with it.

With `--keep FOLDER`, a run that was stopped goes on from there. Delete a commit's files to measure it again.
"""

import argparse
import ast
import json
import re
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from executor.checks import Project, fault_runs, open_workspace, planting, run_suite
from executor.checks.fault_runs import PassedCheck
from executor.checks.planting import default_budget, plant_faults
from executor.checks.setup import Setup
from executor.checks.testing import Suite, added_lines, coverage_of
from executor.code.change import Change, FileState
from executor.code.git import git
from executor.code.refactor.syntax import descendants, field, parse, text_of
from executor.mutation import Fault, describe_fault
from executor.repositories import remove_tree

TARGET_SHARE = 24 / 30
PYTEST = (
    "PYTHONPATH=src PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 .venv/bin/python -m pytest -q --junitxml=junit.xml "
    "--assert=plain --tb=no -k 'not test_benchmarks'"
)
VITEST = "node_modules/.bin/vitest run --pool=threads --no-isolate --reporter=junit --outputFile=junit.xml"
#: Stands in for `expect`. It accepts any matcher, and calls a function as `toThrow` would.
UNCHECKED = """
function unchecked(value?: any): any {
  try { if (typeof value === "function") value(); } catch {}
  const anything: any = new Proxy(() => anything, { get: (_, key) => key === "then" ? undefined : anything });
  return anything;
}
"""


def weaken_python(source: bytes, added: set[int]) -> bytes:
    tree = ast.parse(source)

    class Weaken(ast.NodeTransformer):
        def visit_Assert(self, node: ast.Assert) -> ast.AST:
            return ast.Expr(node.test)

        def visit_Call(self, node: ast.Call) -> ast.AST:
            if ast.unparse(node.func) == "pytest.raises":
                return ast.parse("__import__('contextlib').suppress(Exception)", mode="eval").body
            return self.generic_visit(node)

    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef):
            first = min(each.lineno for each in (node, *node.decorator_list))
            if added & set(range(first, (node.end_lineno or first) + 1)):
                Weaken().visit(node)
    return ast.unparse(tree).encode()


def weaken_typescript(source: bytes, added: set[int]) -> bytes:
    calls = list(descendants(parse("a.ts", source), "call_expression"))
    blocks = [call for call in calls if re.match(r"(describe|test|it)\b", text_of(field(call, "function")))]
    lines, edited = source.split(b"\n"), set()
    for number in added:
        around = [each for each in blocks if each.start_point.row < number <= each.end_point.row + 1]
        if around and lines[number - 1].strip():
            edited.add(around[-1])
    for call in reversed(calls):
        inside = any(block.start_byte <= call.start_byte < block.end_byte for block in edited)
        if inside and text_of(field(call, "function")) == "expect":
            source = source[: call.start_byte] + b"unchecked" + source[call.start_byte + len("expect") :]
    return source + UNCHECKED.encode()


@dataclass(frozen=True)
class Kind:
    """How a project is installed, tested and weakened. The tools are installed once, for all its commits."""

    suffix: str
    setup: str
    suite: Suite
    #: What the first run adds to the suite's command, to measure coverage.
    coverage: str
    select: str
    weaken: Callable[[bytes, set[int]], bytes]


PYTHON = Kind(
    ".py",
    "python3 -m venv .venv && SETUPTOOLS_SCM_PRETEND_VERSION=0 .venv/bin/pip install -q -e . "
    "pytest pytest-cov freezegun",
    Suite(PYTEST, 600, "junit.xml", "coverage.xml"),
    "-p pytest_cov --cov=src --cov-report=xml",
    f"{PYTEST} -x {{files}}",
    weaken_python,
)
TYPESCRIPT = Kind(
    ".ts",
    "npm install --prefix ~/tools vitest@3 vite@6 @vitest/coverage-v8@3 && mv ~/tools/node_modules .",
    Suite(VITEST, 600, "junit.xml", "coverage/lcov.info"),
    "--coverage --coverage.all=false --coverage.reporter=lcovonly",
    f"{VITEST} {{files}}",
    weaken_typescript,
)


def is_test(path: str, kind: Kind) -> bool:
    return path.startswith(("test/", "tests/")) and path.endswith(kind.suffix)


def candidates(clone: Path, kind: Kind) -> Iterator[tuple[str, str]]:
    """Each commit that adds source and tests, with its subject."""
    for entry in git(clone, "log", "--no-merges", "--numstat", "--format=%x00%h %s").decode().split("\0")[1:]:
        commit, _, subject = entry.partition("\n")[0].partition(" ")
        rows = [(int(a), int(b), path) for a, b, path in re.findall(r"^(\d+)\t(\d+)\t(.+)$", entry, re.M)]
        source = sum(a for a, _, path in rows if path.startswith("src/") and path.endswith(kind.suffix))
        tests = sum(a - b for a, b, path in rows if is_test(path, kind))
        if source and tests > 0 and not re.search(r"(?i)\b(style|lint|pre-commit)\b", subject):
            yield commit, subject


def change_of(root: Path, commit: str) -> Change:
    paths = git(root, "diff", "--name-only", "--no-renames", f"{commit}^", commit).decode().splitlines()

    def states(revision: str) -> dict[str, FileState | None]:
        present = git(root, "ls-tree", "--name-only", revision, "--", *paths).decode().splitlines()
        return dict.fromkeys(paths) | {
            path: FileState(git(root, "show", f"{revision}:{path}")) for path in present
        }

    return Change.between(states(f"{commit}^"), states(commit))


def weakened(change: Change, kind: Kind) -> Change:
    after = dict(change.after)
    for file in change.files:
        if file.after and is_test(file.path, kind):
            after[file.path] = FileState(kind.weaken(file.after.data, set(added_lines(file))))
    return Change.between(change.before, after)


def passes_with(project: Project, kind: Kind, change: Change, fault: Fault) -> bool:
    """Put a fault in without the product's code for it, and run the whole suite."""
    with open_workspace(project, change) as space:
        lines = (file := space.folder / fault.path).read_text().split("\n")
        assert fault.before in lines[fault.line - 1] and fault.before != fault.after
        lines[fault.line - 1] = lines[fault.line - 1].replace(fault.before, fault.after)
        file.write_text("\n".join(lines))
        return space.run(kind.suite.command, timeout=600, log=lambda line: None, cancelled=lambda: False).ok


def try_change(project: Project, kind: Kind, change: Change, budget: float) -> dict[str, Any] | None:
    """Run the check, plant its faults, and put the unnoticed ones in again. Returns None if it fails."""
    with open_workspace(project, change, reports=[kind.suite.junit, kind.suite.coverage]) as space:
        with space.fresh_copy() as copy:
            suite = replace(kind.suite, command=f"{kind.suite.command} {kind.coverage}")
            run = run_suite(copy, suite, log=lambda line: None, cancelled=lambda: False, retry=False)
        if run.failure or run.lines is None:
            print(f"  The check {run.failure or run.problems}: {run.output[-600:]}")
            return None
        covered, seconds = coverage_of(change, change, run.lines, ()).covered, run.process.seconds
        check = PassedCheck(
            "tests", kind.suite, kind.select, seconds, covered, (), budget or default_budget(seconds)
        )
        started = time.monotonic()
        planted = plant_faults(space, change, [check])["tests"]
    return {
        "seconds": {"check": round(seconds, 1), "faults": round(time.monotonic() - started, 1)},
        "lines": [f"{path}:{line}" for path in covered if path.startswith("src/") for line in covered[path]],
        "caught": planted.caught,
        "not tried": planted.not_tried,
        "unnoticed": {
            f"{fault.path}:{fault.line}: {describe_fault(fault.before, fault.after)}": (
                passes_with(project, kind, change, fault)
            )
            for fault in planted.survived
        },
    }


def kept_in(file: Path, work: Callable[[], Any]) -> Any:
    """Return the result that an earlier run left in this file, or else do the work and leave it there."""
    if not file.exists():
        file.write_text(json.dumps(work()))
    return json.loads(file.read_text())


def try_commit(clone: Path, folder: Path, kind: Kind, budget: float, commit: str) -> dict[str, Any]:
    """Return the results with the real tests and the weakened ones, or none if the commit fails its suite."""
    change = change_of(clone, commit)
    with tempfile.TemporaryDirectory(dir=folder) as root:
        git(folder, "clone", "--quiet", "--no-checkout", str(clone), root)
        git(Path(root), "checkout", "--quiet", f"{commit}^")
        setup = Setup(kind.setup, inputs=["no-such-file"])
        project = Project(Path(root), folder / "store", setup, cached_as=clone)
        attempt = partial(try_change, project, kind, budget=budget)
        if not (real := kept_in(folder / f"{commit}-real.json", lambda: attempt(change))):
            return {}
        weak = kept_in(folder / f"{commit}-weakened.json", lambda: attempt(weakened(change, kind)))
    runs_same_lines = weak and set(real["lines"]) <= set(weak["lines"])
    return {"real": real, "weakened": weak} if runs_same_lines else {"real": real}


def report(results: dict[str, Any]) -> Counter[str]:
    """Print what came of one commit, and return its counts."""
    counts = Counter(commits=int(bool(results)))
    if not results:
        print("  It fails its suite, and is left out.")
    elif "weakened" not in results:
        print("  The weakened tests fail or do not run the same lines, so this counts as a miss.")
    for name, result in results.items():
        unnoticed = result["unnoticed"]
        print(f"  {name}: {result['caught']} caught, not tried: {dict(result['not tried']) or 'none'}")
        for words, passes in unnoticed.items():
            print(f"    {words}", "" if passes else "THE SUITE FAILS")
        counts["wrongly unnoticed"] += sum(not passes for passes in unnoticed.values())
        counts[f"{name}, caught"] = result["caught"]
        counts[f"{name}, not tried"] = sum(result["not tried"].values())
        counts[f"{name}, unnoticed"] = len(unnoticed)
        counts[f"{name}, commits with one unnoticed"] = int(bool(unnoticed))
    return counts


def measure(clone: Path, folder: Path, options: argparse.Namespace) -> Counter[str]:
    folder.mkdir(parents=True, exist_ok=True)
    kind = TYPESCRIPT if git(clone, "ls-tree", "HEAD", "package.json") else PYTHON
    waiting, totals = candidates(clone, kind), Counter[str]()
    with ThreadPoolExecutor(options.jobs) as pool:
        while subjects := dict(islice(waiting, options.commits - totals["commits"])):
            outcomes = pool.map(partial(try_commit, clone, folder, kind, options.budget), subjects)
            for (commit, subject), results in zip(subjects.items(), outcomes, strict=True):
                print(commit, subject)
                totals.update(report(results))
    return totals


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("clones", nargs="+", type=Path)
    parser.add_argument("--commits", type=int, default=15, help="of each project")
    parser.add_argument("--budget", type=float, default=0, help="seconds; by default, the product's")
    parser.add_argument("--keep", type=Path, help="a folder for tools and results, so that a run can resume")
    parser.add_argument("--jobs", type=int, default=1, help="commits at a time")
    parser.add_argument("--nice", type=int, default=fault_runs.NICENESS, help="on a busy machine, use 0")
    parser.add_argument("--most", type=int, default=planting.MOST_TRIED, help="faults to try in a commit")
    options, totals = parser.parse_args(), Counter[str]()
    fault_runs.NICENESS, planting.MOST_TRIED = options.nice, options.most
    folder = (options.keep or Path(tempfile.mkdtemp(prefix="ricefactor-"))).resolve()
    try:
        for clone in options.clones:
            name = git(clone, "rev-parse", "--short", "HEAD").decode().strip()
            totals.update(measure(clone.resolve(), folder / name, options))
    finally:
        if not options.keep:
            remove_tree(folder)
    for name, count in sorted(totals.items()):
        print(f"{name}: {count}")
    shown = totals["weakened, commits with one unnoticed"]
    print(f"Targets: none wrongly unnoticed; one unnoticed in {TARGET_SHARE:.0%} of the weakened commits.")
    raise SystemExit(
        bool(totals["wrongly unnoticed"]) or not shown or shown < TARGET_SHARE * totals["commits"]
    )


if __name__ == "__main__":
    main()
