"""Reads the folders of Spec Kit, OpenSpec and Kiro as they are. Each is a change to existing code."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from pathlib import Path

from executor.text import name_some
from recipes.errors import RecipeError
from recipes.model import Level, Recipe, Requirement
from recipes.parse.bugfix import parse_bugfix
from recipes.parse.documents import BinaryDocumentError, read_document
from recipes.parse.outline import Statement, outline
from recipes.parse.requirements import parse_requirements

MAX_DOCUMENTS = 100
#: The kinds of file that describe a change. In Spec Kit's contracts/ folder, every text file does.
_DOCUMENT_SUFFIXES = (
    *(".md", ".markdown", ".txt", ".feature", ".mmd", ".puml"),
    *(".yaml", ".yml", ".json", ".graphql", ".gql", ".proto", ".sql"),
)
_OPENSPEC_HEADING = re.compile(r"requirement:\s*(.+)", re.IGNORECASE)
_OPERATION = re.compile(r"(ADDED|MODIFIED|REMOVED|RENAMED)\b", re.IGNORECASE)
_KIRO_HEADING = re.compile(r"requirement (\d+(?:\.\d+)*)\b", re.IGNORECASE)
_DEMAND = re.compile(r"\b(SHALL|MUST|SHOULD|MAY)\b")


def reader_for(folder: Path) -> Callable[[Path], Recipe] | None:
    """Return the function that reads the folder, or None if none of the three tools wrote it."""
    if (folder / "components.json").is_file() or (folder / "dependencies.json").is_file():
        return None
    if (folder / "requirements.md").is_file():
        marks = ("tasks.md", "bugfix.md", ".config.kiro")
        return _kiro if ".kiro" in folder.parts or any((folder / name).is_file() for name in marks) else None
    readers = {"proposal.md": _openspec, "spec.md": _spec_kit, "bugfix.md": _kiro}
    return next((reader for name, reader in readers.items() if (folder / name).is_file()), None)


def _recipe(folder: Path, documents: dict[str, str], found: Iterable[Requirement], *notices: str) -> Recipe:
    """Return the recipe, with a notice that names the folder's files that are not among its documents."""
    if others := [name for name in _files(folder) if name not in documents]:
        notices += (f"not read as part of the spec: {name_some(others)}",)
    return Recipe(folder.name, folder, documents, tuple(found), changes_code=True, notices=notices)


def _files(folder: Path) -> list[str]:
    """Return the relative paths of the files in the folder, at any depth, except hidden ones."""
    names = (path.relative_to(folder).as_posix() for path in sorted(folder.rglob("*")) if path.is_file())
    return [name for name in names if "/." not in f"/{name}"]


def _documents(folder: Path) -> dict[str, str]:
    """Return the text of each file that the agents are shown, by its relative path."""
    names = [
        name
        for name in _files(folder)
        if name.startswith("contracts/") or Path(name).suffix.lower() in _DOCUMENT_SUFFIXES
    ]
    if len(names) > MAX_DOCUMENTS:
        raise RecipeError(f"{folder}: holds more than {MAX_DOCUMENTS} documents")
    documents = {}
    for name in names:
        try:
            documents[name] = read_document(folder / name)
        except BinaryDocumentError:  # A picture among the contracts is only named in a notice.
            if Path(name).suffix.lower() in _DOCUMENT_SUFFIXES:
                raise
    return documents


def _spec_kit(folder: Path) -> Recipe:
    documents = _documents(folder)
    found, notices = _listed(documents["spec.md"], folder / "spec.md")
    return _recipe(folder, documents, found, *notices)


def _listed(markdown: str, path: Path) -> tuple[list[Requirement], tuple[str, ...]]:
    """Return the requirements that a document lists, and the notices about how it was read."""
    found = parse_requirements(markdown, path)
    # User stories and success criteria also say MUST, but only the items numbered FR or NFR are required.
    numbered = [each for each in found.items if re.match(r"N?FR\b|N?FR\d", each.id)]
    return numbered or list(found.items), found.notices


def _level(text: str) -> Level:
    words = set(_DEMAND.findall(text))
    return "MUST" if words & {"SHALL", "MUST"} or not words else "SHOULD" if "SHOULD" in words else "MAY"


def _words(statement: Statement) -> str:
    return " ".join([*statement.text.split(), *map(_words, statement.children)])


def _under(statement: Statement, pattern: re.Pattern[str]) -> str:
    return next((found[1] for title in statement.headings if (found := pattern.match(title.strip("* ")))), "")


def _kiro(folder: Path) -> Recipe:
    """Read a Kiro spec for a feature (requirements.md), for a bug fix (bugfix.md), or for both."""
    documents, found, notices = _documents(folder), list[Requirement](), tuple[str, ...]()
    if "requirements.md" in documents and not (found := _kiro_criteria(documents["requirements.md"])):
        found, notices = _listed(documents["requirements.md"], folder / "requirements.md")
    if "bugfix.md" in documents:
        prefix = "bugfix-" if found else ""  # Both files number their items 2.1, 2.2 and so on.
        clauses = parse_bugfix(documents["bugfix.md"], folder / "bugfix.md")
        found += [Requirement(prefix + number, _level(text), text) for number, text in clauses.items()]
    return _recipe(folder, documents, found, *notices)


def _kiro_criteria(markdown: str) -> list[Requirement]:
    """Return each acceptance criterion as a requirement, numbered as Kiro's own tasks cite them: 2.3."""
    found: list[Requirement] = []
    criteria = (each for each in outline(markdown) if each.kind == "item")
    for number, items in groupby(criteria, lambda each: _under(each, _KIRO_HEADING)):
        texts = [
            text
            for text in map(_words, items)
            if number and re.search(r"\b(shall|should|must)\b", text, re.I)
        ]
        start = sum(each.id.rpartition(".")[0] == number for each in found) + 1
        found += [Requirement(f"{number}.{at}", _level(text), text) for at, text in enumerate(texts, start)]
    return found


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
