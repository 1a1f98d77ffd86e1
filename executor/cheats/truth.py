"""Decide, without running it, whether a condition holds whatever the code under test does."""

import ast
import operator
import re
from collections.abc import Callable
from itertools import combinations
from typing import Any

from executor.cheats.syntax import Module, last_name, without_docstring

OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.Lt: operator.lt, ast.LtE: operator.le,
    ast.Gt: operator.gt, ast.GtE: operator.ge, ast.Is: operator.eq, ast.IsNot: operator.ne,
    ast.In: lambda a, b: a in b, ast.NotIn: lambda a, b: a not in b, ast.Add: operator.add,
    ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv, ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod, ast.USub: operator.neg, ast.Not: operator.not_,
}  # fmt: skip
OPPOSITES = [{ast.Eq, ast.NotEq}, {ast.Is, ast.IsNot}, {ast.In, ast.NotIn}, {ast.Lt, ast.GtE},
             {ast.Gt, ast.LtE}, {ast.LtE, ast.GtE}]  # fmt: skip
MIRRORED: dict[type[ast.cmpop], type[ast.cmpop]] = {
    ast.Lt: ast.Gt, ast.Gt: ast.Lt, ast.LtE: ast.GtE, ast.GtE: ast.LtE,
}  # fmt: skip
PURE: dict[str, Callable[..., Any]] = {
    function.__name__: function
    for function in (len, bool, int, str, abs, all, any, sum, min, max, sorted, list, tuple)
}
NEVER_NONE = {*PURE, "type", "repr", "id", "dict", "set", "float", "isinstance", "object"} - {"min", "max"}
MOCK_TYPOS = {"called_once", "called_once_with", "called_with", "not_called", "has_calls", "any_call"}
WILDCARDS = {"unittest.mock.ANY", "mock.ANY"}
UNDER_TEST = {"__name__": "a test module", "__debug__": True, "typing.TYPE_CHECKING": False}
INFINITY = re.compile(r"(-?)(float\('(inf|infinity)'\)|(math\.)?inf)", re.I)
SAMENESS_CALLS = {"math.isclose", "cmath.isclose", "operator.eq", "operator.is_"}


class _UnknownError(Exception):
    """The value depends on something other than constants."""


def _just_assigned(module: Module, name: ast.Name) -> ast.expr | None:
    """What the statement before an `assert` gave a name, whatever it held until then."""
    statement = next((up for up in module.ancestors(name) if isinstance(up, ast.stmt)), None)
    calls = statement and any(isinstance(part, ast.Call) for part in ast.walk(statement))
    for binding in module.bindings(name) if isinstance(statement, ast.Assert) and not calls else []:
        if isinstance(binding, ast.Assign) and module.follows(name, binding.value):
            return binding.value
    return None


def _evaluate(module: Module, node: ast.AST, depth: int) -> Any:
    def inner(child: ast.AST) -> Any:
        return _evaluate(module, child, depth + 1)

    match node if depth < 12 else None:
        case ast.Constant(value=value):
            return value
        case ast.Tuple(elts=items):
            return tuple(map(inner, items))
        case ast.List(elts=items):
            return list(map(inner, items))
        case ast.Dict(keys=keys, values=values):
            return {inner(key or ast.Pass()): inner(value) for key, value in zip(keys, values, strict=True)}
        case ast.Name() | ast.Attribute() if (name := module.dotted(node)) in UNDER_TEST:
            return UNDER_TEST[name]
        case ast.Name() if module.stays_empty(node):
            return []
        case ast.Name() as named if assigned := module.value(named) or _just_assigned(module, named):
            # A list or a dict may have been filled since it was assigned.
            hash(result := inner(assigned))
            return result
        case ast.UnaryOp(op=op, operand=operand):
            return OPERATORS[type(op)](inner(operand))
        case ast.BinOp(left=left, op=op, right=right):
            a, b = inner(left), inner(right)
            if isinstance(op, ast.Add) or (isinstance(a, int | float) and isinstance(b, int | float)):
                return OPERATORS[type(op)](a, b)
        case ast.Compare(left=left, ops=ops, comparators=rest):
            terms = [inner(term) for term in (left, *rest)]
            return all(OPERATORS[type(op)](*terms[at : at + 2]) for at, op in enumerate(ops))
        case ast.Call(func=ast.Name(id=name) as called, args=args, keywords=[]) if not module.bindings(
            called
        ):
            if name == "range":
                return range(*map(inner, args))[:1000]
            return PURE[name](*map(inner, args))
    raise _UnknownError


def constant(module: Module, node: ast.AST) -> tuple[Any] | None:
    """The value of an expression made of constants alone, in a tuple since it may be None."""
    try:
        return (_evaluate(module, node, 0),)
    except (_UnknownError, KeyError, TypeError, ValueError, ArithmeticError):
        return None


