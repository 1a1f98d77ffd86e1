"""Where modules end up after a move, and what they are called there."""

import posixpath
from collections.abc import Sequence

from executor.code.refactor.errors import InvalidNameError
from executor.code.refactor.python.project import (
    SUFFIXES,
    Module,
    Project,
    folders_above,
    is_within,
    location_of,
    parts_below,
)
from executor.code.refactor.python.safety import is_name


class Relocation:
    """Compares the project `before` a move with the project `after` it."""

    def __init__(self, before: Project, after: Project, moves: dict[str, str]) -> None:
        self.before = before
        self.after = after
        self.moves = moves
        self.moved: dict[str, str] = {}
        for source, target in moves.items():
            if source.endswith(SUFFIXES):
                old, new = location_of(source), location_of(target)
                self.moved[old] = new
                # Folders without an `__init__` file follow their contents when all of it goes.
                for old_folder, new_folder in zip(folders_above(old), folders_above(new), strict=False):
                    if len(moves) > 1 and old_folder not in after.locations:
                        self.moved.setdefault(old_folder, new_folder)

    def place(self, location: str) -> str:
        """The location afterwards."""
        return self.moved.get(location, location)

    def successor(self, module: Module) -> Module:
        """The same file afterwards."""
        return self.after.modules.get(self.moves.get(module.path, module.path), module)

    def absolute(self, importer: Module, location: str, written: Sequence[str] = ()) -> list[str]:
        """The absolute name by which `importer` reaches what was at `location`, and was `written` so."""
        target, successor = self.place(location), self.successor(importer)
        if written and self.after.resolve(successor, written) == target:
            return list(written)
        parts = self.after.dotted(target)
        root = self.before.root_for(importer, written) if written else None
        if root and is_within(target, root) and len(parts_below(target, root)) < len(parts):
            shorter = parts_below(target, root)
            parts = shorter if self.after.resolve(successor, shorter) == target else parts
        return _checked(parts, importer)

    def relative(self, importer: Module, location: str) -> str | None:
        """The name with leading dots, unless that would climb out of the top-level package."""
        target, successor = self.place(location), self.successor(importer)
        shared = posixpath.commonpath([target, successor.folder])
        if shared == target and not self.after.is_package(target) and self.after.files_at(target):
            shared = posixpath.dirname(shared)
        if len(shared) <= len(self.after.import_root(successor.location)) and not self.after.is_package(
            shared
        ):
            return None
        dots = "." * (len(parts_below(successor.folder, shared)) + 1)
        return dots + ".".join(_checked(parts_below(target, shared), importer))


def _checked(parts: list[str], importer: Module) -> list[str]:
    if bad := [part for part in parts if not is_name(part)]:
        raise InvalidNameError(
            f"{bad[0]!r} is not a valid module name, so {importer.path} could not import it."
        )
    return parts
