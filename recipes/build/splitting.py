"""Asks the decomposer about each recipe that is past the thresholds, and remembers its decision."""

import functools

from recipes.agents.answers import Split
from recipes.build.agent_runner import AgentRunner
from recipes.build.brief import Brief
from recipes.build.job import Crew, Job
from recipes.build.progress import Progress
from recipes.decomposition import build_units, check_split, complexity, decided_parts
from recipes.layout import Layout, package_name
from recipes.model import Recipe
from recipes.project import Project
from recipes.report import RecipeReport
from recipes.state import Decomposition, Part


def undecided(job: Job, project: Project) -> list[Recipe]:
    """The recipes that the decomposer has yet to see in their present form."""
    return [each for each in project.recipes.values() if decided_parts(each, job.config, job.state) is None]


def decompose(job: Job, project: Project) -> dict[str, Progress]:
    """The progress of each recipe that was looked at. Those whose split was refused have failed."""
    progress = {each.name: Progress(job, RecipeReport(name=each.name)) for each in undecided(job, project)}
    with Crew[list[Part] | None](job) as crew:
        for name, each in progress.items():
            crew.start(name, functools.partial(_propose, project.recipes[name], each))
        while finished := crew.finished():
            for name, parts in finished.items():
                if parts is not None:
                    _decide(project, project.recipes[name], parts, progress[name])
    return progress


def _propose(recipe: Recipe, progress: Progress) -> list[Part] | None:
    brief = Brief(recipe, progress.job.config)
    exceeded = " and ".join(complexity(recipe, brief.config).exceeded)
    with (
        progress.attempt(),
        progress.stage("decompose") as stage,
        AgentRunner(progress, brief.layout.package) as agents,
    ):
        agents.task = brief.task()
        stage.detail = f"it has {exceeded}"
        return agents.ask("decomposer", brief.prompt("decomposer", exceeded=exceeded), Split).recipes
    return None


def _decide(project: Project, recipe: Recipe, proposed: list[Part], progress: Progress) -> None:
    """Runs in one thread only, so that two recipes cannot both claim a name."""
    job = progress.job
    own = {package_name(name) for name in job.state.read(recipe.name).part_names}
    in_use = {package_name(name) for name in (*project.recipes, *build_units(project, job.state))}

    def is_taken(name: str) -> bool:
        layout = Layout.of(name, job.config)
        elsewhere = (job.request.repo / layout.source_dir).exists() or job.state.read(name).result is not None
        return layout.package in in_use or (elsewhere and layout.package not in own)

    with progress.attempt():
        parts = check_split(recipe, proposed, is_taken)
        with job.state.edit(recipe.name) as state:
            state.decomposition = Decomposition(digest=recipe.digest, parts=parts)
            state.part_names = sorted({*state.part_names, *(part.name for part in parts)})
        progress.say(f"split into {', '.join(part.name for part in parts)}" if parts else "kept whole")
