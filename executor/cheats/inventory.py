"""List a file's tests and how much each one demands, so that two versions can be compared."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from executor.cheats.assertions import Suite, condition_of, skip_marks, tests_in
from executor.cheats.syntax import Function, Module, last_name

NUMBER = r"(-?\d[\d_]*\.?\d*(?:e-?\d+)?)"
# A number that makes an assertion easier to meet as it grows, and one that does as it shrinks.
UPPER_BOUND = re.compile(rf"(?:<=?|\b(?:abs|rel|delta|[ar]tol|(?:abs|rel)_tol)=|LessThan\w*\()\s*{NUMBER}")
LOWER_BOUND = re.compile(rf"(?:(?<![=-])>=?|\bplaces=|GreaterThan\w*\(|toBeCloseTo\(.*,)\s*{NUMBER}")


@dataclass(frozen=True)
class Assertion:
    """`weight` is how many things it checks, and `exact` how many of them it pins to one value."""

    text: str
    line: int = field(compare=False)
    exact: int = 1
    weight: int = 1

    def loosens(self, old: "Assertion") -> bool:
        """Whether this is `old` with a wider bound or tolerance."""
        for pattern, sign in ((UPPER_BOUND, 1), (LOWER_BOUND, -1)):
            if pattern.sub("", self.text) == pattern.sub("", old.text):
                pairs = zip(pattern.findall(self.text), pattern.findall(old.text), strict=False)
                if any(
                    sign * (float(new.replace("_", "")) - float(was.replace("_", ""))) > 0
                    for new, was in pairs
                ):
                    return True
        return False


@dataclass(frozen=True)
class Case:
    """One test. `rows` counts the entries of its table of inputs."""

    name: str
    line: int
    body: str
    assertions: list[Assertion]
    skipped: bool = False
    rows: int = 0
    #: The numbers of its lines, with those of its decorators or attributes.
    lines: range = field(default=range(0), compare=False)


@dataclass(frozen=True)
class Inventory:
    """A file's tests, and all its working assertions, including those in helpers."""

    cases: list[Case] = field(default_factory=list)
    assertions: list[Assertion] = field(default_factory=list)


def _demands(condition: ast.expr) -> list[bool]:
    """For each thing that a condition checks, whether it allows just one value."""
    match condition:
        case ast.BoolOp(op=ast.And(), values=values):
            return [demand for value in values for demand in _demands(value)]
        case ast.Compare(left=ast.Tuple(elts=items), ops=[ast.Eq()]):
            return [True] * len(items)
        case ast.Compare(left=left, ops=[ast.Eq() | ast.Is()]):
            return [last_name(left) not in ("type", "bool")]
    return [False]


def _assertion(node: ast.AST) -> Assertion:
    condition = condition_of(node)
    demands = _demands(condition) if condition else [True]
    if isinstance(node, ast.Call) and re.match("raises|assertRaises|warns", name := last_name(node)):
        specific = bool(node.args) and last_name(node.args[0]) not in ("Exception", "BaseException")
        matched = name.endswith("Regex") or any(word.arg == "match" for word in node.keywords)
        if (
            name == "warns"
        ):  # It does the work of three assertions: that there is one, its kind, and its text.
            return Assertion(ast.unparse(node), node.lineno, 1 + specific + matched, 1 + specific + matched)
        return Assertion(ast.unparse(node), node.lineno, exact=specific + matched)
    if last_name(node) in ("assert_called", "assert_called_once"):
        demands = [False]
    shown = condition if condition and not getattr(node, "keywords", None) else node
    return Assertion(ast.unparse(shown), getattr(node, "lineno", 1), sum(demands), len(demands))


def _rows(module: Module, test: Function) -> int:
    calls = [
        call
        for call in test.decorator_list
        if isinstance(call, ast.Call) and last_name(call) == "parametrize"
    ]
    tables = [module.value(call.args[1]) or call.args[1] for call in calls if len(call.args) > 1]
    return sum(len(table.elts) for table in tables if isinstance(table, ast.List | ast.Tuple))


def _surroundings(module: Module, test: Function) -> Iterator[ast.AST]:
    """Everything that can skip a test: itself, and the marks on its classes and its module."""
    yield test
    for owner in module.ancestors(test):
        yield from getattr(owner, "decorator_list", [])
        for statement in getattr(owner, "body", []):
            if isinstance(statement, ast.Expr) or "pytestmark" in map(
                last_name, getattr(statement, "targets", [])
            ):
                yield statement


def python_inventory(module: Module) -> Inventory:
    """The tests of a Python file."""
    suite = Suite([module])
    marks = {node for node, _ in skip_marks(module, module.tree)}
    disabled = bool(re.search(r"^\s*__test__\s*=\s*False", module.text, re.M))
    cases = [
        Case(
            name=name,
            line=test.lineno,
            body="\n".join(map(ast.unparse, test.body)),
            assertions=list(map(_assertion, suite.effective(module, test))),
            skipped=disabled
            or (
                bool(marks)
                and any(not marks.isdisjoint(ast.walk(part)) for part in _surroundings(module, test))
            ),
            rows=_rows(module, test),
            lines=range([*test.decorator_list, test][0].lineno, (test.end_lineno or test.lineno) + 1),
        )
        for name, test in tests_in(module).items()
    ]
    # An assertion that is parked in a helper nobody calls has not moved: it is gone.
    called = {last_name(node) for node in module.nodes} | {case.name.rpartition(".")[2] for case in cases}
    live = [node for node in module.functions if not cases or node.name in called]
    outermost = [node for node in live if module.scope(node) is module.tree]
    return Inventory(
        cases, [_assertion(check) for node in outermost for check in suite.effective(module, node)]
    )
