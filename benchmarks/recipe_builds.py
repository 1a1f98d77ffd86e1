"""Recipe builds: our overhead, and how well independent recipes overlap.

Both figures come from the real `recipe-executor build` command, timed from outside, with every gate on.

Overhead: the agents' and gates' own time is the time for which their processes ran, less what starting an
empty command in the sandbox costs for each of them. All the rest, our start-up included, is overhead. It is
given twice: for the three example recipes with an agent that answers at once, which is the worst case, and
for one recipe with the slow agent.

Overlap: one recipe, then four independent copies of it, with an agent that takes --agent-seconds a call. A
real agent takes far longer than the default, which would only lower the ratio.

    python -m benchmarks.recipe_builds [REPOSITORY] [--agent-seconds N]
"""

import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from executor import processes
from executor.sandbox import Sandbox

EXAMPLE = Path(__file__).parents[1] / "examples" / "recipes"
BIN = Path(sys.executable).parent
PROCESSES_PER_RECIPE = 10  # Four agent calls; the red, visible, held-out and mutation runs; pyright and ruff.


def make_repository(folder: Path, source: Path | None) -> Path:
    """A clone of `source` or an empty repository, with the example's recipes and agent in it."""
    subprocess.run(["git", *(["clone", "-q", str(source)] if source else ["init", "-q"]), folder], check=True)
    shutil.copytree(EXAMPLE, folder / "benchmark-recipes")
    return folder


def copy_money(root: Path, names: list[str]) -> Path:
    """A folder of independent recipes, each the example's first under another name."""
    folder, answers = root / f"copies-{len(names)}", root / "benchmark-recipes" / "scripted-agent" / "answers"
    for name in names:
        shutil.copytree(EXAMPLE / "money", folder / name)
        (folder / name / "components.json").write_text("{}")
        (answers / f"{name}.toml").write_text((answers / "money.toml").read_text().replace("money", name))
    return folder


def timed_build(root: Path, recipes: Path, agent_seconds: float) -> tuple[float, dict[str, Any]]:
    """The wall time of one build, and its JSON."""
    script = root / "benchmark-recipes" / "scripted-agent" / "scripted_agent.py"
    slow = ["sh", "-c", f'sleep {agent_seconds}; exec "$@"', "sh"] if agent_seconds else []
    agent = shlex.join([*slow, sys.executable, str(script)])
    command = [str(BIN / "recipe-executor"), "build", str(recipes), "--agent-command", agent, "--json"]
    began = time.perf_counter()
    result = subprocess.run(command, cwd=root, capture_output=True, text=True)
    if result.returncode:
        raise SystemExit(result.stderr)
    return time.perf_counter() - began, json.loads(result.stdout)


def empty_command_seconds(root: Path) -> float:
    """What the sandbox adds to a command that follows another, as they do in a build."""
    time.sleep(0.1)
    return Sandbox(readable=[root]).run(["true"], cwd=root).seconds


def overhead(root: Path, wall: float, build: dict[str, Any]) -> str:
    """Our share of one build, in words."""
    with processes.starting_ahead():  # As in a build.
        start = min(empty_command_seconds(root) for _ in range(10))
    spent = [recipe["agent_seconds"] + recipe["gate_seconds"] for recipe in build["recipes"]]
    own = sum(spent) - start * PROCESSES_PER_RECIPE * len(spent)
    return f"{wall:.1f} s in all, {own:.1f} s in agents and gates: {wall / own - 1:.1%} (target: 15%)"


def main() -> None:
    """Print both figures with their targets."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", nargs="?", type=Path)
    parser.add_argument("--agent-seconds", type=float, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["RICEFACTOR_HOME"] = f"{scratch}/home"
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        root = make_repository(Path(scratch) / "repo", options.repository)
        subprocess.run([BIN / "rice-factor", "list"], cwd=root, check=True, capture_output=True)

        print("overhead, instant agent:", overhead(root, *timed_build(root, root / "benchmark-recipes", 0)))
        one, build = timed_build(root, copy_money(root, ["solo"]), options.agent_seconds)
        print("overhead, slow agent:", overhead(root, one, build))
        four, _ = timed_build(
            root, copy_money(root, ["north", "east", "south", "west"]), options.agent_seconds
        )
        print(f"overlap: one recipe {one:.1f} s, four {four:.1f} s: {four / one:.2f} times (target: 1.5)")


if __name__ == "__main__":
    main()
