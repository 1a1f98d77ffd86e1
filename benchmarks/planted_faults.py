"""Planted faults on real commits: python -m benchmarks.planted_faults CLONE_OF_HUMANIZE CLONE_OF_UFO

Of each project, it takes the 15 newest commits that add to the source, make the tests longer, are not about
style, and pass their suite. Each is put on its parent, and gets faults from the function that the server
calls, twice: as it is, and with its tests weakened. Everything runs in the product's sandbox.

To weaken a commit, every assertion is taken out of the tests that it adds or edits, and the code in the
assertion still runs. A table of cases counts as part of the test that loops over it. The weakened tests must
pass, and run every added line that the real ones run.

Each fault that is reported as unnoticed is then put in again by the plain replacement below, from only the
four fields that the API gives, and the whole suite must pass with it.
"""

import argparse
import ast
import re
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from executor.checks import Project, open_workspace, run_suite
from executor.checks.fault_runs import PassedCheck
from executor.checks.planting import Planted, default_budget, plant_faults
from executor.checks.setup import Setup
from executor.checks.testing import Suite, added_lines, coverage_of
from executor.code.change import Change, FileState
from executor.code.git import git
from executor.code.refactor.syntax import descendants, field, parse, text_of
from executor.mutation import Fault, describe_fault
from executor.repositories import remove_tree

TARGET_SHARE = 24 / 30
PYTEST = "PYTHONPATH=src .venv/bin/python -m pytest -q --junitxml=junit.xml"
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
    select: str
    weaken: Callable[[bytes, set[int]], bytes]


PYTHON = Kind(
    ".py",
    "python3 -m venv .venv && SETUPTOOLS_SCM_PRETEND_VERSION=0 .venv/bin/pip install -q -e . "
    "pytest pytest-cov freezegun",
    Suite(
        f"{PYTEST} --ignore=tests/test_benchmarks.py --cov=src --cov-report=xml",
        600,
        "junit.xml",
        "coverage.xml",
    ),
    f"{PYTEST} {{files}}",
    weaken_python,
)
TYPESCRIPT = Kind(
    ".ts",
    "npm install --prefix ~/tools vitest@3 vite@6 @vitest/coverage-v8@3 && mv ~/tools/node_modules .",
    Suite(f"{VITEST} --coverage --coverage.reporter=lcovonly", 600, "junit.xml", "coverage/lcov.info"),
    f"{VITEST} {{files}}",
    weaken_typescript,
)


def is_test(path: str, kind: Kind) -> bool:
    return path.startswith(("test/", "tests/")) and path.endswith(kind.suffix)


def candidates(root: Path, kind: Kind) -> Iterator[tuple[str, str]]:
    """Each commit that adds source and tests, with its subject."""
    for entry in git(root, "log", "--no-merges", "--numstat", "--format=%x00%h %s").decode().split("\0")[1:]:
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


def plant(project: Project, kind: Kind, change: Change, budget: float) -> tuple[PassedCheck, Planted] | None:
    """Run the check, and then plant its faults. Returns None if it fails."""
    with open_workspace(project, change, reports=[kind.suite.junit, kind.suite.coverage]) as space:
        with space.fresh_copy() as copy:
            run = run_suite(copy, kind.suite, log=lambda line: None, cancelled=lambda: False, retry=False)
        if run.failure or run.lines is None:
            print(f"  The check {run.failure or run.problems}: {run.output[-300:]}")
            return None
        covered, seconds = coverage_of(change, change, run.lines, ()).covered, run.process.seconds
        check = PassedCheck(
            "tests", kind.suite, kind.select, seconds, covered, (), budget or default_budget(seconds)
        )
        return check, plant_faults(space, change, [check])["tests"]


def source_lines(check: PassedCheck) -> set[tuple[str, int]]:
    covered = (check.covered or {}).items()
    return {(path, line) for path, lines in covered if path.startswith("src/") for line in lines}


def passes_with(project: Project, kind: Kind, change: Change, fault: Fault) -> bool:
    """Put a fault in without the product's code for it, and run the whole suite."""
    with open_workspace(project, change) as space:
        lines = (file := space.folder / fault.path).read_text().split("\n")
        assert fault.before in lines[fault.line - 1] and fault.before != fault.after
        lines[fault.line - 1] = lines[fault.line - 1].replace(fault.before, fault.after)
        file.write_text("\n".join(lines))
        command = re.sub(r" --cov\S*", "", kind.suite.command)
        return space.run(command, timeout=600, log=lambda line: None, cancelled=lambda: False).ok


def measure(clone: Path, folder: Path, commits: int, budget: float) -> Counter[str]:
    git(folder, "clone", "--quiet", str(clone), str(root := folder / clone.name))
    kind = TYPESCRIPT if (root / "package.json").exists() else PYTHON
    project = Project(root, folder / "store", Setup(kind.setup, inputs=["no-such-file"]))
    totals: Counter[str] = Counter()
    for commit, subject in list(candidates(root, kind)):
        print(f"{clone.name} {commit} {subject}", flush=True)
        change = change_of(root, commit)
        git(root, "checkout", "--quiet", f"{commit}^")
        if not (real := plant(project, kind, change, budget)):
            continue
        weak = plant(project, kind, weak_change := weakened(change, kind), budget)
        runs = [("real", change, real[1])]
        if weak and source_lines(real[0]) <= source_lines(weak[0]):
            runs.append(("weakened", weak_change, weak[1]))
        else:
            print("  The weakened tests do not run the same lines, so this counts as a miss.")
        for name, tried, planted in runs:
            counts = {"caught": planted.caught, "unnoticed": len(planted.survived)}
            print(f"  {name}: {counts}, not tried: {dict(planted.not_tried)}", flush=True)
            counts |= {
                "not tried": planted.not_tried.total(),
                "commits with one unnoticed": bool(planted.survived),
            }
            totals.update({f"{name}, {key}": int(count) for key, count in counts.items()})
            for fault in planted.survived:
                totals["wrongly unnoticed"] += not (right := passes_with(project, kind, tried, fault))
                words = describe_fault(fault.before, fault.after)
                print(
                    f"    {fault.path}:{fault.line}: {words}", "" if right else "THE SUITE FAILS", flush=True
                )
        totals["commits"] += 1
        if totals["commits"] == commits:
            break
    return totals


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("clones", nargs="+", type=Path)
    parser.add_argument("--commits", type=int, default=15, help="of each project")
    parser.add_argument("--budget", type=float, default=0, help="seconds; by default, the product's")
    options, totals = parser.parse_args(), Counter[str]()
    for clone in options.clones:
        folder = Path(tempfile.mkdtemp(prefix="ricefactor-"))
        try:
            totals.update(measure(clone.resolve(), folder, options.commits, options.budget))
        finally:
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
