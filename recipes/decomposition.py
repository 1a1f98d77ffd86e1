"""Decides when a recipe is too much for one build, and checks and applies a split."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from recipes import graph
from recipes.config import Config
from recipes.errors import RecipeError, RefusedError
from recipes.layout import package_name
from recipes.model import Recipe
from recipes.project import Project, require_distinct_packages
from recipes.state import Part, State


@dataclass(frozen=True)
class Complexity:
    """A recipe's size, and the thresholds that it is past."""

    components: int
    must_requirements: int
    functional_areas: int
    exceeded: tuple[str, ...]


def complexity(recipe: Recipe, config: Config) -> Complexity:
    """Measures a recipe against the thresholds."""
    musts = sum(requirement.level == "MUST" for requirement in recipe.requirements)
    measures = (
        (len(recipe.components), config.max_components, "components"),
        (musts, config.max_requirements, "MUST requirements"),
        (len(recipe.functional_areas), config.max_functional_areas, "functional areas"),
    )
    exceeded = tuple(f"{count} {what} (limit {limit})" for count, limit, what in measures if count > limit)
    return Complexity(len(recipe.components), musts, len(recipe.functional_areas), exceeded)


def decided_parts(recipe: Recipe, config: Config, state: State) -> list[Part] | None:
    """The recipe's parts: none if it is built whole, and None if that is yet to be decided."""
    if recipe.changes_code or not complexity(recipe, config).exceeded:
        return []
    decision = state.read(recipe.name).decomposition
    return decision.parts if decision and decision.digest == recipe.digest else None


def check_split(recipe: Recipe, parts: list[Part], is_taken: Callable[[str], bool]) -> list[Part]:
    """The parts in build order, renamed where `is_taken` says so. Refuses a split that loses anything."""
    _check_requirements(recipe, parts)
    names = {part.name: f"{recipe.name}-{part.name}" if is_taken(part.name) else part.name for part in parts}
    usable = all(name.strip() and name.isprintable() and len(name) <= 80 for name in names)
    if not usable or len({package_name(name) for name in names.values()}) < len(parts):
        raise RefusedError("The decomposition's parts need short names that differ from each other.")
    known = {*names, *recipe.dependencies, recipe.name}
    if unknown := sorted({name for part in parts for name in part.dependencies} - known):
        raise RefusedError(f"The decomposition depends on unknown recipes: {', '.join(unknown)}.")
    renamed = {
        names[part.name]: Part(
            name=names[part.name],
            requirements=part.requirements,
            dependencies=[names[name] for name in part.dependencies if name in names],
        )
        for part in parts
    }
    try:
        order = graph.groups({name: part.dependencies for name, part in renamed.items()})
    except RecipeError as error:
        raise RefusedError(f"The decomposition cannot be built. {error}") from error
    return [renamed[name] for group in order for name in group] if len(parts) > 1 else []


def _check_requirements(recipe: Recipe, parts: list[Part]) -> None:
    assigned = {identifier for part in parts for identifier in part.requirements}
    if lost := [requirement.id for requirement in recipe.requirements if requirement.id not in assigned]:
        raise RefusedError(f"The decomposition lost requirements: {', '.join(lost)}.")
    if invented := sorted(assigned - {requirement.id for requirement in recipe.requirements}):
        raise RefusedError(f"The decomposition names unknown requirements: {', '.join(invented)}.")
    if empty := [part.name for part in parts if not part.requirements]:
        raise RefusedError(f"The decomposition has parts with no requirement: {', '.join(empty)}.")


def build_units(project: Project, state: State) -> dict[str, Recipe]:
    """What is really built, in order: each recipe, or the parts that it is known to split into."""
    units: list[Recipe] = []
    stands_for: dict[str, list[str]] = {}
    for recipe in project.recipes.values():
        needs = tuple(unit for name in recipe.dependencies for unit in stands_for[name])
        whole = replace(recipe, dependencies=needs)
        parts = decided_parts(recipe, project.config, state) or []
        own = [_as_recipe(whole, part, parts) for part in parts] or [whole]
        stands_for[recipe.name] = [unit.name for unit in own]
        units.extend(own)
    require_distinct_packages(units)
    return {unit.name: unit for unit in units}


def _as_recipe(whole: Recipe, part: Part, parts: list[Part]) -> Recipe:
    """The last part takes the browser gate, which needs all the others."""
    acceptance = whole.acceptance if part is parts[-1] else None
    siblings = [each.name for each in parts[:-1]] if acceptance else part.dependencies
    return replace(
        whole,
        name=part.name,
        requirements=tuple(each for each in whole.requirements if each.id in part.requirements),
        functional_areas=(),
        components=(),
        dependencies=(*whole.dependencies, *siblings),
        acceptance=acceptance,
        part_of=whole.name,
        notices=(),
    )
