"""Asks the decomposer about each recipe that is past the thresholds, and remembers its decision."""

import functools

from recipes.agents.answers import Split
from recipes.build.agent_runner import AgentRunner
from recipes.build.brief import Brief
from recipes.build.snapshot import take_snapshot
from recipes.context import BuildContext, ThreadPool
from recipes.decomposition import build_units, check_split, complexity, decided_parts
from recipes.layout import Layout, package_name
from recipes.model import Recipe
from recipes.progress import Progress
from recipes.project import Project
from recipes.report import RecipeReport
from recipes.state import Decomposition, Part


def undecided(context: BuildContext, project: Project) -> list[Recipe]:
    """Return the recipes that the decomposer has yet to see in their present form."""
    return [
        each
        for each in project.recipes.values()
        if decided_parts(each, context.config, context.state) is None
    ]


def decompose(context: BuildContext, project: Project) -> dict[str, Progress]:
    """Ask the decomposer, and return each recipe's progress. One whose split is refused has failed."""
    progress = {
        each.name: Progress(context, RecipeReport(name=each.name)) for each in undecided(context, project)
    }
    with ThreadPool[list[Part] | None](context) as pool:
        for name, each in progress.items():
            pool.start(name, functools.partial(_propose, project.recipes[name], each))
        while finished := pool.finished():
            for name, parts in finished.items():
                if parts is not None:
                    _decide(project, project.recipes[name], parts, progress[name])
    return progress


def _propose(recipe: Recipe, progress: Progress) -> list[Part] | None:
    brief = Brief(recipe, progress.context.config)
    exceeded = " and ".join(complexity(recipe, brief.config).exceeded)
    with (
        progress.attempt(),
        progress.stage("decompose") as stage,
        AgentRunner(progress) as agents,
    ):
        agents.open(take_snapshot(progress.context, agents.folder))
        agents.task = brief.task()
        stage.detail = f"it has {exceeded}"
        return agents.ask("decomposer", brief.prompt("decomposer", exceeded=exceeded), Split).recipes
    return None


def _decide(project: Project, recipe: Recipe, proposed: list[Part], progress: Progress) -> None:
    """Check and store a split. This runs in one thread only, so that two recipes cannot claim one name."""
    context = progress.context
    own = {package_name(name) for name in context.state.read(recipe.name).part_names}
    in_use = {package_name(name) for name in (*project.recipes, *build_units(project, context.state))}

    def is_taken(name: str) -> bool:
        layout = Layout.of(name, context.config)
        elsewhere = (context.request.repo / layout.source_dir).exists() or context.state.read(
            name
        ).result is not None
        return layout.package in in_use or (elsewhere and layout.package not in own)

    with progress.attempt():
        parts = check_split(recipe, proposed, is_taken)
        with context.state.edit(recipe.name) as state:
            state.decomposition = Decomposition(digest=recipe.digest, parts=parts)
            state.part_names = sorted({*state.part_names, *(part.name for part in parts)})
        progress.say(f"split into {', '.join(part.name for part in parts)}" if parts else "kept whole")
