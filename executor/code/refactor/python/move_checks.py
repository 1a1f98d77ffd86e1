"""The moves that no rewriting of imports can make work."""

import posixpath

from executor.code.errors import FileAlreadyExistsError
from executor.code.refactor.draft import quote_line
from executor.code.refactor.errors import NameCollisionError, UnsafeRefactorError
from executor.code.refactor.python.cycles import failing_import
from executor.code.refactor.python.imports import Import, imports_in
from executor.code.refactor.python.inference import Inference
from executor.code.refactor.python.move_names import ModuleUses
from executor.code.refactor.python.project import SUFFIXES, folders_above, is_conventional_root, location_of
from executor.code.refactor.python.relocation import Relocation
from executor.code.refactor.python.values import Namespace, Variable

IMPORT_CYCLE = "import_cycle"
"""The flag on a move after which the order of imports matters."""


def check_cycles(before: Inference, after: Inference, relocation: Relocation) -> None:
    """A module that leaves its package no longer has the package's `__init__` run ahead of it."""
    for old, new in relocation.moved.items():
        home = posixpath.dirname(old)
        package = relocation.place(home)
        if (failure := failing_import(after.names, package)) and not failing_import(before.names, home):
            raise UnsafeRefactorError(f"The move would make a circular import fail at {failure}")
        if (failure := failing_import(after.names, new)) and not failing_import(before.names, old):
            after.project.draft.flags.add(IMPORT_CYCLE)
            after.project.draft.notes.append(
                f"The move makes a circular import. Importing {new} before {package} fails at {failure}"
            )


def check_free(inference: Inference, moves: dict[str, str]) -> None:
    """Refuse a new module name that a package, or a variable in the parent package, already has."""
    for source, target in moves.items():
        location = location_of(target)
        if not source.endswith(SUFFIXES) or location == location_of(source):
            continue
        rivals = [other for other in inference.project.files_at(location) if other.path not in moves]
        if rivals and not target.endswith(".pyi"):
            raise FileAlreadyExistsError(
                f"Cannot move {source} to {target}: {rivals[0].path} has that module name."
            )
        variable = inference.names.member(*posixpath.split(location))
        if isinstance(variable, Variable) and variable.module.path not in moves:
            origins = [
                Import(variable.module, b.owner).location
                for b in inference.names.bindings(variable)
                if b.owner.type == "import_from_statement"
            ]
            if location_of(source) not in origins and inference.names.meaning(variable) != (
                Namespace(location_of(source)),
            ):
                raise NameCollisionError(f"{target} would collide with {inference.names.describe(variable)}.")


def check_unshadowed(relocation: Relocation) -> None:
    """Refuse a result in which `a.py` hides the folder `a/` that a file was moved into."""
    for location in relocation.moved.values():
        for folder in folders_above(location):
            if hiding := [file for file in relocation.after.files_at(folder) if file.folder != folder]:
                raise NameCollisionError(
                    f"The package {folder}/ would collide with the module {hiding[0].path}."
                )


def check_nothing_outside_hidden(relocation: Relocation) -> None:
    """Refuse a new top-level module that would stand in for a library which the repository imports."""
    for location in relocation.moved.values():
        top = relocation.after.dotted(location)[:1]
        for module in relocation.before.mentioning(top[0]) if top else []:
            found = relocation.after.resolve(relocation.successor(module), top)
            if found is None or relocation.before.resolve(module, top) is not None:
                continue
            is_on_path = is_conventional_root(posixpath.dirname(found)) and relocation.after.files_at(found)
            for statement in imports_in(module) if is_on_path else []:
                if top[0] in statement.top_names:
                    place = quote_line(module.path, module.text, statement.node.start_byte)
                    raise NameCollisionError(f"{found} would hide the library of that name, used at {place}")


def check_reachable(uses: ModuleUses) -> None:
    """Refuse to put a module that code uses as an object behind a package's variable of the same name."""
    names = uses.inference.names
    for location in [uses.head, *(chain.location for chain in uses.chains)]:
        target = uses.relocation.place(location)
        member = names.member(*posixpath.split(target)) if target != location else None
        if (
            isinstance(member, Variable)
            and member.module.path not in uses.relocation.moves
            and Namespace(location) not in names.meaning(member)
        ):
            raise NameCollisionError(
                f"{uses.module.path} uses the module {location}, which as {target} would collide with "
                f"{names.describe(member)}."
            )
