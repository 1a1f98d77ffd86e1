"""Reads the folders of Spec Kit, OpenSpec and Kiro as they are. Each is a change to existing code."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from pathlib import Path

from recipes.errors import RecipeError
from recipes.model import Level, Recipe, Requirement
from recipes.parse.documents import read_document
from recipes.parse.outline import Statement, outline
from recipes.parse.requirements import parse_requirements

MAX_DOCUMENTS = 100
_OPENSPEC_HEADING = re.compile(r"requirement:\s*(.+)", re.IGNORECASE)
_OPERATION = re.compile(r"(ADDED|MODIFIED|REMOVED|RENAMED)\b", re.IGNORECASE)
_KIRO_HEADING = re.compile(r"requirement (\d+(?:\.\d+)*)\b", re.IGNORECASE)
_DEMAND = re.compile(r"\b(SHALL|MUST|SHOULD|MAY)\b")


def reader_for(folder: Path) -> Callable[[Path], Recipe] | None:
    """How to read the folder, if it is one of theirs."""
    if (folder / "components.json").is_file() or (folder / "dependencies.json").is_file():
        return None
    if (folder / "requirements.md").is_file():
        return _kiro if ".kiro" in folder.parts or (folder / "tasks.md").is_file() else None
    if (folder / "proposal.md").is_file():
        return _openspec
    return _spec_kit if (folder / "spec.md").is_file() else None


def _recipe(folder: Path, documents: dict[str, str], found: Iterable[Requirement], *notices: str) -> Recipe:
    return Recipe(folder.name, folder, documents, tuple(found), changes_code=True, notices=notices)


def _documents(folder: Path) -> dict[str, str]:
    paths = sorted(path for path in folder.rglob("*.md") if path.is_file())
    if len(paths) > MAX_DOCUMENTS:
        raise RecipeError(f"{folder}: holds more than {MAX_DOCUMENTS} documents")
    return {path.relative_to(folder).as_posix(): read_document(path) for path in paths}


def _spec_kit(folder: Path, name: str = "spec.md") -> Recipe:
    documents = _documents(folder)
    found = parse_requirements(documents[name], folder / name)
    # Its stories and success criteria use the same keywords, but the numbered ones are the requirements.
    numbered = [each for each in found.items if re.match(r"N?FR\b|N?FR\d", each.id)]
    return _recipe(folder, documents, numbered or found.items, *found.notices)


def _level(text: str) -> Level:
    words = set(_DEMAND.findall(text))
    return "MUST" if words & {"SHALL", "MUST"} or not words else "SHOULD" if "SHOULD" in words else "MAY"


def _words(statement: Statement) -> str:
    return " ".join([*statement.text.split(), *map(_words, statement.children)])


def _under(statement: Statement, pattern: re.Pattern[str]) -> str:
    return next((found[1] for title in statement.headings if (found := pattern.match(title.strip("* ")))), "")


def _kiro(folder: Path) -> Recipe:
    """Each acceptance criterion is a requirement, numbered as Kiro's own tasks cite them: 2.3."""
    documents, found = _documents(folder), list[Requirement]()
    criteria = (each for each in outline(documents["requirements.md"]) if each.kind == "item")
    for number, items in groupby(criteria, lambda each: _under(each, _KIRO_HEADING)):
        texts = [
            text
            for text in map(_words, items)
            if number and re.search(r"\b(shall|should|must)\b", text, re.I)
        ]
        start = sum(each.id.rpartition(".")[0] == number for each in found) + 1
        found += [Requirement(f"{number}.{at}", _level(text), text) for at, text in enumerate(texts, start)]
    return _recipe(folder, documents, found) if found else _spec_kit(folder, "requirements.md")


def _openspec(folder: Path) -> Recipe:
    documents = _documents(folder)
    deltas = {name: text for name, text in documents.items() if re.fullmatch(r"specs/.+/spec\.md", name)}
    found = [each for name, text in deltas.items() for each in _deltas(name[6:-8], text)]
    if not found:
        raise RecipeError(
            f'{folder}: has no "### Requirement:" in specs/*/spec.md, so there is nothing to prove'
        )
    return _recipe(folder, documents, found)


def _deltas(capability: str, markdown: str) -> Iterator[Requirement]:
    groups = groupby(
        outline(markdown), lambda each: (_under(each, _OPERATION).upper(), _under(each, _OPENSPEC_HEADING))
    )
    named = (
        (operation, title, list(group))
        for (operation, title), group in groups
        if title and operation != "RENAMED"
    )
    for number, (operation, title, statements) in enumerate(named, 1):
        own = (
            each
            for each in statements
            if each.kind != "heading" and _OPENSPEC_HEADING.match(each.headings[-1])
        )
        text = f"{title}: {' '.join(map(_words, own))}"
        if operation == "REMOVED":
            yield Requirement(f"{capability}-{number}", "MUST", f"This behaviour is removed. {text}")
        else:
            yield Requirement(f"{capability}-{number}", _level(text), text)
