"""What an expression evaluates to: enough type inference to tell whose attribute `x.name` is."""

from collections.abc import Callable, Hashable
from functools import cache, partial

from tree_sitter import Node

from executor.code.refactor.python import containers, flow
from executor.code.refactor.python.annotations import annotated
from executor.code.refactor.python.classes import Classes
from executor.code.refactor.python.fixtures import parametrized, requested_fixture
from executor.code.refactor.python.names import Entity, Names
from executor.code.refactor.python.project import Module, Project
from executor.code.refactor.python.scopes import (
    COMPREHENSIONS,
    Binding,
    arguments_of,
    decorators_of,
    parameters_of,
    scope_of,
    split_attribute,
    string_value,
)
from executor.code.refactor.python.values import (
    Class,
    External,
    Foreign,
    Function,
    Instance,
    Items,
    Namespace,
    Super,
    Value,
    Values,
    Variable,
    instances,
    sequence,
    unique,
)
from executor.code.refactor.syntax import enclosing, field, kind_of, parts_of, text_of

_MAX_DEPTH = 40
_MAX_CALLERS = 3
_LITERALS = ("string", "concatenated_string", "integer", "float", "true", "false", "comparison_operator")
_PROPERTIES = {"property", "cached_property", "abstractproperty"}


class Inference:
    """Infers from annotations, assignments, returns, call sites and pytest fixtures."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.names = Names(project)
        self.classes = Classes(self.names)
        self._calls_named = cache(lambda name: flow.calls_named(project, name))
        self._known: dict[Hashable, Values] = {}
        self._depth = 0
        self._callers = 0

    def _once(self, key: Hashable, work: Callable[[], Values]) -> Values:
        """Remember an answer. A question that leads back to itself, or too deep, has none."""
        if key not in self._known and self._depth < _MAX_DEPTH:
            self._known[key] = ()
            self._depth += 1
            self._known[key] = work()
            self._depth -= 1
        return self._known.get(key, ())

    def infer(self, module: Module, node: Node | None) -> Values:
        """The possible values of an expression."""
        return self._once((module, node), lambda: self._evaluate(module, node)) if node else ()

    def _evaluate(self, module: Module, node: Node) -> Values:
        if node.type == "identifier" or split_attribute(node):
            narrowed = unique(self.infer(module, cls) for cls in flow.narrowed_to(module, node))
            return instances(narrowed) or self._reference(module, node)
        if node.type == "call":
            return self._call(module, node)
        if node.type == "subscript":
            return self._subscript(module, node)
        if node.type in _LITERALS:
            return (Foreign(),)
        if node.type == "lambda":
            return (Function(module, node),)
        if alternatives := flow.alternatives(node):
            return unique(self.infer(module, part) for part in alternatives)
        return self._collection(module, node)

    def _reference(self, module: Module, node: Node) -> Values:
        if split := split_attribute(node):
            return self.attribute(self.infer(module, split[0]), split[1])
        variable = self.names.lookup(module, node, text_of(node))
        if not variable:
            return (External(f"builtins.{text_of(node)}"),)
        local = variable.module is module and scope_of(node) == variable.scope
        bindings = self.names.bindings(variable)
        return self._bound(variable, flow.reaching(bindings, node) if local else bindings)

    def _collection(self, module: Module, node: Node) -> Values:
        parts = parts_of(node)[:1] if node.type in COMPREHENSIONS else parts_of(node)
        if node.type in ("tuple", "expression_list"):
            return (Items("tuple", tuple(self.infer(module, part) for part in parts)),)
        if node.type in ("dictionary", "dictionary_comprehension"):
            sides = [[field(pair, side) for pair in parts] for side in ("key", "value")]
            return (Items("mapping", tuple(unique(self.infer(module, n) for n in side) for side in sides)),)
        if node.type in ("list", "set", *COMPREHENSIONS):
            return sequence(unique(self.infer(module, part) for part in parts))
        return self._iterate(self.infer(module, parts[0])) if node.type == "list_splat" else ()

    def _subscript(self, module: Module, node: Node) -> Values:
        values, index = self.infer(module, field(node, "value")), field(node, "subscript")
        if kind_of(index) == "slice":
            return values
        position = int(text_of(index)) if text_of(index).isdecimal() else None
        generics = [value for value in values if isinstance(value, Class)]
        return unique([generics, containers.item(values, position), self._invoke(values, "__getitem__")])

    def members(self, value: Value, name: str) -> list[Entity]:
        """The definitions that `value.name` can refer to."""
        if isinstance(value, Namespace | External):
            return self.names.step((value,), name)
        if isinstance(value, Class | Instance):
            return list(self.classes.member(value if isinstance(value, Class) else value.of, name))
        if isinstance(value, Super):
            above = [
                found for found in self.classes.inherited(value.of, name) if found.scope != value.of.node
            ]
            return list(above[:1] or self.classes.member(value.of, name))
        return []

    def attribute(self, receivers: Values, name: str) -> Values:
        """The values of `receiver.name`."""
        found: list[Values] = []
        for receiver in receivers:
            if name == "__class__" and isinstance(receiver, Instance):
                found.append((receiver.of,))
            members = self.members(receiver, name)
            values = unique(self.entity(member) for member in members)
            found.append(unique(self._bind(value, receiver) for value in values))
        return unique(found)

    def _bind(self, value: Value, receiver: Value) -> Values:
        if not isinstance(value, Function) or isinstance(receiver, Namespace):
            return (value,)
        method = Function(value.module, value.node, receiver)
        return self._returns(method) if _PROPERTIES & set(decorators_of(value.node)) else (method,)

    def entity(self, entity: Entity | None) -> Values:
        """Every value that a variable is ever given."""
        if isinstance(entity, Variable):
            return self._bound(entity, self.names.bindings(entity))
        return (entity,) if entity else ()

    def _bound(self, variable: Variable, bindings: list[Binding]) -> Values:
        values = unique(self._once((variable, b), partial(self._binding, variable, b)) for b in bindings)
        if any(isinstance(value, Items) and not all(value.slots) for value in values):
            single, several = (
                unique(self.infer(variable.module, node) for node in nodes)
                for nodes in flow.added_to(variable)
            )
            added = unique([single, self._iterate(several)])
            values = unique(containers.filled(value, added) for value in values)
        return values

    def _binding(self, variable: Variable, binding: Binding) -> Values:
        module, owner = variable.module, binding.owner
        if binding.kind == "class":
            return (Class(module, owner),)
        if binding.kind == "def":
            return (Function(module, owner), *self._decorated(module, owner))
        if binding.kind == "import":
            return self.entity(self.names.imported(module, binding.node))
        if binding.kind == "parameter":
            return self._parameter(variable, binding)
        if binding.kind == "assign":
            source = field(owner, "right") or field(owner, "value")
            values = annotated(self.names, module, field(owner, "type")) or self.infer(module, source)
        elif binding.kind == "for":
            values = self._iterate(self.infer(module, field(owner, "right")))
        elif binding.kind == "as":
            values = self._entered(self.infer(module, owner.child(0)), kind_of(owner.parent))
        elif cls := flow.matched_class(binding):
            values = instances(self.names.resolve(module, cls, text_of(cls).split(".")))
        else:
            return ()
        for position in binding.unpacked:
            values = containers.item(values, position)
        return values

    def _decorated(self, module: Module, function: Node) -> Values:
        """The object that the outermost decorator makes of a function, if it makes one."""
        written = parts_of(parts_of(function.parent)[0]) if decorators_of(function) else []
        decorators = unique(self.infer(module, node) for node in written)
        made = unique(self._result(value) for value in decorators if not isinstance(value, Instance))
        return tuple(value for value in made if isinstance(value, Instance))

    def _entered(self, values: Values, clause: str) -> Values:
        """What `with ... as name` or `except ... as name` binds."""
        if clause == "except_clause":
            return instances(unique([values, containers.elements(values)]))
        entered = self._invoke(values, "__enter__") or self._invoke(values, "__aenter__")
        return entered or containers.elements(values) or values

    def _iterate(self, values: Values) -> Values:
        iterators = unique([values, self._invoke(values, "__iter__"), self._invoke(values, "__aiter__")])
        return unique([containers.elements(iterators), self._invoke(iterators, "__next__")])

    def _parameter(self, variable: Variable, binding: Binding) -> Values:
        module, function = variable.module, variable.scope
        declared = annotated(self.names, module, field(binding.owner, "type"))
        position = parameters_of(function).index(binding.node)
        if (source := text_of(binding.owner)).startswith("**"):
            return (Items("mapping", ((), declared)),)
        if source.startswith("*"):
            return sequence(declared or self._passed(variable, position, takes_rest=True))
        if position == 0 and (bound_to := flow.method_kind(function)):
            cls = Class(module, scope_of(function))
            return (cls if bound_to == "class" else Instance(cls),)
        if declared:
            return declared
        if position == 0 and (collection := flow.mapped_over(function)):
            return self._iterate(self.infer(module, collection))
        if cases := parametrized(variable):
            rows = containers.elements(self.infer(module, cases[0]))
            return rows if cases[1] is None else containers.item(rows, cases[1])
        if fixture := requested_fixture(self.names, variable):
            makers = [value for value in self.names.meaning(fixture) if isinstance(value, Function)]
            return unique(self._provided(maker) for maker in makers)
        return unique([self.infer(module, field(binding.owner, "value")), self._passed(variable, position)])

    def _provided(self, fixture: Function) -> Values:
        values = self._returns(fixture)
        return (
            containers.elements(values) if flow.own_nodes(fixture.module, fixture.node, "yield") else values
        )

    def _passed(self, parameter: Variable, position: int, takes_rest: bool = False) -> Values:
        """The arguments that the repository's calls give a parameter, a few callers deep."""
        if self._callers == _MAX_CALLERS:
            return ()
        self._callers += 1
        function = parameter.scope
        name = text_of(field(scope_of(function) if flow.is_initializer(function) else function, "name"))
        found = []
        for module, call in self._calls_named(name) if name else []:
            for callee in self.callees(module, call):
                if callee.node == function:
                    positional, keywords = arguments_of(call)
                    index = position - flow.implicit_arguments(callee)
                    given = positional[index : None if takes_rest else index + 1] if index >= 0 else []
                    found += [self.infer(module, node) for node in [*given, keywords.get(parameter.name)]]
        self._callers -= 1
        return unique(found)

    def callees(self, module: Module, call: Node) -> list[Function]:
        """The functions that a call runs, with `__init__` for a class."""
        values = self.infer(module, field(call, "function"))
        made = self.attribute(
            instances(tuple(value for value in values if isinstance(value, Class))), "__init__"
        )
        return [value for value in (*values, *made) if isinstance(value, Function)]

    def _call(self, module: Module, call: Node) -> Values:
        callee = field(call, "function")
        found = []
        if split := split_attribute(callee):
            receivers = [value for value in self.infer(module, split[0]) if isinstance(value, Items)]
            found = [containers.method_result(items, split[1]) for items in receivers]
        for value in self.infer(module, callee):
            if isinstance(value, External):
                found.append(self._external_call(module, call, value))
            else:
                found.append(self._result(value))
        return unique(found)

    def _external_call(self, module: Module, call: Node, callee: External) -> Values:
        name = callee.dotted.rpartition(".")[2]
        positional, keywords = arguments_of(call)
        first = positional[0] if positional else None
        if name == "super" and (cls := enclosing(call, "class_definition")):
            return (Super(Class(module, cls)),)
        if name == "cast":
            return annotated(self.names, module, first)
        if name == "getattr" and len(positional) > 1:
            return self.attribute(self.infer(module, first), string_value(positional[1]))
        if name in ("import_module", "importorskip"):
            location = self.project.resolve(module, string_value(first).split("."))
            return (Namespace(location),) if location else ()
        if callee.dotted == "pytest.param" and len(positional) > 1:
            return (Items("tuple", tuple(self.infer(module, node) for node in positional)),)
        if "Mock" in name:
            return self.infer(module, keywords.get("spec") or keywords.get("spec_set") or first)
        arguments = positional if containers.passes_values_on(name) else []
        values = [self.infer(module, node) for node in arguments]
        if containers.iterates_over(name, len(values)):
            values = [self._as_collection(value) for value in values]
        return containers.function_result(name, values)

    def _as_collection(self, values: Values) -> Values:
        """The values, with each object replaced by what iterating over it gives."""
        objects = tuple(value for value in values if isinstance(value, Instance))
        others = [value for value in values if value not in objects]
        return unique([others, sequence(self._iterate(objects)) if objects else ()])

    def _result(self, callee: Value) -> Values:
        if isinstance(callee, Function):
            return self._returns(callee)
        if isinstance(callee, Items):
            return callee.slots[0] if callee.shape == "callable" else ()
        return (Instance(callee),) if isinstance(callee, Class) else self._invoke((callee,), "__call__")

    def _invoke(self, receivers: Values, method: str) -> Values:
        objects = [value for value in receivers if isinstance(value, Instance)]
        defined = tuple(value for value in objects if self.classes.inherited(value.of, method))
        return unique(self._returns(f) for f in self.attribute(defined, method) if isinstance(f, Function))

    def _returns(self, function: Function) -> Values:
        return self._once(function, lambda: self._find_returns(function))

    def _find_returns(self, function: Function) -> Values:
        module, node = function.module, function.node
        if node.type == "lambda":
            return self.infer(module, field(node, "body"))
        if isinstance(function.receiver, Instance | Class) and flow.returns_own_type(module, node):
            return instances((function.receiver,)) or (function.receiver,)
        if declared := annotated(self.names, module, field(node, "return_type")):
            return declared
        if yields := flow.own_nodes(module, node, "yield"):
            return sequence(unique(self._yielded(module, found) for found in yields))
        returned = [part for found in flow.own_nodes(module, node, "return") for part in parts_of(found)]
        return unique(self.infer(module, part) for part in returned)

    def _yielded(self, module: Module, node: Node) -> Values:
        values = unique(self.infer(module, part) for part in parts_of(node))
        return self._iterate(values) if kind_of(node.child(1)) == "from" else values
