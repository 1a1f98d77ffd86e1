"""Python renames, beside rope, and in a repository ten times the size.

    python -m benchmarks.refactor_rename GIT_REPOSITORY [--package src/name] [--rounds 2]

The symbols are the function, the class and the method of the package that the most files mention.
Each side works out the whole change for a symbol and writes nothing. Ours also checks its result, lists
the remaining mentions and renders the diff. rope renames overriding methods too, as we do. Neither side
keeps a project between renames. The sides take turns, and each one's best CPU time, with its
subprocesses', is summed over the symbols.

The large repository has ten copies of every file. Nine copies of the package get another name, and every
copy of the other files still imports the first: so there are ten times the references, and ten times
the unrelated symbols with the same names.
"""

import argparse
import ast
import os
import re
import shutil
import subprocess
import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from rope.base.project import Project
from rope.refactor.rename import Rename

from executor.code.artifacts import RefactorPlan
from executor.code.refactor.plan import prepare_plan

NEW_NAME = "renamed_by_benchmark"


@dataclass(frozen=True)
class Symbol:
    path: str
    name: str
    line: int


def choose_symbols(root: Path, package: Path) -> list[Symbol]:
    texts = {path: path.read_text(errors="replace") for path in sorted(root.rglob("*.py"))}
    files_with = Counter(word for text in texts.values() for word in set(re.findall(r"\w+", text)))
    found: dict[str, list[Symbol]] = {"function": [], "class": [], "method": []}
    for path in sorted(package.rglob("*.py")):
        symbol = partial(Symbol, path.relative_to(root).as_posix())
        for node in ast.parse(texts[path]).body:
            if isinstance(node, ast.FunctionDef):
                found["function"].append(symbol(node.name, node.lineno))
            elif isinstance(node, ast.ClassDef):
                found["class"].append(symbol(node.name, node.lineno))
                methods = [m for m in node.body if isinstance(m, ast.FunctionDef) and "__" not in m.name]
                found["method"] += [symbol(f"{node.name}.{m.name}", m.lineno) for m in methods]
    return [max(kind, key=lambda s: files_with[s.name.split(".")[-1]]) for kind in found.values() if kind]


def enlarge(root: Path, package: Path, large: Path) -> None:
    shutil.copytree(root, large)
    inside = package.relative_to(root)
    for number in range(1, 10):
        copy = large / f"copy{number}"
        shutil.copytree(root, copy, ignore=shutil.ignore_patterns(".git"))
        (copy / inside).rename(copy / inside.with_name(f"{inside.name}{number}"))


def ours(root: Path, symbol: Symbol) -> int:
    operation = {"type": "rename_symbol", "from": symbol.path, "symbol": symbol.name, "to": NEW_NAME}
    change = prepare_plan(root, RefactorPlan.model_validate({"operations": [operation]})).change
    assert change.diff
    return len(change.files)


def with_rope(root: Path, package: Path, symbol: Symbol) -> int:
    project = Project(str(root), ropefolder=None, source_folders=[str(package.parent.relative_to(root))])
    resource = project.get_file(symbol.path)
    lines = resource.read().splitlines(keepends=True)
    column = re.search(r"(def|class)\s+", lines[symbol.line - 1])
    assert column
    offset = sum(map(len, lines[: symbol.line - 1])) + column.end()
    return len(Rename(project, resource, offset).get_changes(NEW_NAME, in_hierarchy=True).changes)


def timed(work: Callable[[], int]) -> tuple[float, int]:
    start = sum(os.times()[:4])
    files = work()
    return sum(os.times()[:4]) - start, files


def compare(root: Path, package: Path, large: Path, rounds: int) -> bool:
    totals: Counter[str] = Counter()
    for symbol in choose_symbols(root, package):
        sides = {
            "ours": partial(ours, root, symbol),
            "rope": partial(with_rope, root, package, symbol),
            "ours at 10x": partial(ours, large, symbol),
        }
        runs = [{side: timed(work) for side, work in sides.items()} for _ in range(rounds)]
        best = {side: min(run[side] for run in runs) for side in sides}
        totals.update({side: seconds for side, (seconds, _) in best.items()})
        print(f"{symbol.name}:", ", ".join(f"{side} {s:.2f} s ({n} files)" for side, (s, n) in best.items()))
    against_rope, growth = totals["ours"] / totals["rope"], totals["ours at 10x"] / totals["ours"]
    print(f"Time against rope: {against_rope:.2f} (target: at most 1)")
    print(f"Time at ten times the size: {growth:.1f} times (target: at most 10)")
    return against_rope <= 1 and growth <= 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("repository", type=Path)
    parser.add_argument(
        "--package", help="The package's folder; by default the largest at the top or in src."
    )
    parser.add_argument("--rounds", type=int, default=2)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        root, large = Path(scratch, "small"), Path(scratch, "large")
        subprocess.run(["git", "clone", "--quiet", options.repository, root], check=True)
        inits = [*root.glob("src/*/__init__.py")] or [*root.glob("[!t]*/__init__.py")]
        if not inits and not options.package:
            parser.error("found no package: name its folder with --package")
        folders = [root / options.package] if options.package else [init.parent for init in sorted(inits)]
        package = max(folders, key=lambda folder: len([*folder.rglob("*.py")]))
        enlarge(root, package, large)
        raise SystemExit(0 if compare(root, package, large, options.rounds) else 1)


if __name__ == "__main__":
    main()
