"""The values that a type annotation promises."""

import ast

from tree_sitter import Node

from executor.code.refactor.python.names import Entity, Names
from executor.code.refactor.python.project import Module
from executor.code.refactor.python.scopes import dotted_parts
from executor.code.refactor.python.values import Class, Instance, Items, Values, Variable, instances, unique
from executor.code.refactor.syntax import enclosing, field, text_of

_UNINFORMATIVE = {"Any", "object", "Callable", "type", "TypeAlias", "Final", "ClassVar", "ModuleType"}
_WRAPPERS = {"Optional", "Annotated", "Final", "ClassVar", "Required", "NotRequired", "InitVar", "Awaitable"}
_MAPPINGS = ("dict", "mapping", "chainmap")
_SEQUENCES = (
    "list",
    "set",
    "sequence",
    "iterable",
    "iterator",
    "generator",
    "collection",
    "deque",
    "manager",
)
_MAX_DEPTH = 12


def annotated(names: Names, module: Module, node: Node | None) -> Values:
    """The values of the type written at `node`."""
    return _Annotation(names, module, node).read(text_of(node), 0) if node else ()


class _Annotation:
    """Reads one annotation, whose names are looked up where it stands."""

    def __init__(self, names: Names, module: Module, node: Node) -> None:
        self.names = names
        self.module = module
        self.node = node

    def read(self, source: str, depth: int) -> Values:
        try:
            return self._values(ast.parse(f"({source}\n)", mode="eval").body, depth)
        except (SyntaxError, ValueError):
            return ()

    def _values(self, expression: ast.expr, depth: int) -> Values:
        match expression:
            case _ if depth > _MAX_DEPTH:
                return ()
            case ast.Constant(value=str(source)):
                return self.read(source, depth + 1)
            case ast.BinOp(left=left, right=right):
                return unique([self._values(left, depth), self._values(right, depth)])
            case ast.Subscript(value=base, slice=inner):
                arguments = inner.elts if isinstance(inner, ast.Tuple) else [inner]
                return self._generic(base, arguments, depth)
            case ast.Name() | ast.Attribute():
                return self._named(ast.unparse(expression).split("."), depth)
            case ast.Call(func=callee, args=arguments, keywords=keywords):
                if ast.unparse(callee).endswith(("TypeVar", "NewType")):
                    limits = [*arguments[1:], *(word.value for word in keywords if word.arg == "bound")]
                    return unique(self._values(limit, depth + 1) for limit in limits)
        return ()

    def _named(self, parts: list[str], depth: int) -> Values:
        if parts[-1] == "Self" and (cls := enclosing(self.node, "class_definition")):
            return (Instance(Class(self.module, cls)),)
        if parts[-1] in _UNINFORMATIVE:
            return ()
        return unique(
            self._entity(found, depth) for found in self.names.follow(self.module, self.node, parts)
        )

    def _entity(self, entity: Entity | None, depth: int) -> Values:
        """Instances of a class, or whatever a type alias stands for."""
        if (found := instances(self.names.meaning(entity))) or not isinstance(entity, Variable):
            return found
        for binding in self.names.bindings(entity) if depth < _MAX_DEPTH else []:
            if binding.kind == "import":
                return self._entity(self.names.imported(entity.module, binding.node), depth + 1)
            statement = enclosing(binding.node, "assignment", "type_alias_statement")
            if (value := field(statement, "right")) and not dotted_parts(value):
                return _Annotation(self.names, entity.module, value).read(text_of(value), depth + 1)
        return ()

    def _generic(self, base: ast.expr, arguments: list[ast.expr], depth: int) -> Values:
        name = ast.unparse(base).split(".")[-1]
        named = self._values(base, depth)
        slots = tuple(self._values(argument, depth + 1) for argument in arguments)
        if not slots or any(isinstance(value, Instance) for value in named):
            return named
        if name in _WRAPPERS:
            return slots[0]
        if name == "Union":
            return unique(slots)
        if name in ("Callable", "Coroutine"):
            return (Items("callable", slots[-1:]),) if name == "Callable" else slots[-1]
        name = name.lower()
        if name == "type":
            return tuple(value.of for value in slots[0] if isinstance(value, Instance))
        if name == "tuple" and ast.unparse(arguments[-1]) != "...":
            return (Items("tuple", slots),)
        if name.endswith(_MAPPINGS) and len(slots) == 2:
            return (Items("mapping", slots),)
        return (Items("sequence", slots[:1]),) if name.endswith((*_SEQUENCES, "tuple")) else named
