"""move_file for Go. Between packages, uses of package-level names gain, lose or change a qualifier."""

import posixpath
import re
from collections.abc import Iterator

from tree_sitter import Node

from executor.code.refactor.declarations import is_name
from executor.code.refactor.draft import Draft, Edit, replace
from executor.code.refactor.errors import InvalidNameError, NameCollisionError, UnsafeRefactorError, listing
from executor.code.refactor.moves.go_source import GoFile, check_no_cycle, import_path
from executor.code.refactor.servers.rename import check_no_new_errors
from executor.code.refactor.servers.session import Session
from executor.code.refactor.syntax import field, parent_of, text_of

Package = tuple[str, str]
"""A folder and a package name. One folder may hold `x` and `x_test`."""


def move(draft: Draft, session: Session | None, moves: dict[str, str]) -> None:
    """Move files, all at once, so that those that use each other can stay together."""
    mover = _Mover(draft, session, moves)
    mover.check_declarations()
    edits = [edit for file in mover.files for edit in mover.edits(file)]
    if mover.unexported:
        raise UnsafeRefactorError(
            "These uses of unexported names would cross a package boundary. Earlier in the plan, rename "
            f"the names to start with a capital, or move these files too:{listing(mover.unexported)}"
        )
    checked = [file.path for file in mover.files]
    errors = session.errors(checked) if session else None
    draft.apply(edits)
    for source, target in moves.items():
        draft.move(source, target)
    check_no_cycle(draft, mover.folders)
    if session and errors is not None:
        session.sync()
        check_no_new_errors(errors, session.errors(moves.get(path, path) for path in checked))


def _is_bare(qualifier: str) -> bool:
    return qualifier[:1] in ("", ".")


