"""Reads what a build needs from the repository and from earlier reviews."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.conf import settings

from recipes.errors import RecipeError, SetupError
from recipes.plan import Planner, Verdicts
from recipes.project import Project, load_project
from recipes.state import State
from ricefactor.approvals.models import Decision, Status
from ricefactor.artifacts.models import Artifact
from ricefactor.builds.models import Build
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


def read_project(build: Build) -> Project:
    """The build's recipes as they are now. A relative path may lead nowhere but into the repository."""
    root = build.repo.require_local().resolve()
    confined = not Path(build.path).is_absolute()

    def require_inside(path: Path) -> None:
        if confined and not path.resolve().is_relative_to(root):
            raise Invalid("PATH_ESCAPES_REPO", f"{build.path} leads outside the repository.")

    require_inside(root / build.path)
    with as_refusals(root):
        project = load_project(root / build.path, build.overrides)
    for recipe in project.recipes.values():
        for name in recipe.documents:
            require_inside(recipe.folder / name)
    return project


def planner_for(repository: Repository, project: Project) -> Planner:
    """Knows the repository's recorded results, and what its reviewers made of them."""
    state = State(Path(settings.RICEFACTOR_HOME), repository.root)
    return Planner(repository.root, project.config, state, verdicts(repository.root))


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
