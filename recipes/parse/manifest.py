"""Reads components.json and dependencies.json, in the shapes that recipes use."""

import json
import re
import shlex
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement

from executor.code.documents import load_json
from recipes.errors import RecipeError
from recipes.model import Component, Dependency
from recipes.parse.documents import line_at

MAX_ENTRIES = 2000

_RECIPE_KEYS = ("internal", "recipes", "recipe_dependencies", "depends_on")
_PACKAGE_KEYS = ("external", "python", "packages", "python_dependencies", "python_packages")
_NO_VERSION = ("", "*", "any", "latest")


@dataclass
class Manifest:
    """What one JSON file declares. None means that it is silent on the matter."""

    name: str | None = None
    changes_code: bool = False
    components: list[Component] = field(default_factory=list)
    dependencies: list[Dependency] | None = None
    python_packages: list[str] = field(default_factory=list)
    serve: list[str] = field(default_factory=list)
    browser_plan: str | None = None
    notices: list[str] = field(default_factory=list)


def parse_manifest(text: str, path: Path) -> Manifest:
    """Reads either file: they may hold the same keys."""
    try:
        data = load_json(text)
    except json.JSONDecodeError as error:
        raise RecipeError.at(path, error.lineno, f"is not valid JSON: {error.msg}") from error
    except (RecursionError, ValueError) as error:
        raise RecipeError.at(path, 1, "is nested too deeply, or holds too long a number") from error
    if isinstance(data, list):
        data = {path.stem: data}
    if not isinstance(data, dict):
        raise RecipeError.at(path, 1, 'must hold an object, such as {"name": "my-recipe"}')
    return _Reader(text, path).read(data)


class _Reader:
    """Fills a Manifest, and finds the line of whatever is wrong."""

    def __init__(self, text: str, path: Path) -> None:
        self.text = text
        self.path = path
        self.manifest = Manifest()

    def read(self, data: dict[str, Any]) -> Manifest:
        name = data.get("name")
        if name is not None and not (isinstance(name, str) and name.strip() and name.isprintable()):
            raise self.error("name", '"name" must be one line of text')
        self.manifest.name = name and name.strip()
        self.manifest.changes_code = (mode := str(data.get("mode") or "").strip().lower()) == "change"
        if mode not in ("", "change", "new", "package"):
            raise self.error("mode", '"mode" is "change" for existing code; leave it out for a new package')
        if str(data.get("language") or "python").lower()[:2] != "py" and mode != "change":
            problem = f'only Python recipes can be built, not {data["language"]}, unless "mode" is "change"'
            raise self.error("language", problem)
        self.manifest.components = [self.component(entry) for entry in self.entries(data, "components")]
        self.dependencies(data)
        self.acceptance(data.get("acceptance"))
        return self.manifest

    def dependencies(self, data: dict[str, Any]) -> None:
        declared = data.get("dependencies")
        kinds = {*_RECIPE_KEYS, *_PACKAGE_KEYS, "system"}
        grouped = isinstance(declared, dict) and bool(kinds & declared.keys())
        if declared is not None and not grouped:
            self.recipes(data, "dependencies")
        for group in (data, data.get("metadata"), declared if grouped else None):
            for key in group if isinstance(group, dict) else ():
                if group and key in _RECIPE_KEYS:
                    self.recipes(group, key)
                elif group and key in _PACKAGE_KEYS:
                    self.packages(group, key)

    def recipes(self, group: dict[str, Any], key: str) -> None:
        found = self.manifest.dependencies = self.manifest.dependencies or []
        for entry in self.entries(group, key):
            name = self.name(entry, key, "name", "component", "recipe")
            found.append(Dependency(name, self.path, self.line(name, key), _is_required(entry)))

    def packages(self, group: dict[str, Any], key: str) -> None:
        if isinstance(group[key], str) and not group[key][:1].isalpha():
            return  # "python": ">=3.11" names the language's version.
        for entry in self.entries(group, key):
            name = self.name(entry, key, "package", "name")
            version = str(entry.get("version") or "").strip()
            if version.lower() in ("builtin", "built-in", "stdlib"):
                continue
            requirement = self.requirement(name, version)
            if not _is_required(entry):
                self.manifest.notices.append(f"{requirement.name} is optional, so it is not installed")
            elif requirement.name not in {*sys.stdlib_module_names, "python"}:
                self.manifest.python_packages.append(str(requirement))

    def requirement(self, name: str, version: str) -> Requirement:
        if version.lower() in _NO_VERSION:
            version = ""
        version = re.sub(r"^(?=\d)", "==", re.sub(r"^(\^|~(?!=))", ">=", version))
        try:
            requirement = Requirement(re.sub(r"\s+(\([A-Za-z].*\)|#.*)$", "", name) + version)
        except InvalidRequirement as error:
            problem = f'"{name}{version}" is not a Python package such as "pydantic>=2"'
            raise self.error(name, problem) from error
        if requirement.url or requirement.name.endswith((".whl", ".zip", ".tar.gz")):
            raise self.error(name, f'"{name}" is a URL or a file; packages come from the index, as wheels')
        return requirement

    def component(self, entry: dict[str, Any]) -> Component:
        name = self.name(entry, "components", "name", "path", "file", "id")
        exports = tuple(self.name(export, "exports", "name") for export in self.entries(entry, "exports"))
        return Component(name, str(entry.get("path") or entry.get("file") or ""), exports)

    def acceptance(self, value: object) -> None:
        if not isinstance(value, dict) or not {"serve", "plan"} & value.keys():
            return
        serve, plan = value.get("serve"), value.get("plan")
        try:
            words = shlex.split(serve) if isinstance(serve, str) else serve
        except ValueError as error:
            raise self.error("serve", f'"serve" is not a command: {error}') from error
        if not (words and isinstance(words, list) and isinstance(plan, str) and Path(plan).name == plan):
            problem = '"acceptance" needs "serve" (a command) and "plan" (a file in the recipe\'s folder)'
            raise self.error("acceptance", problem)
        self.manifest.serve, self.manifest.browser_plan = [str(word) for word in words], plan

    def entries(self, group: dict[str, Any], key: str) -> list[dict[str, Any]]:
        """A list of names, a list of objects and an object keyed by name all become a list of objects."""
        value = group.get(key) or []
        if isinstance(value, list | dict) and len(value) > MAX_ENTRIES:
            raise self.error(key, f'"{key}" has more than {MAX_ENTRIES:,} entries')
        if isinstance(value, dict):
            return [
                {**detail, "name": name} if isinstance(detail, dict) else {"name": name, "version": detail}
                for name, detail in value.items()
            ]
        items = [value] if isinstance(value, str) else value
        if not isinstance(items, list) or not all(isinstance(item, str | dict) for item in items):
            raise self.error(key, f'"{key}" must be a list of names or of objects')
        return [{"name": item} if isinstance(item, str) else item for item in items]

    def name(self, entry: dict[str, Any], within: str, *keys: str) -> str:
        for key in keys:
            if isinstance(name := entry.get(key), str) and name.strip():
                return name.strip()
        raise self.error(within, f'an entry of "{within}" has no "{keys[0]}"')

    def line(self, value: str, after: str = "") -> int:
        start = max(self.text.find(f'"{after}"'), 0) if after else 0
        return line_at(self.text, max(self.text.find(json.dumps(value, ensure_ascii=False), start), start))

    def error(self, near: str, problem: str) -> RecipeError:
        return RecipeError.at(self.path, self.line(near), problem)


def _is_required(entry: dict[str, Any]) -> bool:
    return entry.get("required") is not False and entry.get("optional") is not True