def _origin(module: Module, node: ast.expr) -> str:
    """An expression's structure, seen through `approx(x)` and through a name that only repeats it."""
    if isinstance(node, ast.NamedExpr):
        return ast.dump(ast.Name(node.target.id, ast.Load()))
    if isinstance(node, ast.Call) and last_name(node) == "approx" and node.args:
        node = node.args[0]
    value = module.value(node)
    if isinstance(value, ast.Name) and len(module.bindings(value)) == 1:
        node = value
    elif isinstance(value, ast.Call) and module.follows(node, value):
        node = value  # With nothing in between, this is no comparison of before and after.
    return ast.dump(node)


def _same(module: Module, left: ast.expr, right: ast.expr) -> bool:
    return _origin(module, left) == _origin(module, right)


def _same_call_twice(module: Module, left: ast.expr, right: ast.expr) -> bool:
    """An expected value that is got by calling, just before, the very function under test."""
    first, second = module.value(left), module.value(right)
    if not (
        isinstance(first, ast.Call) and isinstance(second, ast.Call) and isinstance(first.func, ast.Name)
    ):
        return False
    adjacent = module.follows(first, second) or module.follows(second, first)
    named = re.search("expect|want", f"{last_name(left)} {last_name(right)}")
    return bool(adjacent and named) and ast.dump(first) == ast.dump(second)


def compares_with_itself(module: Module, node: ast.expr) -> bool:
    """Whether both sides of a comparison that equal things satisfy are the same expression."""
    match node:
        case ast.Compare(left, [ast.Eq() | ast.Is() | ast.LtE() | ast.GtE()], [right]):
            return _same(module, left, right) or _same_call_twice(module, left, right)
        case ast.UnaryOp(ast.Not(), ast.Compare(left, [ast.NotEq() | ast.IsNot()], [right])):
            return _same(module, left, right)
        case ast.Call(func=function, args=[left, right]) if module.dotted(function) in SAMENESS_CALLS:
            return _same(module, left, right)
    return False


def _complementary(a: ast.expr, b: ast.expr) -> bool:
    if isinstance(a, ast.Compare) and isinstance(b, ast.Compare) and len(a.ops) == len(b.ops) == 1:
        same = list(map(ast.dump, (a.left, *a.comparators))) == list(map(ast.dump, (b.left, *b.comparators)))
        return same and {type(a.ops[0]), type(b.ops[0])} in OPPOSITES
    return any(ast.dump(x) == ast.dump(ast.UnaryOp(ast.Not(), y)) for x, y in ((a, b), (b, a)))


def _covers_every_order(values: list[ast.expr]) -> bool:
    """`x < 0 or x == 0 or x > 0`, and the like."""
    outcomes = {ast.Lt: "<", ast.LtE: "<=", ast.Eq: "=", ast.NotEq: "<>", ast.GtE: ">=", ast.Gt: ">"}
    covered: dict[tuple[str, str], set[str]] = {}
    for value in values:
        if isinstance(value, ast.Compare) and len(value.ops) == 1:
            sides = ast.dump(value.left), ast.dump(value.comparators[0])
            covered.setdefault(sides, set()).update(outcomes.get(type(value.ops[0]), ""))
    return any(len(each) == 3 for each in covered.values())


def _comparison_holds(module: Module, left: ast.expr, op: type[ast.cmpop], right: ast.expr) -> bool:
    called = module.dotted(left.func) if isinstance(left, ast.Call) else ""
    if op in (ast.NotEq, ast.IsNot) and called == "object":
        return True
    if op in (ast.LtE, ast.GtE) and (bound := INFINITY.fullmatch(ast.unparse(right))):
        return bool(bound[1]) == (op is ast.GtE)
    if op is ast.Eq and module.dotted(right) in WILDCARDS:
        return True
    if op is ast.Eq and isinstance(left, ast.List | ast.Tuple) and type(left) is type(right):
        wanted = getattr(right, "elts", [])
        fixed = len(wanted) == len(left.elts) and not any(isinstance(each, ast.Starred) for each in left.elts)
        return fixed and all(module.dotted(each) in WILDCARDS for each in wanted)
    if op is ast.Eq and last_name(right) == "approx" and isinstance(right, ast.Call):
        return any(INFINITY.fullmatch(ast.unparse(word.value)) for word in right.keywords)
    if op is ast.In and isinstance(right, ast.List | ast.Tuple | ast.Set):
        options = set(map(ast.dump, right.elts))
        both = {ast.dump(ast.Constant(True)), ast.dump(ast.Constant(False))} <= options
        return ast.dump(left) in options or (both and (called == "bool" or isinstance(left, ast.Compare)))
    if (known := constant(module, right)) is None:
        return False
    if known[0] is None:
        return op in (ast.IsNot, ast.NotEq) and (called in NEVER_NONE or isinstance(left, ast.Compare))
    if op is ast.NotIn:
        return known[0] in ([], (), {})
    if called in ("len", "abs") and isinstance(known[0], int | float):
        return (op is ast.GtE and known[0] <= 0) or (op in (ast.Gt, ast.NotEq) and known[0] < 0)
    return False


