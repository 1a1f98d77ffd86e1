"""enforce_dependency for Python: nothing in one part of the repository may import another."""

import re
import sys
from collections.abc import Iterator

from executor.code import errors
from executor.code.refactor.draft import Draft
from executor.code.refactor.errors import AmbiguousSymbolError, DependencyViolationError, listing
from executor.code.refactor.python.imports import Import, imports_in
from executor.code.refactor.python.names import Names
from executor.code.refactor.python.project import SUFFIXES, Module, Project, is_within, location_of
from executor.code.refactor.python.safety import is_name
from executor.code.refactor.python.values import Namespace
from executor.code.refactor.syntax import text_of


def enforce_dependency(draft: Draft, source: str, forbidden: str) -> None:
    """Fail, listing the imports, if `source` imports `forbidden`.

    Each is a file, a folder or a dotted name; `forbidden` may also be a package from outside.
    """
    names = Names(Project(draft))
    inside, banned = _locate(names.project, source), _locate(names.project, forbidden)
    parts = forbidden.split(".")
    is_installed = all(map(is_name, parts)) and _locate(names.project, parts[0]) is None
    if inside is None or (banned is None and not is_installed):
        missing = source if inside is None else forbidden
        raise errors.FileNotFoundError(f"There is no Python module or package {missing} in the repository.")
    modules = [module for module in names.project.modules.values() if is_within(module.location, inside)]
    if banned is not None and is_within(banned, inside):
        modules = [module for module in modules if not is_within(module.location, banned)]
    broken = [
        f"{module.where(statement.node.start_byte)}: {' '.join(text_of(statement.node).split())}"
        for module in modules
        for statement in imports_in(module)
        if _breaks_rule(names, statement, inside, banned, forbidden)
    ]
    if broken:
        raise DependencyViolationError(f"{source} must not import {forbidden}, but does:{listing(broken)}")
    outside = (
        " It is not in the repository, so it was taken for an installed package." if banned is None else ""
    )
    draft.notes.append(f"Nothing in {source} imports {forbidden} (files checked: {len(modules)}).{outside}")


def _locate(project: Project, name: str) -> str | None:
    """What a path or a dotted name means. Its end is enough, as in `domain` for `src/app/domain`."""
    path = re.sub(r"^\./|([/.]\*+)+(\.py)?$|/+$", "", name)
    location = location_of(path) if path.endswith(SUFFIXES) else "" if path == "." else path
    if location in project.locations:
        return location
    parts = re.split(r"[./]", location)
    if (found := project.resolve(Module(project, "__main__.py"), parts)) is not None:
        return found
    endings = sorted(at for at in project.locations if at.endswith("/" + "/".join(parts)))
    if not endings or _is_library(project, parts[0]):
        return None
    if len(endings) > 1:
        raise AmbiguousSymbolError(f"{name} is ambiguous. Name one of these in full:{listing(endings)}")
    return endings[0]


def _is_library(project: Project, top: str) -> bool:
    """Whether the name is a standard module's, or some import of it leads out of the repository."""
    return top in sys.stdlib_module_names or any(
        top in statement.top_names and project.resolve(module, [top]) is None
        for module in project.mentioning(top)
        for statement in imports_in(module)
    )


def _breaks_rule(names: Names, statement: Import, inside: str, banned: str | None, forbidden: str) -> bool:
    if banned is None:
        dotted = (".".join((*statement.parts, *item.parts)) for item in statement.items)
        return not statement.level and any(f"{name}.".startswith(f"{forbidden}.") for name in dotted)
    # Where the rule is about a part of the forbidden package, that part may import itself.
    own = inside if is_within(inside, banned) else None
    reached = _reached(names, statement)
    return any(is_within(at, banned) and not (own is not None and is_within(at, own)) for at in reached)


def _reached(names: Names, statement: Import) -> Iterator[str]:
    """The location of each module that the statement imports, or imports from."""
    for item in statement.items:
        if not statement.source:
            location = names.project.resolve(statement.module, item.parts)
        elif (location := statement.location) is not None:
            inner = names.submodule(location, item.parts[0])
            location = inner.location if isinstance(inner, Namespace) else location
        if location is not None:
            yield location
