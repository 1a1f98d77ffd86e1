"""Import statements, taken apart."""

from collections.abc import Iterator
from dataclasses import dataclass

from tree_sitter import Node

from executor.code.refactor.python.project import Module
from executor.code.refactor.syntax import field, node_at, parent_of, parts_of, text_of, words

STATEMENTS = ("import_statement", "import_from_statement")


@dataclass(frozen=True)
class Imported:
    """One item of an import: `a.b`, `a.b as c` or `*`."""

    node: Node
    parts: tuple[str, ...]
    alias: str

    @property
    def bound(self) -> str:
        """The name that the item defines."""
        return self.alias or self.parts[0]


@dataclass(frozen=True)
class Import:
    """An import statement. `source` is what follows `from`, if anything does."""

    module: Module
    node: Node

    @property
    def source(self) -> Node | None:
        """The node after `from`."""
        return field(self.node, "module_name")

    @property
    def level(self) -> int:
        """The number of leading dots."""
        name = "".join(text_of(self.source).split())
        return len(name) - len(name.lstrip("."))

    @property
    def parts(self) -> tuple[str, ...]:
        """The names after `from` and its dots."""
        return _split(self.source)

    @property
    def location(self) -> str | None:
        """Where the module after `from` is in the repository."""
        return self.module.project.resolve(self.module, self.parts, self.level)

    @property
    def items(self) -> list[Imported]:
        """What is imported."""
        nodes = [node for node in parts_of(self.node) if node != self.source]
        return [
            Imported(node, _split(field(node, "name") or node), text_of(field(node, "alias")))
            for node in nodes
        ]

    @property
    def top_names(self) -> list[str]:
        """The top-level modules that an absolute import names."""
        return [] if self.level else [(self.parts or item.parts)[0] for item in self.items]

    def item_at(self, offset: int) -> Imported | None:
        """The item that covers a byte offset."""
        return next(
            (item for item in self.items if item.node.start_byte <= offset < item.node.end_byte), None
        )


def _split(node: Node | None) -> tuple[str, ...]:
    return tuple(text_of(node).replace(".", " ").replace("\\", " ").split())


def imports_in(module: Module) -> Iterator[Import]:
    """Every import of the module, at any depth."""
    for offset in words(module.text, "import"):
        keyword = node_at(module.root, offset)
        if keyword.type == "import" and parent_of(keyword).type in STATEMENTS:
            yield Import(module, parent_of(keyword))


def spell(name: str, alias: str) -> str:
    """An import item that binds `alias`, without a needless `as`."""
    return name if alias in ("", name) else f"{name} as {alias}"


def import_line(source: str, items: list[str]) -> str:
    """`from source import items`, or a plain `import` when there is no source."""
    return f"from {source} import {', '.join(items)}" if source else f"import {', '.join(items)}"
