"""Make small, deliberate faults in Python source. The share that tests notice says how strong they are."""

import ast
import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, zip_longest

from executor.cheats.syntax import brief, is_guard, last_name

COMPARISONS: dict[type[ast.cmpop], type[ast.cmpop]] = {
    ast.Eq: ast.NotEq, ast.NotEq: ast.Eq, ast.Lt: ast.LtE, ast.LtE: ast.Lt, ast.Gt: ast.GtE, ast.GtE: ast.Gt,
    ast.Is: ast.IsNot, ast.IsNot: ast.Is, ast.In: ast.NotIn, ast.NotIn: ast.In,
}  # fmt: skip
ARITHMETIC: dict[type[ast.operator], type[ast.operator]] = {
    ast.Add: ast.Sub, ast.Sub: ast.Add, ast.Mult: ast.Div, ast.Div: ast.Mult, ast.FloorDiv: ast.Mult,
    ast.Mod: ast.FloorDiv, ast.Pow: ast.Mult,
}  # fmt: skip
LOGGING = {"debug", "info", "warning", "error", "exception", "critical"}
# Changing these alters no behaviour that a test should pin down.
INERT_FIELDS = {"annotation", "returns", "decorator_list", "pattern", "bases"}


@dataclass(frozen=True)
class Mutant:
    """The whole file with one fault in it."""

    line: int
    description: str
    source: str


def _replacements(node: ast.AST) -> Iterator[ast.AST]:
    match node:
        case ast.Compare(left=left, ops=[op, *ops], comparators=rest):
            yield ast.Compare(left, [COMPARISONS[type(op)](), *ops], rest)
        case ast.BinOp(left=left, op=op, right=right) if type(op) in ARITHMETIC:
            yield ast.BinOp(left, ARITHMETIC[type(op)](), right)
        case ast.AugAssign(target=target, op=op, value=value) if type(op) in ARITHMETIC:
            yield ast.AugAssign(target, ARITHMETIC[type(op)](), value)
        case ast.BoolOp(op=op, values=values):
            yield ast.BoolOp(ast.Or() if isinstance(op, ast.And) else ast.And(), values)
        case ast.UnaryOp(op=ast.Not() | ast.USub(), operand=operand):
            yield operand
        case ast.Constant(value=bool(flag)):
            yield ast.Constant(not flag)
        case ast.Constant(value=int(number) | float(number)) if number + 1 != number:
            yield ast.Constant(number + 1)
        case ast.Return(value=ast.expr() as value) if ast.unparse(value) not in ("None", "True", "False"):
            yield ast.Return(ast.Constant(None))
        case ast.Raise() | ast.Expr(value=ast.Call()) | ast.Break() | ast.Continue():
            yield ast.Pass()


def _sites(node: ast.AST, owner: str) -> Iterator[tuple[str, ast.expr | ast.stmt, ast.AST]]:
    """Each possible fault: the function it is in, the node, and what replaces it."""
    if is_guard(node) or isinstance(node, ast.JoinedStr):
        return
    if isinstance(node, ast.Expr) and last_name(node.value) in LOGGING:
        return
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        owner = f"{node.name}:{node.lineno}"
    if isinstance(node, ast.expr | ast.stmt):
        yield from ((owner, node, replacement) for replacement in _replacements(node))
    if isinstance(node, ast.If | ast.IfExp) and not isinstance(node.test, ast.Compare | ast.UnaryOp):
        yield owner, node.test, ast.UnaryOp(ast.Not(), node.test)
    for field, value in ast.iter_fields(node):
        for child in value if isinstance(value, list) else [value]:
            if isinstance(child, ast.AST) and field not in INERT_FIELDS:
                yield from _sites(child, owner)


def mutants(source: str, limit: int | None = None) -> list[Mutant]:
    """Mutants in a fixed order that takes one from each function in turn, so any prefix is a fair sample."""
    data = source.removeprefix("\ufeff").encode()
    starts = [0, *accumulate(len(line) for line in re.findall(rb"[^\r\n]*(?:\r\n|\r|\n)?", data))]
    groups = defaultdict(list)
    for owner, node, replacement in _sites(ast.parse(data.decode()), ""):
        description = f"`{brief(node)}` became `{brief(replacement)}`"
        text = ast.unparse(replacement)
        start = starts[node.lineno - 1] + node.col_offset
        end = starts[(node.end_lineno or node.lineno) - 1] + (node.end_col_offset or 0)
        shuffle = hashlib.sha256(f"{node.lineno}{description}".encode()).digest()
        groups[owner].append(
            (
                shuffle,
                node.lineno,
                description,
                start,
                end,
                f"({text})" if isinstance(node, ast.expr) else text,
            )
        )
    in_turn = [
        site for row in zip_longest(*map(sorted, groups.values())) for site in sorted(filter(None, row))
    ]
    return [
        Mutant(line, description, data[:start].decode() + text + data[end:].decode())
        for _, line, description, start, end, text in in_turn[:limit]
    ]
