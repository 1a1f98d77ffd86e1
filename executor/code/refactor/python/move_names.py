"""Rewrites the dotted names in code that spell out a moved module: `import a.b` and `a.b.f()`."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass

from tree_sitter import Node

from executor.code.refactor.draft import Edit, replace
from executor.code.refactor.errors import NameCollisionError
from executor.code.refactor.python.imports import Import, Imported, spell
from executor.code.refactor.python.inference import Inference
from executor.code.refactor.python.move_imports import statements_after
from executor.code.refactor.python.project import Module, is_within, parts_below
from executor.code.refactor.python.relocation import Relocation
from executor.code.refactor.python.scopes import binding_at
from executor.code.refactor.python.strings import Strings, spelled_at
from executor.code.refactor.python.values import Namespace, Variable
from executor.code.refactor.syntax import node_at, words

_STEP = re.compile(rb"\s*\.\s*([\w\x80-\xff]+)")


@dataclass(frozen=True)
class Chain:
    """A use of an imported module, as far as it goes on through submodules: the `a.b` of `a.b.f()`."""

    start: int
    end: int
    node: Node
    parts: tuple[str, ...]
    location: str


def chains(inference: Inference, variable: Variable, head: str) -> list[Chain]:
    """The uses of a variable that holds the module at `head`, in code and in quoted annotations."""
    module, names, strings = variable.module, inference.names, Strings(inference)
    found = []
    for start in words(module.text, variable.name, variable.scope.start_byte, variable.scope.end_byte):
        node = node_at(module.root, start)
        word = spelled_at(module, start, variable.name)
        if word and (word.before or not strings.is_annotation(module, word.string)):
            continue
        if not word and not _is_use(node):
            continue
        if names.lookup(module, node, variable.name) != variable:
            continue
        end, parts, location = start + len(variable.name.encode()), [variable.name], head
        while step := _STEP.match(module.text, end):
            name = step[1].decode()
            inner = names.submodule(location, name)
            # A package's own variable of that name is kept up to date where it is bound.
            if not inner or (
                names.member(location, name) != inner and not _imports_path(inference, variable, inner)
            ):
                break
            end, parts, location = step.end(), [*parts, name], inner.location
        found.append(Chain(start, end, node, tuple(parts), location))
    return found


def _is_use(node: Node) -> bool:
    parent = node.parent
    if node.type != "identifier" or not parent or binding_at(node):
        return False
    if parent.type == "dotted_name":
        return parent.child(0) == node and "import" not in (parent.parent or parent).type
    is_attribute = node.prev_sibling is not None and node.prev_sibling.type == "."
    return not is_attribute and not (parent.type == "keyword_argument" and parent.child(0) == node)


def _imports_path(inference: Inference, variable: Variable, inner: Namespace) -> bool:
    """Whether the variable comes from `import a.b.c` with `inner` on that path, and that is what it holds."""
    for binding in inference.names.bindings(variable):
        item = Import(variable.module, binding.owner).item_at(binding.node.start_byte)
        location = inference.project.resolve(variable.module, item.parts) if item else None
        if binding.owner.type == "import_statement" and location and is_within(location, inner.location):
            member = inference.names.member(*posixpath.split(inner.location))
            return inference.names.meaning(member) == (inner,)
    return False


class ModuleUses:
    """The edits for one variable that an import binds to a module."""

    def __init__(self, inference: Inference, relocation: Relocation, variable: Variable, head: str) -> None:
        self.inference = inference
        self.relocation = relocation
        self.variable = variable
        self.module: Module = variable.module
        self.head = head
        self.chains = chains(inference, variable, head)
        self.statements = [
            (statement, item)
            for binding in inference.names.bindings(variable)
            if binding.kind == "import"
            and (item := (statement := Import(self.module, binding.owner)).item_at(binding.node.start_byte))
        ]
        # `import a.b` binds `a`, so its uses are spelled in full; any other import gives a local name.
        self.spelled_in_full = all(not found.source and not item.alias for found, item in self.statements)

    def edits(self, may_rebind: bool) -> Iterator[Edit]:
        """Follow the move. Unless `may_rebind`, other modules rely on the variable's name."""
        imported: list[tuple[str, ...]] = []
        keep_name = self.spelled_in_full and self._needs_alias(may_rebind)
        for statement, item in self.statements:
            if not statement.source:
                parts = self._new_path(item)
                imported += [] if item.alias or keep_name else [parts]
                if parts != item.parts:
                    alias = item.bound if keep_name else item.alias
                    yield replace(self.module.path, item.node, spell(".".join(parts), alias))
        missing = []
        for chain in self.chains:
            parts, needs = self._respelled(chain, self.spelled_in_full and not keep_name)
            if parts != chain.parts:
                yield Edit(self.module.path, chain.start, chain.end, ".".join(parts))
            if needs and not self._is_imported(chain, parts, imported):
                imported.append(parts)
                missing.append(f"import {'.'.join(parts)}")
        for top in dict.fromkeys(parts[0] for parts in imported):
            if top != self.variable.name and self._is_taken(top):
                raise NameCollisionError(
                    f"{self.module.path} would have to import {top}, but uses that name for something else. "
                    "Rename that first."
                )
        yield from statements_after(self.module, self.statements[0][0].node, missing)

    def _new_path(self, item: Imported) -> tuple[str, ...]:
        location = self.inference.project.resolve(self.module, item.parts)
        return (
            item.parts
            if location is None
            else tuple(self.relocation.absolute(self.module, location, item.parts))
        )

    def _needs_alias(self, may_rebind: bool) -> bool:
        """Whether `import old` must become `import new as old`."""
        items = [item for _, item in self.statements]
        if any(len(item.parts) > 1 for item in items):
            return False
        top = self._new_path(items[0])[0]
        shared = len(self.inference.names.bindings(self.variable)) > len(items)
        return top != self.variable.name and (shared or not may_rebind or self._is_taken(top))

    def _respelled(self, chain: Chain, in_full: bool) -> tuple[tuple[str, ...], bool]:
        """The chain afterwards, and whether it is now an absolute name that must be imported."""
        target, head = self.relocation.place(chain.location), self.relocation.place(self.head)
        if not in_full and is_within(target, head):
            return (chain.parts[0], *parts_below(target, head)), False
        written = chain.parts if self.spelled_in_full else ()
        return tuple(self.relocation.absolute(self.module, chain.location, written)), True

    def _is_imported(self, chain: Chain, parts: tuple[str, ...], imported: list[tuple[str, ...]]) -> bool:
        """Whether the imports make the chain work. A submodule that was loaded elsewhere still is."""
        was_imported_here = any(item.parts[: len(chain.parts)] == chain.parts for _, item in self.statements)
        needed = parts if was_imported_here else parts[:1]
        return any(other[: len(needed)] == needed for other in imported)

    def _is_taken(self, top: str) -> bool:
        """Whether `top` means anything but that package where the variable is used."""
        names = self.inference.names
        for node in [*(chain.node for chain in self.chains), self.statements[0][0].node]:
            other = names.lookup(self.module, node, top)
            if other and any(
                binding.owner.type != "import_statement" or binding.node.prev_sibling
                for binding in names.bindings(other)
            ):
                return True
        return False
