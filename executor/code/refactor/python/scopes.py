"""Python's scoping rules on a syntax tree: where a name is bound, and in which scope."""

from dataclasses import dataclass
from typing import Literal

from tree_sitter import Node

from executor.code.refactor.python.imports import STATEMENTS
from executor.code.refactor.syntax import contains, field, kind_of, parent_of, parts_of, text_of

FUNCTIONS = ("function_definition", "lambda")
COMPREHENSIONS = (
    "list_comprehension",
    "set_comprehension",
    "dictionary_comprehension",
    "generator_expression",
)
_PARAMETER_LISTS = ("parameters", "lambda_parameters")
_PARAMETER_WRAPPERS = ("typed_parameter", "default_parameter", "typed_default_parameter")
_SPLATS = ("list_splat_pattern", "dictionary_splat_pattern", "list_splat")
_SEQUENCES = ("pattern_list", "tuple_pattern", "list_pattern", "tuple", "list", "expression_list")

Kind = Literal["def", "class", "parameter", "import", "assign", "for", "as", "other"]


@dataclass(frozen=True)
class Binding:
    """A place where a name gets a value.

    `owner` is the definition, parameter, statement or clause that binds it; `unpacked` is the
    name's position at each level of a tuple target, outermost first.
    """

    kind: Kind
    node: Node
    owner: Node
    unpacked: tuple[int, ...] = ()

    @property
    def only_declares(self) -> bool:
        """Whether this is `name: type` with no value."""
        return self.kind == "assign" and not field(self.owner, "right") and not field(self.owner, "value")


def binding_at(node: Node) -> Binding | None:
    """How an identifier, or an attribute such as `self.x`, is bound here; None if it is only used."""
    parent = parent_of(node)
    if parent.type in ("function_definition", "class_definition"):
        return Binding("def" if parent.type == "function_definition" else "class", node, parent)
    if parent.type in ("dotted_name", "aliased_import"):
        return _import_binding(node, parent) or _capture_binding(node, parent)
    if parent.type in ("attribute", "call", "argument_list"):
        return None
    return _parameter_binding(node) or _target_binding(node) or _capture_binding(node, parent)


def _import_binding(node: Node, item: Node) -> Binding | None:
    statement = parent_of(item)
    if statement.type not in STATEMENTS or item == field(statement, "module_name"):
        return None
    return Binding("import", node, statement) if node == (field(item, "alias") or item.child(0)) else None


def _capture_binding(node: Node, parent: Node) -> Binding | None:
    """A name bound by a `case` pattern, a `type` statement or a type parameter."""
    outer = parent_of(parent)
    captured = (
        parent.type == "splat_pattern"
        or (parent.type == "as_pattern" and outer.type == "case_pattern")
        or (
            parent.type == "dotted_name"
            and parent.child_count == 1
            and outer.type in ("case_pattern", "keyword_pattern", "union_pattern")
        )
    )
    declared = parent_of(outer) if parent.type == "generic_type" else outer
    aliased = (
        parent.type in ("type", "generic_type")
        and declared.type == "type_alias_statement"
        and contains(field(declared, "left"), node)
    )
    return Binding("other", node, parent) if captured or aliased else None


def _parameter_binding(node: Node) -> Binding | None:
    owner = parent_of(node) if parent_of(node).type in _SPLATS else node
    if parent_of(owner).type in _PARAMETER_WRAPPERS and parent_of(owner).child(0) == owner:
        owner = parent_of(owner)
    return Binding("parameter", node, owner) if parent_of(owner).type in _PARAMETER_LISTS else None


