"""Questions about a node that have the same answer in every language."""

import re

from tree_sitter import Node

from executor.code.refactor.syntax import field, kind_of, parts_of
from executor.mutation.languages import ARGUMENTS, BLOCKS, CALLS

_WRAPPERS = ("parenthesized_expression", "expression_list", "literal_element")
#: The fields that hold a name and its value.
_BINDINGS = {
    **dict.fromkeys(
        ("assignment", "assignment_expression", "assignment_statement", "short_var_declaration"),
        ("left", "right"),
    ),
    **dict.fromkeys(
        ("augmented_assignment", "augmented_assignment_expression", "compound_assignment_expr"),
        ("left", "right"),
    ),
    **dict.fromkeys(("assignment_pattern", "object_assignment_pattern"), ("left", "right")),
    **dict.fromkeys(
        ("keyword_argument", "default_parameter", "typed_default_parameter", "variable_declarator"),
        ("name", "value"),
    ),
    **dict.fromkeys(
        ("public_field_definition", "const_spec", "var_spec", "const_item", "static_item"), ("name", "value")
    ),
    **dict.fromkeys(("pair", "keyed_element"), ("key", "value")),
    **dict.fromkeys(("let_declaration", "required_parameter"), ("pattern", "value")),
    "field_definition": ("property", "value"),
    "field_initializer": ("field", "value"),
}


def text(node: Node | None) -> str:
    """A node's source, whatever the file's encoding; empty for a part that is absent."""
    return (node.text or b"").decode(errors="replace") if node else ""


def bare(node: Node | None) -> Node | None:
    """An expression without the parentheses around it."""
    while kind_of(node) in _WRAPPERS and len(parts := parts_of(node)) == 1:
        node = parts[0]
    return node


def container(node: Node) -> Node | None:
    """What an expression is part of, beyond any parentheses."""
    parent = node.parent
    while parent and parent.type in _WRAPPERS:
        parent = parent.parent
    return parent


def callee(node: Node | None) -> str:
    """What a call calls, with no arguments in it: `a.b().c` for `a.b(1).c(2)`. Empty for any other node."""
    if kind_of(node) not in CALLS:
        return ""
    called = field(node, "function") or field(node, "constructor") or field(node, "macro")
    name, count = "".join(text(called)[-300:].split()).replace("?.", ".").replace("::", "."), 1
    while count:
        name, count = re.subn(r"\([^()]*\)", "\0", name)
    return name.replace("\0", "()")


def last_name(dotted: str) -> str:
    """`c` for `a.b.c`."""
    return dotted.rpartition(".")[2]


def call_around(node: Node) -> Node | None:
    """The call of which this is an argument."""
    parent = container(node)
    return parent.parent if parent and parent.type in ARGUMENTS else None


def arguments(call: Node | None) -> list[Node]:
    """The arguments of a call."""
    return parts_of(field(call, "arguments"))


def binding(node: Node | None) -> tuple[str, Node | None]:
    """The name and the value of an assignment, a declaration, a keyword argument or an entry."""
    if not (fields := _BINDINGS.get(kind_of(node))):
        return "", None
    return text(field(node, fields[0])), bare(field(node, fields[1]))


def name_words(name: str) -> str:
    """`max retry delay` for `self.maxRetryDelay` and `MAX_RETRY_DELAY`."""
    spaced = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", " ", last_name(name[-200:]))
    return " ".join(re.findall(r"[a-z0-9]+", spaced.lower()))


def statements(node: Node | None) -> list[Node]:
    """What a block does, with each expression statement as its expression."""
    if node is None:
        return []
    if node.type in BLOCKS or node.type in ("expression_statement", "await", "await_expression"):
        return [statement for part in parts_of(node) for statement in statements(part)]
    return [node]


def is_go_error(node: Node) -> bool:
    """Whether a result looks like an error that is not nil."""
    return bool(re.match(r"err$|errors\.|fmt\.Errorf|(\w+\.)?[eE]rr[A-Z]|&\w+Error\{", text(node)))


def operator_of(node: Node) -> Node | None:
    """The operator of an operation; the first, in a chain of comparisons."""
    return field(node, "operator") or field(node, "operators")


def operands(node: Node) -> list[Node]:
    """The operands of an operation, without parentheses."""
    return [bare(part) or part for part in parts_of(node)]
