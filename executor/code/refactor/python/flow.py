"""Facts about control and data flow that can be read straight off the syntax tree."""

from tree_sitter import Node

from executor.code.refactor.python.project import Module, Project
from executor.code.refactor.python.scopes import (
    Binding,
    arguments_of,
    decorators_of,
    parameters_of,
    scope_of,
    split_attribute,
)
from executor.code.refactor.python.values import Class, Function, Variable
from executor.code.refactor.syntax import (
    ancestors,
    contains,
    enclosing,
    field,
    identifiers,
    kind_of,
    node_at,
    parent_of,
    parts_of,
    text_of,
    words,
)


def reaching(bindings: list[Binding], use: Node) -> list[Binding]:
    """The bindings whose value a use in the same scope can see: back to the last one that always runs."""
    found = []
    for binding in reversed(bindings):
        if (field(binding.owner, "right") or binding.owner).end_byte > use.start_byte:
            continue
        found.append(binding)
        block = enclosing(binding.owner, "block", "module")
        while block and kind_of(block.parent) == "with_statement":
            block = enclosing(block, "block", "module")
        if binding.kind != "other" and contains(block, use):
            break
    declared = [binding for binding in bindings if binding.only_declares]
    return declared + found if found else bindings


def alternatives(node: Node) -> list[Node]:
    """The parts of an expression, one of which is its value."""
    parts = parts_of(node)
    if node.type == "conditional_expression":
        return [parts[0], parts[-1]]
    if node.type == "boolean_operator":
        return parts if kind_of(field(node, "operator")) == "or" else parts[-1:]
    if node.type == "binary_operator" and any(part.type in ("list", "list_comprehension") for part in parts):
        return parts
    if node.type in ("parenthesized_expression", "await", "named_expression", "assignment"):
        return parts[-1:]
    return []


def narrowed_to(module: Module, node: Node) -> list[Node]:
    """The classes of an `isinstance` test on this same expression that guards it."""
    child = node
    for parent in ancestors(node):
        if parent.type in ("function_definition", "lambda"):
            break
        test = _guard(parent, child)
        for call in _conjuncts(test) if test and b"isinstance" in module.text else []:
            arguments = arguments_of(call)[0] if text_of(field(call, "function")) == "isinstance" else []
            if len(arguments) == 2 and text_of(arguments[0]) == text_of(node):
                return parts_of(arguments[1]) if arguments[1].type == "tuple" else arguments[1:]
        child = parent
    return []


def _guard(parent: Node, child: Node) -> Node | None:
    """The condition that must hold for `child` to be evaluated."""
    if parent.type in ("if_statement", "elif_clause") and child == field(parent, "consequence"):
        return field(parent, "condition")
    if parent.type == "conditional_expression" and child == parent.child(0):
        return parts_of(parent)[1]
    if parent.type == "boolean_operator" and child == field(parent, "right"):
        return field(parent, "left") if kind_of(field(parent, "operator")) == "and" else None
    return None


def _conjuncts(test: Node) -> list[Node]:
    if test.type == "parenthesized_expression" or kind_of(field(test, "operator")) == "and":
        return [found for part in parts_of(test) for found in _conjuncts(part)]
    return [test]


def added_to(variable: Variable) -> tuple[list[Node], list[Node]]:
    """The `x` of `name.append(x)` and `name[key] = x`, and the `xs` of `name.extend(xs)` and `name += xs`."""
    single, several = [], []
    for node in identifiers(variable.scope, variable.module.text, variable.name):
        use = parent_of(whole_reference(node))
        outer = parent_of(use)
        method = split[1] if (split := split_attribute(use)) else ""
        if method in ("append", "add", "insert", "setdefault"):
            single += arguments_of(outer)[0][-1:]
        elif use.type == "subscript" and outer.type == "assignment" and field(outer, "left") == use:
            single += parts_of(outer)[-1:]
        elif method == "extend":
            several += arguments_of(outer)[0]
        elif use.type == "augmented_assignment" and contains(field(use, "left"), node):
            several += parts_of(use)[-1:]
    return single, several


def matched_class(binding: Binding) -> Node | None:
    """The `Class` of `case Class(...) as name`."""
    pattern = parts_of(binding.owner)[0].child(0) if binding.owner.type == "as_pattern" else None
    return pattern.child(0) if pattern and pattern.type == "class_pattern" else None


def whole_reference(name: Node) -> Node:
    """`a.b.name` for its last identifier; any other identifier stands alone."""
    split = split_attribute(name.parent)
    return parent_of(name) if split and split[0].end_byte < name.start_byte else name


def calls_named(project: Project, name: str) -> list[tuple[Module, Node]]:
    """Every call of the form `name(...)` or `x.name(...)`."""
    calls = []
    for module in project.mentioning(name + "("):
        for node in identifiers(module.root, module.text, name):
            if kind_of(call := whole_reference(node).parent) == "call" and call:
                calls.append((module, call))
    return calls


def mapped_over(function: Node) -> Node | None:
    """The collection whose elements a lambda gets: `xs` in `sorted(xs, key=...)` or `map(..., xs)`."""
    call = enclosing(function, "call") if function.type == "lambda" else None
    if not call:
        return None
    positional, keywords = arguments_of(call)
    callee = field(call, "function")
    if keywords.get("key") == function:
        split = split_attribute(callee)
        return positional[-1] if positional else split[0] if split else None
    is_mapping = text_of(callee).rpartition(".")[2] in ("map", "filter", "takewhile", "dropwhile")
    return positional[1] if is_mapping and positional[:-1] == [function] else None


def own_nodes(module: Module, function: Node, keyword: str) -> list[Node]:
    """A function's `return` statements or `yield` expressions, without those of inner functions."""
    offsets = words(module.text, keyword, function.start_byte, function.end_byte)
    tokens = (node_at(module.root, offset) for offset in offsets)
    return [parent_of(token) for token in tokens if token.type == keyword and scope_of(token) == function]


def method_kind(function: Node) -> str:
    """What a function's first parameter is bound to: "instance", "class", or nothing."""
    decorators = decorators_of(function)
    if (
        function.type == "lambda"
        or scope_of(function).type != "class_definition"
        or "staticmethod" in decorators
    ):
        return ""
    implicit = text_of(field(function, "name")) in ("__new__", "__init_subclass__", "__class_getitem__")
    return "class" if implicit or "classmethod" in decorators else "instance"


def is_initializer(function: Node) -> bool:
    """Whether the function is a class's `__init__`."""
    return text_of(field(function, "name")) == "__init__"


def implicit_arguments(callee: Function) -> int:
    """1 if a call leaves out the callee's first parameter."""
    kind = method_kind(callee.node) if callee.receiver else ""
    return int(kind == "class" or (kind == "instance" and not isinstance(callee.receiver, Class)))


def returns_own_type(module: Module, method: Node) -> bool:
    """Whether a method gives an object of whichever subclass it is called on."""
    if text_of(field(method, "return_type")).strip("\"'").split(".")[-1] == "Self":
        return True
    first = "".join(map(text_of, parameters_of(method)[:1]))
    returned = [part for found in own_nodes(module, method, "return") for part in parts_of(found)]
    if method_kind(method) == "class":
        return bool(returned) and all(text_of(field(part, "function")) == first for part in returned)
    return bool(method_kind(method) and returned) and all(text_of(part) == first for part in returned)
