"""Planning 2,000 recipes against planning 200.

Each recipe has ten requirements and depends on the one before it and on two earlier ones, so the graph is as
deep as it can be. The sizes alternate in one process, and the best CPU time of each counts. A round of the
small size is the mean of ten plans, so that both sides meet the same amount of noise. Start-up is left out,
as it would flatter the ratio.

    python -m benchmarks.recipe_plan
"""

import json
import random
import tempfile
import time
from pathlib import Path
from statistics import fmean

from recipes.files import write_files
from recipes.plan import Planner, make_plan
from recipes.project import load_project
from recipes.state import State

SIZES = (200, 2000)
ROUNDS = 5


def write_recipes(folder: Path, count: int) -> None:
    """Write `count` recipes."""
    chance = random.Random(0)
    bullets = "".join(f"- **FR-{number}**: It MUST do thing {number}.\n" for number in range(10))
    for number in range(count):
        needs = {number - 1, *chance.choices(range(number), k=2)} if number else set()
        files = {
            "requirements.md": f"# Recipe {number}\n\n## Functional Requirements\n\n{bullets}",
            "design.md": "# Design\n\n## Components\n\n### core\n\nDoes the things.\n",
            "components.json": json.dumps({"dependencies": [f"recipe-{each}" for each in sorted(needs)]}),
        }
        write_files(folder / f"recipe-{number}", files)


def plan_seconds(folder: Path) -> float:
    """The CPU time to read the recipes and produce the plan's JSON."""
    began = time.process_time()
    project = load_project(folder)
    json.dumps(make_plan(project, Planner(folder, project.config, State(folder / ".home", folder))))
    return time.process_time() - began


def main() -> None:
    """Print the ratio with its target."""
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(scratch, str(size)) for size in SIZES]
        for folder, size in zip(folders, SIZES, strict=True):
            write_recipes(folder, size)
        rounds = [
            (fmean(plan_seconds(folders[0]) for _ in range(10)), plan_seconds(folders[1]))
            for _ in range(ROUNDS)
        ]
    small, large = map(min, zip(*rounds, strict=True))
    print(f"plan: 200 recipes {small:.2f} s, 2,000 {large:.2f} s: {large / small:.1f} times (target: 12)")


if __name__ == "__main__":
    main()