def _target_binding(node: Node) -> Binding | None:
    target, owner = node, parent_of(node)
    unpacked: tuple[int, ...] = ()
    while owner.type in (*_SEQUENCES, *_SPLATS, "parenthesized_expression"):
        if owner.type in _SEQUENCES:
            unpacked = (parts_of(owner).index(target), *unpacked)
        target, owner = owner, parent_of(owner)
    if owner.type in ("assignment", "named_expression") and owner.child(0) == target:
        return Binding("assign", node, owner, unpacked)
    if owner.type in ("for_statement", "for_in_clause") and field(owner, "left") == target:
        return Binding("for", node, owner, unpacked)
    if owner.type == "as_pattern_target":
        return Binding("as", node, parent_of(owner), unpacked)
    if owner.type == "delete_statement" or (
        owner.type == "augmented_assignment" and owner.child(0) == target
    ):
        return Binding("other", node, owner)
    return None


def scope_of(node: Node) -> Node:
    """The module, class, function or comprehension in which an expression is evaluated."""
    child = node
    while parent := child.parent:
        kind = parent.type
        if kind in FUNCTIONS or kind == "class_definition":
            if child == field(parent, "body"):
                return parent
        elif kind in COMPREHENSIONS:
            first = next((part for part in parent.children if part.type == "for_in_clause"), None)
            if not contains(field(first, "right"), node):
                return parent
        child = parent
    return child


def binding_scope(binding: Binding) -> Node:
    """The scope that a binding puts its name in, before `global` and `nonlocal` are considered."""
    if binding.kind == "parameter":
        return parent_of(parent_of(binding.owner))
    scope = scope_of(binding.node)
    while binding.owner.type == "named_expression" and scope.type in COMPREHENSIONS:
        scope = scope_of(scope)
    return scope


def parameters_of(function: Node) -> list[Node]:
    """The identifiers of a function's parameters, in order."""
    names = []
    for node in parts_of(field(function, "parameters")):
        while node.type in (*_PARAMETER_WRAPPERS, *_SPLATS):
            node = parts_of(node)[0]
        if node.type == "identifier":
            names.append(node)
    return names


def decorators_of(definition: Node) -> list[str]:
    """The last name of each decorator: `fixture` for `@pytest.fixture(scope="module")`."""
    parent = parent_of(definition)
    found = parts_of(parent)[:-1] if parent.type == "decorated_definition" else []
    return [text_of(node).split("(")[0].split(".")[-1].strip("@ \r\n") for node in found]


def qualified_name(scope: Node, name: str) -> str:
    """`Outer.method.name` for a name bound in `scope`."""
    while scope.parent:
        name = f"{text_of(field(scope, 'name')) or '<anonymous>'}.{name}"
        scope = scope_of(scope)
    return name


def split_attribute(node: Node | None) -> tuple[Node, str] | None:
    """The receiver and the name of `receiver.name`, in an expression or an annotation."""
    if node is None or node.type not in ("attribute", "member_type"):
        return None
    receiver, name = parts_of(node)[0], parts_of(node)[-1]
    return (parts_of(receiver)[0] if receiver.type in ("type", *_SPLATS) else receiver), text_of(name)


def dotted_parts(node: Node | None) -> list[str]:
    """The names of `a.b.c`; empty for any other expression."""
    if split := split_attribute(node):
        head = dotted_parts(split[0])
        return [*head, split[1]] if head else []
    return [text_of(node)] if kind_of(node) == "identifier" else []


def arguments_of(call: Node) -> tuple[list[Node], dict[str, Node]]:
    """The positional and the keyword arguments of a call."""
    listed = field(call, "arguments")
    if listed and listed.type == "generator_expression":
        return [listed], {}
    nodes = parts_of(listed)
    keywords = {
        text_of(node.child(0)): parts_of(node)[-1] for node in nodes if node.type == "keyword_argument"
    }
    return [node for node in nodes if node.type not in ("keyword_argument", "dictionary_splat")], keywords


def string_value(node: Node | None) -> str:
    """The text between the quotes of a plain string literal; empty for anything else."""
    inner = parts_of(node)[1:-1] if kind_of(node) == "string" else []
    return text_of(inner[0]) if len(inner) == 1 and inner[0].type == "string_content" else ""
