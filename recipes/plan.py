"""Works out what a build would do, without calling an agent."""

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from executor.code.change import Change
from executor.text import name_some
from recipes.config import Config
from recipes.decomposition import build_units, complexity
from recipes.errors import RecipeError
from recipes.files import read_folders, under
from recipes.layout import Layout, was_built
from recipes.model import Recipe, digest_of
from recipes.project import Project
from recipes.state import Result, State

#: The reason for building a recipe again whose result was rejected or sent back.
REJECTED = "its last result was rejected"


@dataclass(frozen=True)
class Verdicts:
    """What became of the diffs of earlier builds, by build id."""

    applied: Collection[str] = ()
    rejected: Mapping[str, str] = field(default_factory=dict)  # With the reviewer's reason.


@dataclass(frozen=True)
class Planner:
    """Compares recipes with their recorded results."""

    repo: Path
    config: Config
    state: State
    verdicts: Verdicts = field(default_factory=Verdicts)

    def reasons(self, units: Mapping[str, Recipe]) -> dict[str, str]:
        """Why each recipe that needs building does. `units` are in build order."""
        reasons: dict[str, str] = {}
        stamps: dict[str, str] = {}
        for name, recipe in units.items():
            result = self.state.read(name).result
            self._require_own_folder(recipe, result)
            if result is None:
                reasons[name] = "a new recipe"
            elif result.digest != self.digest(recipe):
                reasons[name] = "the recipe changed"
            elif self.rejection(recipe, result) is not None:
                reasons[name] = REJECTED
            elif result.inputs != {each: stamps.get(each) for each in recipe.dependencies}:
                reasons[name] = "a dependency changed"
            elif (
                result.change and self.is_waiting(recipe, result) and self._is_outdated(recipe, result.change)
            ):
                reasons[name] = "the code has changed"
            else:
                stamps[name] = result.stamp
        return reasons

    def digest(self, recipe: Recipe) -> str:
        """Covers what is asked for and where it goes."""
        return digest_of(recipe.digest, Layout.of(recipe.name, self.config).folders)

    def rejection(self, recipe: Recipe, result: Result) -> str | None:
        """The reviewer's reason, if the result was rejected and did not reach the tree some other way."""
        reason = self.verdicts.rejected.get(result.delivered_by)
        return reason if reason is not None and self.is_waiting(recipe, result) else None

    def is_waiting(self, recipe: Recipe, result: Result) -> bool:
        """Whether the result has yet to reach the repository. Edits made after it did are the user's own."""
        if result.change:
            landed = result.delivered_by in self.verdicts.applied
            return not landed and bool(result.change.reversed().stale_paths(self.repo))
        present = read_folders(self.repo, Layout.of(recipe.name, self.config).folders)
        if result.delivered_by in self.verdicts.applied:
            return not present
        differs = any(present.get(path) != text for path, text in result.files.items())
        return differs or any(path in present for path in result.obsolete)

    def _is_outdated(self, recipe: Recipe, change: Change) -> bool:
        """A file that a waiting dependency changes is as that one leaves it."""
        earlier = (self.state.read(name).result for name in recipe.dependencies)
        theirs = {path for each in earlier if each and each.change for path in each.change.paths}
        return bool(set(change.stale_paths(self.repo)) - theirs)

    def _require_own_folder(self, recipe: Recipe, result: Result | None) -> None:
        """A package is written afresh, which would empty one that people wrote."""
        layout = Layout.of(recipe.name, self.config)
        if recipe.changes_code or (result and result.delivered_by in self.verdicts.applied):
            return
        present = read_folders(self.repo, layout.folders)
        code = [
            path
            for path, text in under(present, layout.source_dir).items()
            if path.endswith(".py") and text.strip()
        ]
        if code and not was_built(present, layout):
            raise RecipeError(
                f"{recipe.folder}: {layout.source_dir} already holds code that "
                f"no build wrote ({name_some(code, 3)}), "
                'and a build would replace it. To change that code, put "mode": "change" in components.json; '
                "for a new package, give the recipe another name."
            )


def make_plan(project: Project, planner: Planner) -> dict[str, Any]:
    """The Plan document: order, complexity and what would be rebuilt."""
    units = build_units(project, planner.state)
    reasons = planner.reasons(units)
    own: dict[str, list[str]] = {}
    for unit in units.values():
        own.setdefault(unit.part_of or unit.name, []).append(unit.name)
    recipes = []
    for name, recipe in project.recipes.items():
        size = complexity(recipe, project.config)
        reason = next((reasons[unit] for unit in own[name] if unit in reasons), None)
        failures = (planner.state.read(unit).last_failure for unit in own[name] if unit in reasons)
        recipes.append(
            {
                "name": name,
                "dependencies": list(recipe.dependencies),
                "requirements": [asdict(requirement) for requirement in recipe.requirements],
                "decompose": bool(size.exceeded) and not recipe.changes_code,
                "mode": "change" if recipe.changes_code else "package",
                "rebuild": reason is not None,
                "reason": reason or "unchanged",
                "last_error": next((each.error for each in failures if each), None),
                "complexity": asdict(size),
                "parts": [unit for unit in own[name] if unit != name],
                "package": Layout.of(name, project.config).package,
                "python_packages": list(recipe.python_packages),
                "notices": list(recipe.notices),
            }
        )
    return {"recipes": recipes, "groups": project.groups}
