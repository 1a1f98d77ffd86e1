"""move_file for Rust: the `mod` declaration follows the file, and paths follow the module."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator

from tree_sitter import Node

from executor.code.refactor.cargo import Crate, crates
from executor.code.refactor.declarations import is_name
from executor.code.refactor.draft import (
    Draft,
    Edit,
    insert,
    line_end,
    line_start,
    newline_of,
    replace,
)
from executor.code.refactor.errors import InvalidNameError, NameCollisionError, UnsafeRefactorError, listing
from executor.code.refactor.moves.rust_modules import (
    ModuleFile,
    ModulePath,
    attributes_of,
    module_files,
    visibility_of,
)
from executor.code.refactor.moves.rust_paths import PathRewriter
from executor.code.refactor.servers.session import Session
from executor.code.refactor.syntax import descendants, field, identifiers, parts_of, text_of, words

_INCLUDE = re.compile(rb'\binclude(?:_str|_bytes)?!\s*\(\s*"([^"/][^"]*)"')


def move(draft: Draft, session: Session | None, moves: dict[str, str]) -> None:
    """Move files. A module takes the folder of its child modules with it."""
    for source, target in sorted(
        moves.items(), key=lambda pair: (pair[0].count("/"), not pair[0].endswith("/mod.rs"))
    ):
        if draft.exists(source):
            _move_one(draft, session, source, target)


def _move_one(draft: Draft, session: Session | None, source: str, target: str) -> None:
    trees = [(crate, module_files(draft, crate)) for crate in crates(draft)]
    homes = [(crate, files, file) for crate, files in trees for file in files if file.path == source]
    if not homes or not homes[0][2].module:
        _move_root(draft, [files for _, files, _ in homes], source, target)
        return
    edits: set[Edit] = set()
    created: dict[str, str] = {}
    for crate, files, file in homes:
        new = _module_at(files[0], target)
        if new != file.module:
            _check_place(draft, files, file, new)
            edits.update(_Declarations(draft, files, file, new, created).edits())
            edits.update(_path_edits(draft, trees, crate, file.module, new))
    moved = ModuleFile(target, new)
    inside = [path for path in draft.paths() if path.startswith(f"{file.folder}/")]
    moves = {path: moved.folder + path[len(file.folder) :] for path in inside} | {source: target}
    moves = {old: to for old, to in moves.items() if old != to}
    edits.update(_include_edits(draft, moves))

    watched = {file.module[-1], *new, "super", "crate"}
    paths = [path for path in draft.paths((".rs",)) if path in moves or path in {edit.path for edit in edits}]
    before = _unresolved(session, paths, watched)
    draft.apply(edits)
    for old, to in moves.items():
        draft.move(old, to)
    for path, text in created.items():
        draft.write(path, text.encode())
    after = _unresolved(session, [moves.get(path, path) for path in paths], watched)
    if after.total() > before.total():
        raise UnsafeRefactorError(f"These references would lead nowhere:{listing(after - before)}")


def _move_root(draft: Draft, trees: list[list[ModuleFile]], source: str, target: str) -> None:
    """Move a file that is no crate's module. A crate's root must remain one."""
    draft.apply(_include_edits(draft, {source: target}))
    draft.move(source, target)
    now = [module_files(draft, crate) for crate in crates(draft) if crate.root == target]
    if trees and [len(files) for files in now[:1]] != [len(trees[0])]:
        raise UnsafeRefactorError(
            f"{source} is the root of a crate, which Cargo would not find whole at {target}."
        )


def _module_at(root: ModuleFile, target: str) -> ModulePath:
    prefix = f"{root.folder}/" if root.folder else ""
    if not target.startswith(prefix):
        raise UnsafeRefactorError(
            f"{target} is outside the crate in {prefix}; a module cannot change crates."
        )
    names = tuple(target[len(prefix) :].removesuffix(".rs").removesuffix("/mod").split("/"))
    if bad := [name for name in names if not is_name("rust", name)]:
        raise InvalidNameError(f"{bad[0]!r} is not a valid name for a Rust module.")
    return names


def _check_place(draft: Draft, files: list[ModuleFile], file: ModuleFile, new: ModulePath) -> None:
    if rival := next((other for other in files if other.module == new), None):
        raise NameCollisionError(f"The module {'::'.join(new)} would collide with {rival.path}.")
    if new[: len(file.module)] == file.module:
        raise UnsafeRefactorError(f"The module {file.module[-1]} cannot move into itself.")
    parent = file.module[:-1]
    if new[: len(parent)] != parent:
        items = [item for item in parts_of(draft.parsed(file.declared_in)) if item != file.declaration]
        private = [
            text_of(field(item, "name")) for item in items if field(item, "name") and not visibility_of(item)
        ]
        root, text = draft.parsed(file.path), draft.text(file.path)
        if used := [name for name in private if name != "tests" and identifiers(root, text, name)]:
            raise UnsafeRefactorError(
                f"{file.path} uses {', '.join(used)}, private to {file.declared_in}. Make that pub(crate)."
            )


def _path_edits(
    draft: Draft,
    trees: list[tuple[Crate, list[ModuleFile]]],
    home: Crate,
    old: ModulePath,
    new: ModulePath,
) -> Iterator[Edit]:
    for crate, files in trees:
        names = (
            ["crate", "$crate"]
            if crate is home
            else [n for n, root in crate.uses.items() if root == home.root]
        )
        for file in files if names else []:
            yield from PathRewriter(
                draft, file.path, file.module if crate is home else None, names, old, new
            ).edits()


def _include_edits(draft: Draft, moves: dict[str, str]) -> Iterator[Edit]:
    for source, target in moves.items():
        for match in _INCLUDE.finditer(draft.text(source)):
            included = posixpath.normpath(posixpath.join(posixpath.dirname(source), match[1].decode()))
            path = posixpath.relpath(f"/{moves.get(included, included)}", posixpath.dirname(f"/{target}"))
            yield Edit(source, *match.span(1), path)


def _unresolved(session: Session | None, paths: list[str], watched: set[str]) -> Counter[str]:
    """The lines with a path through one of the watched names that the server cannot follow."""
    if not session:
        return Counter()
    session.sync()
    lines = set()
    for path in paths:
        text = session.draft.text(path)
        starts = {line_start(text, offset) for word in watched for offset in words(text, word)}
        for node in descendants(session.draft.parsed(path), "identifier", "type_identifier"):
            in_path = b"::" in (
                text[node.start_byte - 2 : node.start_byte],
                text[node.end_byte : node.end_byte + 2],
            )
            line = line_start(text, node.start_byte)
            if in_path and line in starts and not session.locations((path, node.start_byte)):
                lines.add(session.draft.quote(path, line))
    return Counter(sorted(lines))


class _Declarations:
    """Moves `mod name;` to the new parent, declaring any modules on the way that do not exist yet."""

    def __init__(
        self,
        draft: Draft,
        files: list[ModuleFile],
        file: ModuleFile,
        new: ModulePath,
        created: dict[str, str],
    ) -> None:
        assert file.declaration
        self.draft = draft
        self.by_module = {other.module: other for other in files}
        self.file, self.node, self.new, self.created = file, file.declaration, new, created
        self.text = draft.text(file.declared_in)
        self.visibility = "pub" if text_of(visibility_of(self.node)) == "pub" else "pub(crate)"
        self.attributes = [text_of(node).rstrip() for node in attributes_of(self.node)]

    def edits(self) -> Iterator[Edit]:
        """The edits to files that exist. New files are put in `created`."""
        if self.new[:-1] == self.file.module[:-1]:
            yield replace(self.file.declared_in, field(self.node, "name") or self.node, self.new[-1])
            return
        start = line_start(self.text, [*attributes_of(self.node), self.node][0].start_byte)
        here = ""
        for depth in range(1, len(self.new) + 1):
            module = self.new[:depth]
            parent = self.by_module.get(module[:-1])
            if existing := self.by_module.get(module):
                yield from self._widen(existing)
            elif not parent:
                self.created[self._new_file(module[:-1])] = self._declare(module)
            elif parent.path == self.file.declared_in:
                here = self._declare(module)
            else:
                yield self._add_to(parent.path, self._declare(module))
        yield Edit(self.file.declared_in, start, line_end(self.text, self.node.end_byte), here)

    def _declare(self, module: ModulePath) -> str:
        kept = (
            self.attributes
            if module == self.new
            else [line for line in self.attributes if "macro_use" in line]
        )
        visibility = (
            text_of(visibility_of(self.node)) if module[:-1] == self.file.module[:-1] else self.visibility
        )
        return "".join(
            line + newline_of(self.text) for line in [*kept, f"{visibility} mod {module[-1]};".lstrip()]
        )

    def _new_file(self, module: ModulePath) -> str:
        """`name.rs` or `name/mod.rs`, whichever style the crate uses."""
        stem = posixpath.join(self.by_module[()].folder, *module)
        files = self.by_module.values()
        named = any(not file.declared_in.endswith("/mod.rs") for file in files if len(file.module) > 1)
        path = f"{stem}.rs" if named else f"{stem}/mod.rs"
        if self.draft.exists(path):
            raise NameCollisionError(f"{path} exists, but no `mod` declaration makes it part of the crate.")
        return path

    def _widen(self, file: ModuleFile) -> Iterator[Edit]:
        """Let those who could reach the moved module go through a module on its new path."""
        assert file.declaration
        current = visibility_of(file.declaration)
        is_seen_anyway = (
            self.file.module[: len(file.module) - 1] == file.module[:-1] and self.visibility != "pub"
        )
        if is_seen_anyway or text_of(current) in ("pub", self.visibility):
            return
        start = file.declaration.start_byte
        yield Edit(file.declared_in, start, current.end_byte + 1 if current else start, f"{self.visibility} ")

    def _add_to(self, path: str, lines: str) -> Edit:
        text, root = self.draft.text(path), self.draft.parsed(path)
        items: list[Node] = [node for node in parts_of(root) if not node.type.endswith("attribute_item")]
        modules = [item for item in items if item.type == "mod_item" and not field(item, "body")]
        lines = re.sub(r"\r?\n", newline_of(text), lines)
        if items and not modules:
            first = [*attributes_of(items[0]), items[0]][0]
            return insert(path, line_start(text, first.start_byte), lines + newline_of(text))
        end = line_end(text, modules[-1].end_byte) if modules else len(text)
        return insert(path, end, lines if text[:end].endswith(b"\n") or not end else newline_of(text) + lines)