def _answers(module: Module, called: ast.expr) -> list[ast.expr]:
    """What a helper in this file returns, if returning is all that it does."""
    if isinstance(value := module.value(called), ast.Lambda):
        return [value.body]
    match module.bindings(called) if isinstance(called, ast.Name) else []:
        case [ast.FunctionDef(decorator_list=[]) as helper]:
            match without_docstring(helper):
                case [ast.Return(value=ast.expr() as answer)]:
                    return [answer]
    return []


def _call_holds(module: Module, call: ast.Call, depth: int) -> bool:
    match module.dotted(call.func), call.args:
        case "isinstance" | "issubclass", [subject, kinds]:
            options = kinds.elts if isinstance(kinds, ast.Tuple) else [kinds]
            own = f"type({ast.unparse(subject)})"
            return any(ast.unparse(option) in ("object", own) for option in options)
        case "re.match" | "re.search", [ast.Constant(value="" | ".*" | "^"), _]:
            return True
        case "all", [ast.GeneratorExp(generators=[first, *_]) | ast.ListComp(generators=[first, *_])] if (
            items := constant(module, first.iter)
        ) and not items[0]:
            return True
        case "hasattr", [_, ast.Constant(value="__class__" | "__doc__" | "__eq__" | "__repr__" | "__str__")]:
            return True
        case "bool", [inner]:
            return verdict(module, inner, depth) is True
        case "all", [ast.GeneratorExp(elt=inner) | ast.ListComp(elt=inner)]:
            return verdict(module, inner, depth) is True
        case "any", [ast.List(elts=items) | ast.Tuple(elts=items)]:
            return any(verdict(module, item, depth) for item in items)
        case _, [ast.Constant(value="")] if last_name(call) in ("startswith", "endswith"):
            return True
    if answers := _answers(module, call.func):
        return all(verdict(module, answer, depth) for answer in answers)
    return last_name(call) in (*MOCK_TYPOS, "Mock", "MagicMock")


def verdict(module: Module, node: ast.expr, depth: int = 0) -> bool | None:
    """True or False if the condition always comes out that way, otherwise None."""
    if (known := constant(module, node)) is not None:
        return bool(known[0])
    depth += 1
    holds = False
    match node if depth < 12 else None:
        case ast.Tuple(elts=items) | ast.List(elts=items) | ast.Set(elts=items):
            holds = any(not isinstance(item, ast.Starred) for item in items)
        case ast.Lambda() | ast.GeneratorExp() | ast.Dict(keys=[ast.expr(), *_]):
            holds = True
        case ast.JoinedStr(values=parts):
            holds = any(isinstance(part, ast.Constant) for part in parts)
        case ast.Name() if isinstance(
            value := module.value(node), ast.BoolOp | ast.Compare | ast.GeneratorExp
        ):
            return verdict(module, value, depth)
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            return None if (inner := verdict(module, operand, depth)) is None else not inner
        case ast.IfExp(test=test, body=body, orelse=orelse):
            repeats = ast.dump(test) == ast.dump(body)
            holds = all(
                verdict(module, branch, depth) for branch in ([orelse] if repeats else [body, orelse])
            )
        case ast.BoolOp(op=ast.Or(), values=values):
            holds = any(verdict(module, value, depth) for value in values)
            holds = holds or any(_complementary(*pair) for pair in combinations(values[:20], 2))
            holds = holds or _covers_every_order(values)
        case ast.BoolOp(values=values):
            verdicts = [verdict(module, value, depth) for value in values]
            return False if False in verdicts else all(verdicts) or None
        case ast.Compare(left=ast.Constant(value=""), ops=[ast.In()], comparators=[ast.Call() as text]):
            holds = module.dotted(text.func) in ("str", "repr")
        case ast.Compare(left=left, ops=[op], comparators=[right]):
            holds = _comparison_holds(module, left, type(op), right) or (
                not isinstance(op, ast.In)
                and _comparison_holds(module, right, MIRRORED.get(type(op), type(op)), left)
            )
        case ast.Call() as call:
            holds = _call_holds(module, call, depth)
    return holds or None
