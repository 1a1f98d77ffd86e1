"""The recipes that one command was pointed at, read and checked as a whole."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from executor.text import name_some
from recipes import graph
from recipes.config import Config, load_config
from recipes.errors import RecipeError
from recipes.layout import package_name
from recipes.model import Recipe, digest_of
from recipes.parse.discover import load_recipes, recipes_root


@dataclass(frozen=True)
class Project:
    """Recipes in build order, with their settings."""

    root: Path
    recipes: dict[str, Recipe]
    groups: list[list[str]]
    config: Config

    @property
    def digest(self) -> str:
        """Covers everything that a build would act on, so that an approval can bind to it."""
        settings = self.config.model_dump(mode="json", exclude_defaults=True)
        return digest_of([(each.name, each.documents) for each in self.recipes.values()], settings)


def load_project(directory: Path, overrides: Mapping[str, object] | None = None) -> Project:
    """Reads one recipe or a folder of them. Raises RecipeError."""
    directory = directory.resolve()
    recipes = load_recipes(directory)
    groups = graph.groups(dependency_graph(recipes))
    require_distinct_packages(recipes.values())
    if len({recipe.changes_code for recipe in recipes.values()}) > 1:
        changes = name_some([name for name, recipe in recipes.items() if recipe.changes_code])
        raise RecipeError(
            f"{directory}: holds both new packages and changes ({changes}); build each kind apart"
        )
    root = recipes_root(directory)
    ordered = {name: recipes[name] for group in groups for name in group}
    return Project(root, ordered, groups, load_config(root, overrides))


def dependency_graph(recipes: Mapping[str, Recipe]) -> graph.Graph:
    """Each recipe's name with the names that it depends on."""
    return {name: recipe.dependencies for name, recipe in recipes.items()}


def require_distinct_packages(recipes: Iterable[Recipe]) -> None:
    """Names such as a-b and a_b would overwrite each other's code."""
    owners: dict[str, Recipe] = {}
    for recipe in recipes:
        package = package_name(recipe.name)
        if (other := owners.setdefault(package, recipe)) is not recipe:
            problem = f'"{recipe.name}" and "{other.name}" would both build the package {package}; rename one'
            raise RecipeError(f"{recipe.folder}: {problem}")
