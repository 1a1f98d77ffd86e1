"""Reads what a build needs from the repository and from earlier reviews."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from django.conf import settings
from pydantic import BaseModel

from recipes.decomposition import build_units
from recipes.errors import RecipeError, SetupError
from recipes.plan import Planner, Verdicts
from recipes.project import Project, load_project
from recipes.report import RecipeReport
from recipes.state import State
from ricefactor.approvals.models import Decision, Status
from ricefactor.artifacts.models import Artifact
from ricefactor.builds.models import Build
from ricefactor.errands import errand
from ricefactor.errors import Invalid, Refusal
from ricefactor.repos.models import Repository

TURNED_DOWN = (Status.REJECTED, Status.CHANGES_REQUESTED)


@contextmanager
def as_refusals(root: Path) -> Iterator[None]:
    """Give the engine's errors their codes, and paths from the top of the repository."""
    try:
        yield
    except RecipeError as error:
        raise Invalid("INVALID_RECIPE", str(error).replace(f"{root}/", "")) from None
    except SetupError as error:
        raise Refusal("NOT_SET_UP", str(error)) from None


class Survey(BaseModel):
    """Recipes as they stand: what an approval binds to, and what a build of them would do."""

    digest: str
    documents: dict[str, dict[str, str]]
    limits: dict[str, Any]
    reports: list[RecipeReport]


@errand
def survey(repository: Repository, path: str, overrides: dict[str, Any]) -> Survey:
    """Read the recipes, on whichever machine has them."""
    project, root = read_project(repository, path, overrides), repository.root
    with as_refusals(root):
        planner = Planner(root, project.config, State(Path(settings.RICEFACTOR_HOME), root), verdicts(root))
        units = build_units(project, planner.state)
        reasons = planner.reasons(units)
    reports = [
        RecipeReport(name=name, reason=reasons.get(name, "unchanged"), dependencies=list(unit.dependencies))
        for name, unit in units.items()
    ]
    return Survey(
        digest=project.digest,
        documents={name: recipe.documents for name, recipe in project.recipes.items()},
        limits=project.config.model_dump(mode="json"),
        reports=reports,
    )


@errand
def current_digest(repository: Repository, path: str, overrides: dict[str, Any]) -> str:
    """The digest of the recipes as they are now; empty if they can no longer be read."""
    try:
        return read_project(repository, path, overrides).digest
    except Invalid:
        return ""


def read_project(repository: Repository, path: str, overrides: dict[str, Any]) -> Project:
    """A relative path may lead nowhere but into the repository, not even through a link."""
    root = repository.require_local().resolve()

    def require_inside(place: Path) -> None:
        if not Path(path).is_absolute() and not place.resolve().is_relative_to(root):
            raise Invalid("PATH_ESCAPES_REPO", f"{path} leads outside the repository.")

    require_inside(root / path)
    with as_refusals(root):
        project = load_project(root / path, overrides)
    for recipe in project.recipes.values():
        for name in recipe.documents:
            require_inside(recipe.folder / name)
    return project


def verdicts(root: Path) -> Verdicts:
    """What became of the diffs of the builds in the repository at `root`."""
    builds = Build.objects.filter(repository__path=str(root), implements=None)
    applied = builds.filter(result__status=Status.APPLIED).values_list("pk", flat=True)
    turned_down = builds.filter(result__status__in=TURNED_DOWN).select_related("result")
    reasons = {str(build.pk): objections(build.result) for build in turned_down if build.result}
    return Verdicts({str(pk) for pk in applied}, reasons)


def objections(artifact: Artifact) -> str:
    """Why reviewers turned a diff down. Comments on held-out tests are left out, as agents read this."""
    decisions = artifact.decisions.filter(voided_at=None).exclude(verdict=Decision.Verdict.APPROVE)
    comments = artifact.comments.exclude(path="").exclude(path__contains="/holdout/")
    lines = [f"{each.path}:{each.line or 1}: {each.body}" for each in comments if each.author.can_review]
    return "\n".join([*(decision.reason for decision in decisions if decision.reason), *lines])
