"""Reads one recipe's folder."""

import re
from pathlib import Path

from recipes.errors import RecipeError
from recipes.model import Component, Recipe
from recipes.parse.documents import read_document
from recipes.parse.manifest import Manifest, parse_manifest
from recipes.parse.outline import outline
from recipes.parse.requirements import parse_requirements
from recipes.parse.specs import reader_for

MANIFESTS = ("components.json", "dependencies.json")
FILES = ("requirements.md", "design.md", *MANIFESTS)


def read_recipe(folder: Path) -> Recipe:
    """The recipe in `folder`. dependencies.json overrides components.json, or stands in for it."""
    if reader := reader_for(folder):
        return reader(folder)
    present = [name for name in FILES if (folder / name).is_file()]
    missing = [name for name in FILES[:3] if name not in present]
    if "dependencies.json" in present and "components.json" in missing:
        missing.remove("components.json")
    if missing:
        raise RecipeError(f"{folder}: missing {' and '.join(missing)}")
    documents = _read_all(folder, present)
    requirements = parse_requirements(documents["requirements.md"], folder / "requirements.md")
    manifest = _merge(
        [parse_manifest(documents[name], folder / name) for name in MANIFESTS if name in present]
    )
    acceptance = None
    if manifest.browser_plan:
        from recipes.parse.acceptance import parse_acceptance  # Its schemas take a while to import.

        path = folder / manifest.browser_plan
        documents[path.name] = read_document(path)
        acceptance = parse_acceptance(manifest.serve, documents[path.name], path)
    return Recipe(
        name=manifest.name or folder.name,
        folder=folder,
        documents=documents,
        requirements=requirements.items,
        functional_areas=requirements.functional_areas,
        components=tuple(manifest.components or _designed_components(documents["design.md"])),
        mentions=tuple(manifest.dependencies or ()),
        python_packages=tuple(manifest.python_packages),
        acceptance=acceptance,
        changes_code=manifest.changes_code,
        notices=(*requirements.notices, *manifest.notices),
    )


def _read_all(folder: Path, names: list[str]) -> dict[str, str]:
    """A bad merge tends to spoil several files, so all of them are named."""
    documents, problems = {}, []
    for name in names:
        try:
            documents[name] = read_document(folder / name)
        except RecipeError as error:
            problems.append(str(error))
    if problems:
        raise RecipeError("\n".join(problems))
    return documents


def _merge(manifests: list[Manifest]) -> Manifest:
    first, last = manifests[0], manifests[-1]
    return Manifest(
        name=first.name or last.name,
        changes_code=first.changes_code or last.changes_code,
        components=first.components or last.components,
        dependencies=first.dependencies if last.dependencies is None else last.dependencies,
        python_packages=last.python_packages or first.python_packages,
        serve=first.serve or last.serve,
        browser_plan=first.browser_plan or last.browser_plan,
        notices=list(dict.fromkeys(first.notices + last.notices)),
    )


def _designed_components(design: str) -> list[Component]:
    """The headings under "Components" in design.md, for recipes whose JSON lists none."""
    return [
        Component(statement.text)
        for statement in outline(design)
        if statement.kind == "heading"
        and statement.headings
        and re.fullmatch(r"[\d. ]*(core )?components?( design)?", statement.headings[-1], re.IGNORECASE)
    ]
