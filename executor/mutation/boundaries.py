"""Finds comparisons where `>` and `>=` give the same result, so that no test could tell them apart."""

from collections.abc import Iterator

from tree_sitter import Node

from executor.code.refactor.syntax import field, kind_of, parent_of, parts_of
from executor.mutation.languages import IFS, RETURNS, TERNARIES
from executor.mutation.nodes import bare, binding, container, operands, statements, text


def same_at_boundary(comparison: Node) -> bool:
    """Whether equal sides give one result in either branch, as in a maximum, a clamp or `abs`."""
    branch, compared = container(comparison), {text(side) for side in operands(comparison)}
    if branch is None or branch.type not in IFS | TERNARIES:
        return False
    if "0" in compared:
        compared |= {f"-{side}" for side in compared}
    if branch.type == "conditional_expression":
        taken, rest = parts_of(branch)[:1], parts_of(branch)[2:]
    else:
        taken, rest = statements(field(branch, "consequence")), statements(field(branch, "alternative"))
    if len(taken) != 1:
        return False
    name, value = binding(taken[0])
    if name in compared and text(value) in compared:
        return True
    if not rest:  # After an early return, the block's end is the other branch.
        statement = parent_of(branch) if kind_of(branch.parent) == "expression_statement" else branch
        rest = statements(statement.parent)[-1:]
    return all(any(text(result) in compared for result in _results(side)) for side in (taken, rest))


def _results(block: list[Node]) -> Iterator[Node | None]:
    """What a branch returns, assigns or evaluates to if none of its own conditions holds."""
    for last in block[-1:]:
        node = bare(next(iter(parts_of(last)), None) if last.type in RETURNS else last)
        if node and node.type == "conditional_expression":
            yield from _results(parts_of(node)[2:])
        elif node and node.type in IFS | TERNARIES:
            yield from _results(statements(field(node, "alternative")))
        else:
            yield binding(node)[1] or node
