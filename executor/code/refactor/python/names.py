"""What a name means, through scopes and imports."""

import ast
import posixpath
import re
from collections.abc import Sequence
from functools import cache

from tree_sitter import Node

from executor.code.refactor.python.imports import Import, imports_in
from executor.code.refactor.python.project import Module, Project
from executor.code.refactor.python.scopes import (
    Binding,
    binding_at,
    binding_scope,
    dotted_parts,
    parameters_of,
    scope_of,
    split_attribute,
)
from executor.code.refactor.python.values import (
    Class,
    External,
    Function,
    Namespace,
    Values,
    Variable,
    unique,
)
from executor.code.refactor.syntax import (
    ancestors,
    enclosing,
    field,
    identifiers,
    kind_of,
    parent_of,
    text_of,
)

Entity = Variable | Namespace | External


class Names:
    """Looks names up the way the interpreter would."""

    def __init__(self, project: Project) -> None:
        self.project = project
        # Cached for the life of this object only, which is one snapshot of the files.
        self.bindings = cache(self._bindings)
        self._declared = cache(self._find_declared)
        self._star_imports = cache(self._find_star_imports)
        self.public_names = cache(self._public_names)

    def _find_declared(self, variable: Variable) -> tuple[str, list[Binding]]:
        """Any `global` or `nonlocal` statement for the name, and its bindings directly in the scope."""
        statement, found = "", []
        for node in identifiers(variable.scope, variable.module.text, variable.name):
            if kind_of(node.parent) in ("global_statement", "nonlocal_statement"):
                if scope_of(node) == variable.scope and variable.scope.parent:
                    statement = kind_of(node.parent)
            elif (binding := binding_at(node)) and binding_scope(binding) == variable.scope:
                found.append(binding)
        return statement, found

    def _bindings(self, variable: Variable) -> list[Binding]:
        """Everywhere the variable is bound, with `self.name = ...` and assignments under `global`."""
        statement, found = self._declared(variable)
        if statement:
            return []
        if variable.scope.type == "class_definition":
            return found + _instance_bindings(variable)
        if variable.scope.parent or b"global " not in variable.module.text:
            return found
        nodes = identifiers(variable.scope, variable.module.text, variable.name)
        scopes = [scope_of(node) for node in nodes if kind_of(node.parent) == "global_statement"]
        inner = [self._declared(Variable(variable.module, scope, variable.name))[1] for scope in scopes]
        return list(unique([found, *inner]))

    def lookup(self, module: Module, node: Node, name: str) -> Variable | None:
        """The variable that `name` would mean if it stood at `node`."""
        binding = binding_at(node) if node.type == "identifier" else None
        scope = start = binding_scope(binding) if binding else scope_of(node)
        if not binding and _is_type_parameter(node, name):
            return None
        while scope.parent:
            variable = Variable(module, scope, name)
            statement, found = self._declared(variable)
            if statement == "global_statement":
                break
            if scope.type == "class_definition":
                earlier = [b for b in found if b.owner.end_byte <= node.start_byte and not b.only_declares]
                found = [] if scope != start else found if binding else earlier
            if found and not statement:
                return variable
            scope = scope_of(scope)
        return self.global_variable(module, name)

    def global_variable(self, module: Module, name: str, seen: tuple[Module, ...] = ()) -> Variable | None:
        """The module's own variable, or the one that a star import brings in."""
        if name.encode() in module.text and self.bindings(variable := Variable(module, module.root, name)):
            return variable
        return self.starred(module, name, seen)

    def starred(self, module: Module, name: str, seen: tuple[Module, ...] = ()) -> Variable | None:
        """The variable that the module's star imports provide under this name."""
        for source in reversed(self._star_imports(module)):
            public = self.public_names(source)
            exported = not name.startswith("_") if public is None else name in public
            if (
                exported
                and source not in seen
                and (found := self.global_variable(source, name, (*seen, module)))
            ):
                return found
        return None

    def _find_star_imports(self, module: Module) -> list[Module]:
        if not re.search(rb"import\s*\*", module.text):
            return []
        locations = [found.location for found in imports_in(module) if found.items[-1].parts == ("*",)]
        return [file for at in locations if at is not None for file in self.project.files_at(at)[:1]]

    def _public_names(self, module: Module) -> frozenset[str] | None:
        """The names in `__all__`; None if there is none, or it is not one plain list."""
        nodes = identifiers(module.root, module.text, "__all__")
        try:
            (statement,) = [parent_of(node) for node in nodes]
            return frozenset(ast.literal_eval(text_of(field(statement, "right"))))
        except (ValueError, SyntaxError, TypeError):
            return None

    def member(self, location: str, name: str) -> Variable | Namespace | None:
        """What `name` is as an attribute of a module: a variable, or else a submodule."""
        for module in self.project.files_at(location):
            if variable := self.global_variable(module, name):
                return variable
        return self.submodule(location, name)

    def submodule(self, location: str, name: str) -> Namespace | None:
        """The module or package called `name` in a package."""
        inner = posixpath.join(location, name)
        return Namespace(inner) if inner in self.project.locations else None

    def imported(self, module: Module, node: Node) -> Entity | None:
        """What the import item around `node` refers to; None if it is missing from the repository."""
        statement = Import(module, enclosing(node, "import_statement", "import_from_statement") or node)
        if not (item := statement.item_at(node.start_byte)):
            return None
        if not statement.source:
            parts = item.parts if item.alias else item.parts[:1]
            root = self.project.root_for(module, item.parts)
            return External(".".join(parts)) if root is None else Namespace(posixpath.join(root, *parts))
        if (location := statement.location) is None:
            return None if statement.level else External(".".join(statement.parts + item.parts))
        if location == module.location:
            return self.submodule(location, item.parts[0]) or self.member(location, item.parts[0])
        return self.member(location, item.parts[0])

    def meaning(self, entity: Entity | None, seen: tuple[Variable, ...] = ()) -> Values:
        """The modules, classes and functions behind an entity, through imports and plain aliases."""
        if not isinstance(entity, Variable):
            return (entity,) if entity else ()
        if entity in seen:
            return ()
        seen = (*seen, entity)
        return unique(self._bound_meaning(entity.module, binding, seen) for binding in self.bindings(entity))

    def _bound_meaning(self, module: Module, binding: Binding, seen: tuple[Variable, ...]) -> Values:
        if binding.kind in ("class", "def"):
            return (
                Class(module, binding.owner) if binding.kind == "class" else Function(module, binding.owner),
            )
        if binding.kind == "import":
            return self.meaning(self.imported(module, binding.node), seen)
        value = field(binding.owner, "right")
        if binding.kind == "assign" and value and not binding.unpacked and (parts := dotted_parts(value)):
            return unique(self.meaning(entity, seen) for entity in self.follow(module, value, parts, seen))
        return ()

    def follow(
        self, module: Module, node: Node, parts: Sequence[str], seen: tuple[Variable, ...] = ()
    ) -> tuple[Entity, ...]:
        """What the dotted name `parts` would refer to if it stood at `node`."""
        found: tuple[Entity, ...] = (self.lookup(module, node, parts[0]) or External(f"builtins.{parts[0]}"),)
        for name in parts[1:]:
            found = unique(self.step(self.meaning(entity, seen), name) for entity in found)
        return found

    def step(self, values: Values, name: str) -> list[Entity]:
        """The attribute `name` of modules, and of classes that define it themselves."""
        found: list[Entity] = []
        for value in values:
            if isinstance(value, External):
                found.append(External(f"{value.dotted}.{name}"))
            elif isinstance(value, Namespace) and (member := self.member(value.location, name)):
                found.append(member)
            elif isinstance(value, Class) and self.bindings(own := Variable(value.module, value.node, name)):
                found.append(own)
        return found

    def resolve(self, module: Module, node: Node, parts: Sequence[str]) -> Values:
        """The meaning of a dotted name at `node`."""
        return unique(self.meaning(entity) for entity in self.follow(module, node, parts)) if parts else ()

    def describe(self, variable: Variable) -> str:
        """The variable's name and where it is first bound, for messages."""
        first = next(iter(self.bindings(variable)), None)
        node = first.node if first else variable.scope
        return f"{variable.qualified} ({variable.module.where(node.start_byte)})"


def _instance_bindings(variable: Variable) -> list[Binding]:
    """Assignments to the attribute through a method's first parameter."""
    found = []
    for node in identifiers(variable.scope, variable.module.text, variable.name):
        split = split_attribute(node.parent)
        if not split or split[0] == node or not (binding := binding_at(parent_of(node))):
            continue
        methods = (up for up in ancestors(node) if up.type == "function_definition")
        method = next((up for up in methods if scope_of(up).type == "class_definition"), None)
        first = parameters_of(method)[:1] if method and scope_of(method) == variable.scope else []
        if first and text_of(first[0]) == text_of(split[0]):
            found.append(binding)
    return found


def _is_type_parameter(node: Node, name: str) -> bool:
    """Whether a surrounding `def f[T]` or `class C[T]` declares the name."""
    lists = (text_of(declared) for up in ancestors(node) if (declared := field(up, "type_parameters")))
    return any(re.search(rf"[\[,]\s*\**{re.escape(name)}\b", text) for text in lists)
