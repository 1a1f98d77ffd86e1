"""A Rust crate's tree of modules, and the paths in its source that go through them."""

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass

from tree_sitter import Node

from executor.code.refactor.cargo import Crate
from executor.code.refactor.draft import Draft
from executor.code.refactor.syntax import ancestors, descendants, field, kind_of, node_at, parts_of, text_of

ModulePath = tuple[str, ...]
"""The names from the crate's root down to a module."""


@dataclass(frozen=True)
class ModuleFile:
    """A file of a crate. `declaration` is its `mod name;` in the file `declared_in`; a root has none."""

    path: str
    module: ModulePath
    declared_in: str = ""
    declaration: Node | None = None

    @property
    def folder(self) -> str:
        """Where the files of its child modules are."""
        is_index = not self.module or posixpath.basename(self.path) == "mod.rs"
        return posixpath.dirname(self.path) if is_index else self.path.removesuffix(".rs")


def module_files(draft: Draft, crate: Crate) -> list[ModuleFile]:
    """The files that `mod name;` declarations reach from the crate's root."""
    found = [ModuleFile(crate.root, ())]
    for file in found:
        for node in descendants(draft.parsed(file.path), "mod_item"):
            names = (*inline_modules(node), text_of(field(node, "name")).removeprefix("r#"))
            stem = posixpath.join(file.folder, *names)
            paths = [path for path in (f"{stem}.rs", f"{stem}/mod.rs") if draft.exists(path)]
            if paths and not field(node, "body") and paths[0] != crate.root:
                found.append(ModuleFile(paths[0], file.module + names, file.path, node))
    return found


def inline_modules(node: Node) -> ModulePath:
    """The `mod name { ... }` blocks around a node, outermost first."""
    return tuple(text_of(field(up, "name")) for up in ancestors(node) if up.type == "mod_item")[::-1]


def attributes_of(item: Node) -> list[Node]:
    """The attributes and doc comments that stand before an item."""
    found: list[Node] = []
    while (above := item.prev_sibling) and (
        above.type == "attribute_item" or text_of(above).startswith("///")
    ):
        found.insert(0, item := above)
    return found


def visibility_of(item: Node) -> Node | None:
    """The item's `pub` or `pub(...)`."""
    return next((part for part in parts_of(item) if part.type == "visibility_modifier"), None)


@dataclass(frozen=True)
class WrittenPath:
    """A path up to one of its segments: `inline` is the run of `a::b` tokens that ends with it, and
    `outer` is what the enclosing `use` lists put before that."""

    outer: tuple[str, ...]
    inline: tuple[Node, ...]

    @property
    def names(self) -> tuple[str, ...]:
        """All segments."""
        return (*self.outer, *map(text_of, self.inline))


def path_to(root: Node, text: bytes, segment: Node) -> WrittenPath:
    """The path that ends at a segment. It goes by tokens, so that it works inside macro calls too."""
    inline = [segment]
    while (
        (before := text[max(0, inline[0].start_byte - 200) : inline[0].start_byte]).rstrip().endswith(b"::")
    ):
        gap = len(before) - len(before.rstrip()[:-2].rstrip())
        previous = node_at(root, inline[0].start_byte - gap - 1)
        if not text_of(previous).lstrip("$").isidentifier() or previous.type == "use":
            break
        inline.insert(0, previous)
    lists = [
        up for up in ancestors(segment) if up.type == "use_list" and kind_of(up.parent) == "scoped_use_list"
    ]
    prefixes = [text_of(field(up.parent, "path")) for up in reversed(lists)]
    return WrittenPath(
        tuple(name for prefix in prefixes for name in prefix.replace("::", " ").split()), tuple(inline)
    )


def continues(text: bytes, segment: Node) -> bool:
    """Whether `::` and another segment follow."""
    after = text[segment.end_byte : segment.end_byte + 200].lstrip()
    return after.startswith(b"::") and not after[2:].lstrip().startswith(b"<")


def resolve(names: tuple[str, ...], here: ModulePath, crate_names: set[str]) -> ModulePath | None:
    """The module that a path leads to from `here`, if it names children and not imports."""
    if names and names[0] in crate_names:
        here, names = (), names[1:]
    for name in names:
        if name == "super" and not here:
            return None
        here = here[:-1] if name == "super" else here if name == "self" else (*here, name)
    return here


def use_items(root: Node) -> Iterator[Node]:
    """The last segment of everything that the file's `use` declarations import by its own name."""
    for declaration in descendants(root, "use_declaration"):
        for node in descendants(declaration, "identifier"):
            whole = (
                node.parent if kind_of(node.parent) == "scoped_identifier" and not node.next_sibling else node
            )
            if whole and kind_of(whole.parent) in ("use_declaration", "use_list"):
                yield node
