"""Every use of a name in the repository, with the variables that each use refers to."""

import builtins
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from tree_sitter import Node

from executor.code.refactor.python import flow
from executor.code.refactor.python.imports import STATEMENTS, Import
from executor.code.refactor.python.inference import Inference
from executor.code.refactor.python.names import Entity
from executor.code.refactor.python.project import Module
from executor.code.refactor.python.scopes import (
    arguments_of,
    binding_at,
    dotted_parts,
    parameters_of,
    split_attribute,
    string_value,
)
from executor.code.refactor.python.strings import Strings, spelled_at
from executor.code.refactor.python.values import Class, Foreign, Instance, Items, Values, Variable, unique
from executor.code.refactor.syntax import (
    field,
    identifiers,
    kind_of,
    node_at,
    parent_of,
    parts_of,
    text_of,
    words,
)

Kind = Literal["name", "import", "attribute", "keyword", "string"]


@dataclass(frozen=True)
class Reference:
    """One use of a name. With several targets, they can only be renamed together.

    An "import" is the `x` of `from m import x`, seen from `m`; without an alias the same bytes are
    also a "name" that is bound. `unknown` marks an attribute of something whose type is not known.
    """

    module: Module
    start: int
    kind: Kind
    targets: tuple[Variable, ...]
    unknown: bool = False

    @property
    def node(self) -> Node:
        """The identifier, or the text of the string."""
        return node_at(self.module.root, self.start)


def _variables(entities: list[Entity | None] | tuple[Entity | None, ...]) -> tuple[Variable, ...]:
    return unique([[entity for entity in entities if isinstance(entity, Variable)]])


def _builtin_lineage(dotted: str) -> list[str]:
    found = getattr(builtins, dotted.removeprefix("builtins."), None)
    return [cls.__name__ for cls in getattr(found, "__mro__", ())]


class References:
    """Finds the uses of one name."""

    def __init__(self, inference: Inference, name: str) -> None:
        self.inference = inference
        self.names = inference.names
        self.strings = Strings(inference)
        self.name = name

    def everywhere(self) -> list[Reference]:
        """All uses, in the order of paths and offsets."""
        found = [
            use for module in self.inference.project.mentioning(self.name) for use in self.within(module)
        ]
        for module, offset, targets in self.strings.entry_point_targets(self.name):
            found.append(Reference(module, offset, "string", tuple(targets)))
        return found

    def within(self, module: Module) -> Iterator[Reference]:
        """The uses in one module."""
        for offset in words(module.text, self.name):
            node = node_at(module.root, offset)
            if node.type == "identifier" and text_of(node) == self.name:
                yield from self._identifier(module, node)
            elif (word := spelled_at(module, offset, self.name)) and (targets := self.strings.targets(word)):
                yield Reference(module, offset, "string", tuple(targets))

    def plain_names(self, module: Module) -> Iterator[Reference]:
        """Only the uses that scope alone decides, which need no inference."""
        for node in identifiers(module.root, module.text, self.name):
            parent = parent_of(node)
            is_keyword = parent.type in ("keyword_argument", "keyword_pattern") and parent.child(0) == node
            is_path = parent.type == "dotted_name" and not binding_at(node)
            if not is_keyword and not is_path and flow.whole_reference(node) == node:
                yield self._name(module, node)

    def _identifier(self, module: Module, node: Node) -> Iterator[Reference]:
        parent = parent_of(node)
        if (whole := flow.whole_reference(node)) != node and (split := split_attribute(whole)):
            yield self._attribute(module, node, self.inference.infer(module, split[0]))
        elif parent.type in ("keyword_argument", "keyword_pattern") and parent.child(0) == node:
            yield Reference(module, node.start_byte, "keyword", self._keyword(module, parent))
        elif parent.type != "dotted_name":
            yield self._name(module, node)
        elif "import" in kind_of(parent.parent):
            yield from self._imported(module, node)
        elif before := [text_of(part) for part in parts_of(parent) if part.end_byte < node.start_byte]:
            yield self._attribute(module, node, self.names.resolve(module, parent, before))
        else:
            yield self._name(module, node)

    def _name(self, module: Module, node: Node) -> Reference:
        return Reference(
            module, node.start_byte, "name", _variables([self.names.lookup(module, node, self.name)])
        )

    def _imported(self, module: Module, node: Node) -> Iterator[Reference]:
        owner = parent_of(parent_of(node))
        statement = Import(module, owner if owner.type in STATEMENTS else parent_of(owner))
        if statement.source and statement.item_at(node.start_byte):
            yield Reference(
                module, node.start_byte, "import", _variables([self.names.imported(module, node)])
            )
        if binding_at(node):
            yield self._name(module, node)

    def _attribute(self, module: Module, node: Node, receivers: Values) -> Reference:
        members = unique(self.inference.members(receiver, self.name) for receiver in receivers)
        settled = bool(members) or any(self._is_not_ours(receiver) for receiver in receivers)
        return Reference(module, node.start_byte, "attribute", _variables(members), unknown=not settled)

    def _is_not_ours(self, receiver: object) -> bool:
        """Whether the attribute, which no class here defines for this object, comes from outside."""
        if isinstance(receiver, Instance):
            return not self.inference.classes.inherited(receiver.of, "__getattr__")
        if isinstance(receiver, Foreign):
            return not self._may_be_subclassed(receiver.declared)
        return isinstance(receiver, Items)

    def _may_be_subclassed(self, declared: str) -> bool:
        """Whether something declared as, say, `Exception` may be of a class here that adds the attribute."""
        package, _, name = declared.rpartition(".")
        if package != "builtins" or hasattr(getattr(builtins, name, None), self.name):
            return False
        classes = self.inference.classes
        bases = unique(map(classes.external_bases, classes.having(self.name)))
        return any(name in _builtin_lineage(base) for base in bases)

    def _keyword(self, module: Module, keyword: Node) -> tuple[Variable, ...]:
        call = parent_of(parent_of(keyword))
        if keyword.type == "keyword_pattern":
            parts = [text_of(part) for part in parts_of(call.child(0))]
            return self._members(self.names.resolve(module, call, parts))
        if call.type != "call":
            return ()
        callees = self.inference.callees(module, call)
        parameters = [
            Variable(callee.module, callee.node, self.name)
            for callee in callees
            if self.name in map(text_of, parameters_of(callee.node))
        ]
        return tuple(parameters) or self._members(self._initialized(module, call, bool(callees)))

    def _initialized(self, module: Module, call: Node, has_signature: bool) -> Values:
        """The objects whose attributes a call's keywords set."""
        function = field(call, "function")
        first = next(iter(arguments_of(call)[0]), None)
        callee = self.strings.callee(module, call)
        if (split := split_attribute(function)) and split[1] in ("_replace", "model_construct"):
            return self.inference.infer(module, split[0])
        if callee.endswith("patch.multiple") and (path := string_value(first)):
            return self.strings.at_path(module, tuple(path.split(".")))
        if callee.endswith(("dataclasses.replace", "copy.replace", ".evolve", "patch.multiple")):
            return self.inference.infer(module, first)
        classes = (
            self.inference.infer(module, function) if dotted_parts(function) and not has_signature else ()
        )
        return tuple(value for value in classes if isinstance(value, Class))

    def _members(self, owners: Values) -> tuple[Variable, ...]:
        return _variables(unique(self.inference.members(owner, self.name) for owner in owners))
