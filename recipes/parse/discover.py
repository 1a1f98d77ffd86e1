"""Finds the recipes that a folder names, and their dependencies among its siblings."""

import contextlib
import re
from collections import deque
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from recipes.errors import RecipeError
from recipes.model import Dependency, Recipe
from recipes.parse.recipe import FILES, read_recipe
from recipes.parse.specs import reader_for


def is_recipe(folder: Path) -> bool:
    """Whether the folder holds any of a recipe's files, so that a missing one is reported."""
    return any((folder / name).is_file() for name in FILES) or bool(reader_for(folder))


def recipes_root(directory: Path) -> Path:
    """The folder whose children are the recipes that can depend on each other."""
    whole = (directory / "requirements.md").is_file() or reader_for(directory)
    return directory.parent if whole or (is_recipe(directory) and not _children(directory)) else directory


def load_recipes(directory: Path) -> dict[str, Recipe]:
    """One recipe or a folder of them, with all they depend on. Every fault found is reported at once."""
    if not directory.is_dir():
        raise RecipeError(f"{directory}: no such folder")
    root = recipes_root(directory)
    wanted = _children(root) if root == directory else [directory]
    if not wanted:
        raise RecipeError(f"{directory}: holds no recipe; `recipe-executor init` writes a starter")
    return _Siblings(root).load(wanted)


def _children(folder: Path) -> list[Path]:
    found = []
    for child in sorted(folder.iterdir()):
        with contextlib.suppress(PermissionError):
            if not child.name.startswith(".") and is_recipe(child):
                found.append(child)
    return found


def _key(name: str) -> str:
    return re.sub(r"[-_ ]+", "-", name.lower())


class _Siblings:
    """Reads a sibling only when it is needed, so that a broken one spoils nothing else."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.read: dict[Path, Recipe | None] = {}
        self.problems: list[str] = []

    def load(self, wanted: list[Path]) -> dict[str, Recipe]:
        recipes: dict[str, Recipe] = {}
        queue, seen = deque(wanted), set(wanted)
        while queue:
            recipe = self.recipe(queue.popleft())
            if recipe is None:
                continue
            found = {mention: self.find(mention.name) for mention in recipe.mentions}
            folders = list(dict.fromkeys(folder for folder in found.values() if folder))
            queue.extend(folder for folder in folders if folder not in seen)
            seen.update(folders)
            if other := recipes.get(recipe.name):
                self.problems.append(f'{recipe.folder}: the name "{recipe.name}" is taken by {other.folder}')
            missing = [mention for mention, folder in found.items() if folder is None]
            names = tuple(each.name for each in map(self.recipe, folders) if each)
            notices = (*recipe.notices, *self.report_missing(recipe, missing))
            recipes[recipe.name] = replace(recipe, dependencies=names, notices=notices)
        if self.problems:
            raise RecipeError("\n".join(self.problems))
        return recipes

    def recipe(self, folder: Path) -> Recipe | None:
        if folder not in self.read:
            try:
                self.read[folder] = read_recipe(folder)
            except RecipeError as error:
                self.read[folder] = None
                self.problems.append(str(error))
        return self.read[folder]

    def report_missing(self, recipe: Recipe, missing: list[Dependency]) -> list[str]:
        """Records the required ones as a problem, and returns notices of the optional ones."""
        if required := [mention for mention in missing if mention.required]:
            names = ", ".join(mention.name for mention in required)
            problem = f"{recipe.name} depends on recipes that are not in {self.root}: {names}"
            self.problems.append(str(RecipeError.at(required[0].file, required[0].line, problem)))
        return [f"the optional recipe {each.name} is not here" for each in missing if not each.required]

    def find(self, name: str) -> Path | None:
        return self.by_folder.get(_key(name)) or self.by_declared_name.get(_key(name))

    @cached_property
    def by_folder(self) -> dict[str, Path]:
        return {_key(folder.name): folder for folder in _children(self.root)}

    @cached_property
    def by_declared_name(self) -> dict[str, Path]:
        names = {}
        for folder in self.by_folder.values():
            with contextlib.suppress(RecipeError):
                names[_key(read_recipe(folder).name)] = folder
        return names