class _Mover:
    def __init__(self, draft: Draft, session: Session | None, moves: dict[str, str]) -> None:
        self.draft = draft
        self.session = session
        self.moves = moves
        self.folders = {
            posixpath.dirname(path) for pair in moves.items() for path in pair if path.endswith(".go")
        }
        self.imported_as = {import_path(draft, folder): folder for folder in sorted(self.folders)}
        self.files = [
            GoFile(draft, path)
            for path in draft.paths((".go",))
            if posixpath.dirname(path) in self.folders
            or any(f'"{name}"'.encode() in draft.text(path) for name in self.imported_as)
        ]
        self.homes = {file.path: self._home(file) for file in self.files}
        self.owners = {(file.folder, file.package, name): file for file in self.files for name in file.names}
        self.unexported: list[str] = []

    def _package_in(self, folder: str, leaving: bool = True) -> str:
        files = [
            file for file in self.files if file.folder == folder and (leaving or file.path not in self.moves)
        ]
        names = [file.package.removesuffix("_test") for file in files]
        return next((name for name in names if name != "main"), names[0] if names else "")

    def _home(self, file: GoFile) -> Package:
        """The file's package after the move."""
        folder = posixpath.dirname(self.moves.get(file.path, file.path))
        if folder == file.folder:
            return folder, file.package
        name = self._package_in(folder, leaving=False)
        if not name:
            is_program = any(other.path in self.moves and "main" in other.names for other in self.files)
            base = posixpath.basename(import_path(self.draft, folder) or folder)
            name = "main" if is_program else re.sub(r"[-.]", "", base)
        if not is_name("go", name):
            raise InvalidNameError(f"{name!r} is not a valid name for a Go package.")
        return folder, name + ("_test" if file.package.endswith("_test") else "")

    def check_declarations(self) -> None:
        """Refuse a name that the new package already has, and a method parted from its type."""
        seen: dict[tuple[Package, str], GoFile] = {}
        for file in self.files:
            home = self.homes[file.path]
            for name in file.names:
                other = seen.setdefault((home, name), file)
                if other.folder != file.folder:
                    raise NameCollisionError(
                        f"{name} in {file.path} would collide with {name} in {other.path}."
                    )
            for receiver in file.receivers():
                owner = self.owners.get((file.folder, file.package, text_of(receiver)), file)
                if self.homes[owner.path] != home:
                    raise UnsafeRefactorError(
                        f"{file.path} has methods of {text_of(receiver)}, which {owner.path} declares. "
                        "Go keeps them in one package: move both files, one move_file after the other."
                    )

    def edits(self, file: GoFile) -> Iterator[Edit]:
        """The file's package clause, qualifiers and imports after the move."""
        home = self.homes[file.path]
        if file.package_node and home[1] != file.package:
            yield replace(file.path, file.package_node, home[1])
        qualifiers = {
            self._called(spec, self.imported_as[path]): self.imported_as[path]
            for path, spec in file.imports.items()
            if path in self.imported_as
        }
        before: set[str] = set()
        after: dict[Package, str] = {}
        for qualifier, node, owner in list(self._references(file, qualifiers)):
            before.update([owner.folder] if qualifier else [])
            wanted = ""
            if (target := self.homes[owner.path]) != home:
                wanted = after.get(target) or after.setdefault(
                    target, self._qualifier(file, target, qualifiers)
                )
                self._check_reachable(file, node, target)
            if wanted != qualifier:
                start = node.start_byte if _is_bare(qualifier) else parent_of(node).start_byte
                yield Edit(file.path, start, node.start_byte, "" if _is_bare(wanted) else f"{wanted}.")
        needed = {
            import_path(self.draft, at): "" if used == name else used for (at, name), used in after.items()
        }
        unused = {import_path(self.draft, folder) for folder in before} - set(needed)
        yield from file.import_edits(
            {path: needed[path] for path in needed if path not in file.imports}, unused
        )

    def _called(self, spec: Node, folder: str) -> str:
        """A file's name for an import. A dot import has none, so a dot and its folder stand in."""
        name = text_of(field(spec, "name"))
        return f".{folder}" if name == "." else name or self._package_in(folder)

    def _references(self, file: GoFile, qualifiers: dict[str, str]) -> Iterator[tuple[str, Node, GoFile]]:
        """The uses of names from the packages involved, each with its qualifier and the declaring file."""
        for written, node in file.uses():
            for qualifier in [written] if written else ["", *filter(_is_bare, qualifiers)]:
                folder = qualifiers.get(qualifier) if qualifier else file.folder
                package = self._package_in(folder) if qualifier and folder is not None else file.package
                owner = self.owners.get((folder, package, text_of(node))) if folder is not None else None
                if not owner or (not qualifier and self.homes[owner.path] == self.homes[file.path]):
                    continue
                # The server tells a package-level name from a local one or a field of the same spelling.
                place = (file.path, node.start_byte)
                found = self.session.locations(place) if self.session and not written else []
                if not found or any(self._declares(at, owner) for at in found):
                    yield qualifier, node, owner

    def _declares(self, place: tuple[str, int], owner: GoFile) -> bool:
        node = owner.root.descendant_for_byte_range(place[1], place[1] + 1)
        return place[0] == owner.path and node is not None and node.type != "field_identifier"

    def _qualifier(self, file: GoFile, target: Package, qualifiers: dict[str, str]) -> str:
        """What the file calls the package: its present name for it, or one that is free."""
        if present := next((name for name, folder in qualifiers.items() if folder == target[0]), None):
            return present
        taken = {text_of(node) for qualifier, node in file.uses() if not qualifier} - set(qualifiers)
        taken |= {
            name for name, folder in qualifiers.items() if any(at == folder for at, _ in self.homes.values())
        }
        return f"{target[1]}pkg" if target[1] in taken else target[1]

    def _check_reachable(self, file: GoFile, node: Node, target: Package) -> None:
        place = self.draft.quote(file.path, node.start_byte)
        if target[1] == "main" or not import_path(self.draft, target[0]):
            raise UnsafeRefactorError(f"This would need a package that cannot be imported: {place}")
        if not text_of(node)[0].isupper():
            self.unexported.append(place)
