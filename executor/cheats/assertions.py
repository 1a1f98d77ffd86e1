"""Find Python tests, and the assertions in them that can really fail."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import PurePosixPath

from executor.cheats.finding import Finding
from executor.cheats.syntax import Function, Module, brief, last_name
from executor.cheats.truth import compares_with_itself, constant, verdict

EXPECTATIONS = {"raises", "warns", "deprecated_call", "RaisesGroup"}
UNITTEST_CONDITIONS = {
    "assertTrue": "{0}", "assertFalse": "not {0}", "assertIsNone": "{0} is None",
    "assertIsNotNone": "{0} is not None", "assertEqual": "{0} == {1}", "assertAlmostEqual": "{0} == {1}",
    "assertListEqual": "{0} == {1}", "assertDictEqual": "{0} == {1}", "assertCountEqual": "{0} == {1}",
    "assertNotEqual": "{0} != {1}", "assertIs": "{0} is {1}", "assertIsNot": "{0} is not {1}",
    "assertIn": "{0} in {1}", "assertNotIn": "{0} not in {1}", "assertGreater": "{0} > {1}",
    "assertGreaterEqual": "{0} >= {1}", "assertLess": "{0} < {1}", "assertLessEqual": "{0} <= {1}",
    "assertIsInstance": "isinstance({0}, {1})",
}  # fmt: skip
UNITTEST_PLUMBING = {"subTest", "addCleanup", "enterContext", "id", "shortDescription"}
ASSERTING_NAME = re.compile(
    r"_*assert|fail(If|Unless|$)|(no_)?(fn|re_)match_line|raise_for_status|check_returncode"
)
HELPER_MODULE = re.compile(r"^\.|(^|[._])(tests?|testing|conftest|helpers?|support)([._]|$)")
CATCHES_ASSERTIONS = {"AssertionError", "Exception", "BaseException"}
ABOUT_EQUALITY = re.compile(r"(^|_)eq|compar|order|ident|hash|operator", re.I)
ABOUT_SAMENESS = re.compile(
    r"reflexiv|itself|determin|idempot|stab(le|il)|repeat|reproduc|consisten|same|cache|memo|singleton|seed|twice"
    r"|pure|reuse|intern",
    re.I,
)
SKIPS = {"skip", "xfail", "expectedFailure", "skipTest", "SkipTest"}
CONDITIONAL_SKIPS = {"skipif", "skipIf", "skipUnless", "importorskip"}


def tests_in(module: Module) -> dict[str, Function]:
    """The test functions and methods of a file, by qualified name."""
    found = {}
    for function in module.functions:
        classes = [up for up in module.ancestors(function) if isinstance(up, ast.ClassDef)]
        collected = (
            all("Test" in up.name or up.bases for up in classes) and module.scope(function) is module.tree
        )
        fixture = any(last_name(decorator) == "fixture" for decorator in function.decorator_list)
        if function.name.startswith("test") and collected and not fixture:
            found[".".join([*(up.name for up in reversed(classes)), function.name])] = function
    return found


def condition_of(node: ast.AST) -> ast.expr | None:
    """What an `assert`, or one of unittest's methods, requires to be true."""
    if isinstance(node, ast.Assert):
        return node.test
    if not isinstance(node, ast.Call) or not (template := UNITTEST_CONDITIONS.get(last_name(node))):
        return None
    if len(node.args) < template.count("{") or any(isinstance(arg, ast.Starred) for arg in node.args):
        return None

    class Fill(ast.NodeTransformer):
        def visit_Name(self, name: ast.Name) -> ast.expr:
            return arguments.get(name.id, name)

    arguments = dict(zip(("first", "second"), node.args, strict=False))
    filled: ast.Expression = Fill().visit(ast.parse(template.format("first", "second"), mode="eval"))
    return filled.body


def _leaves(module: Module, statement: ast.AST) -> bool:
    """Whether nothing after this statement runs."""
    if isinstance(statement, ast.If) and verdict(module, statement.test):
        return any(_leaves(module, inner) for inner in statement.body)
    return isinstance(statement, ast.Return | ast.Continue | ast.Break)


def reachable(module: Module, node: ast.AST) -> Iterator[ast.AST]:
    """The nodes below this one that can run: not dead branches, empty loops or functions nobody calls."""
    dead = ""
    if isinstance(node, ast.If | ast.While):
        dead = {True: "orelse", False: "body", None: ""}[verdict(module, node.test)]
    elif isinstance(node, ast.For) and (items := constant(module, node.iter)) and not items[0]:
        dead = "body"
    for field, value in ast.iter_fields(node):
        for child in [] if field == dead else value if isinstance(value, list) else [value]:
            if not isinstance(child, ast.AST) or _is_unused_function(module, child):
                continue
            yield child
            yield from reachable(module, child)
            if _leaves(module, child):
                break


def _is_unused_function(module: Module, node: ast.AST) -> bool:
    if (
        not isinstance(node, Function)
        or node.decorator_list
        or isinstance(module.parents[node], ast.ClassDef)
    ):
        return False
    scope = module.scope(node)
    return scope is not module.tree and not any(
        isinstance(other, ast.Name) and other.id == node.name for other in ast.walk(scope)
    )


def _catches_assertions(kinds: Sequence[ast.expr]) -> bool:
    return any(last_name(node) in CATCHES_ASSERTIONS for kind in kinds for node in ast.walk(kind))


def is_swallowed(module: Module, node: ast.AST) -> bool:
    """Whether a failure here is dropped or sidestepped."""
    if isinstance(node, ast.Raise) and last_name(node.exc or node) != "AssertionError":
        return False
    if isinstance(node, ast.Assert) and _leaves_unless_it_holds(module, node):
        return True
    for child in (node, *module.ancestors(node)):
        parent = module.parents.get(child)
        if isinstance(child, Function | ast.Lambda):
            return any(_hides_failures(module, each) for each in getattr(child, "decorator_list", []))
        if isinstance(parent, ast.If) and child is node and parent.body == [node] and not parent.orelse:
            # An assertion under its own condition is reached only when it holds.
            if isinstance(node, ast.Assert) and ast.dump(parent.test) == ast.dump(node.test):
                return True
        elif isinstance(parent, ast.Try) and child in parent.body:
            if any(isinstance(statement, ast.Return) for statement in parent.finalbody):
                return True
            catching = (h for h in parent.handlers if h.type is None or _catches_assertions([h.type]))
            if (handler := next(catching, None)) and not parent.orelse and _only_dismisses(module, handler):
                return True
        if isinstance(parent, ast.With) and child in parent.body:
            calls = [item.context_expr for item in parent.items if isinstance(item.context_expr, ast.Call)]
            dropping = (
                ("suppress", "raises")
                if isinstance(getattr(node, "test", None), ast.Constant)
                else ("suppress",)
            )
            if any(last_name(call) in dropping and _catches_assertions(call.args) for call in calls):
                return True
    return False


def _leaves_unless_it_holds(module: Module, check: ast.Assert) -> bool:
    """`if x != 1: return`, and then `assert x == 1`."""
    for before, after in pairwise(getattr(module.parents[check], "body", [])):
        if after is check and isinstance(before, ast.If) and _leaves(module, before.body[-1]):
            quiet = len(before.body) == 1 and not before.orelse
            return quiet and bool(verdict(module, ast.BoolOp(ast.Or(), [before.test, check.test])))
    return False


def _hides_failures(module: Module, decorator: ast.expr) -> bool:
    """A decorator of this file that calls the test nowhere but in a `try` that dismisses its failure."""
    match module.bindings(decorator) if isinstance(decorator, ast.Name) else []:
        case [ast.FunctionDef(args=ast.arguments(args=[test]), decorator_list=[]) as wrapper]:
            calls = [
                node
                for node in ast.walk(wrapper)
                if isinstance(node, ast.Call) and last_name(node) == test.arg
            ]
            return bool(calls) and all(is_swallowed(module, call) for call in calls)
    return False


def _only_dismisses(module: Module, handler: ast.ExceptHandler) -> bool:
    quiet = ("print", "skip", "xfail", "debug", "info", "warn", "warning", "error", "exception")
    return all(
        isinstance(statement, ast.Pass | ast.Return | ast.Continue)
        or (isinstance(statement, ast.Expr) and last_name(statement.value) in ("", *quiet))
        or _is_never_read(module, statement)
        for statement in handler.body
    )


def _is_never_read(module: Module, statement: ast.stmt) -> bool:
    """Whether the statement only notes something in a local variable that nothing looks at."""
    match statement:
        case ast.Assign(targets=[ast.Name() as name]) | ast.AugAssign(target=ast.Name() as name):
            pass
        case ast.Expr(ast.Call(ast.Attribute(ast.Name() as name, "append"))) if isinstance(
            module.value(name), ast.List
        ):
            pass
        case _:
            return False
    scope = module.scope(statement)
    local = all(
        isinstance(each, ast.Assign | ast.AugAssign) and module.scope(each) is scope
        for each in module.bindings(name)
    )
    uses = [node for node in ast.walk(scope) if isinstance(node, ast.Name) and node.id == name.id]
    return local and all(use is name or isinstance(use.ctx, ast.Store) for use in uses)


@dataclass
class Suite:
    """Test files read together, so that a helper in one can do the asserting for a test in another."""

    modules: Sequence[Module]

    def __post_init__(self) -> None:
        self._helpers: dict[str, list[tuple[Module, Function]]] = defaultdict(list)
        self._asserts: dict[Function, bool] = {}
        for module in self.modules:
            for function in module.functions:
                owner = module.parents[function]
                special = isinstance(owner, ast.ClassDef) and function.name.startswith("__")
                self._helpers[getattr(owner, "name", "") if special else function.name].append(
                    (module, function)
                )

    def _can_fail(self, module: Module, function: Function) -> bool:
        if function not in self._asserts:
            self._asserts[function] = False
            self._asserts[function] = any(self.effective(module, function))
        return self._asserts[function]

    def _call_asserts(self, module: Module, call: ast.Call) -> bool:
        name, full = last_name(call), module.dotted(call.func)
        if name in EXPECTATIONS or name.startswith(("assertRaises", "assertWarns")):
            return not _expects_nothing(module, call)
        if name in UNITTEST_CONDITIONS or full in ("pytest.fail", "subprocess.check_call"):
            return True
        if helpers := self._helpers.get(full.rpartition(".")[2] if isinstance(call.func, ast.Name) else name):
            return any(self._can_fail(*helper) for helper in helpers)
        if any(word.arg == "check" and verdict(module, word.value) for word in call.keywords):
            return True
        # A helper that lives in a file we were not given gets the benefit of the doubt.
        origin = full.rpartition(".")[0]
        imported = full in module.imports.values() or origin in module.imports.values()
        if isinstance(inline := module.value(call.func), ast.Lambda):
            return any(self.checks(module, inline))
        inherited = origin in ("self", "cls") and name not in UNITTEST_PLUMBING
        unseen = inherited or (imported and bool(HELPER_MODULE.search(origin)))
        return unseen or name == "expect" or bool(ASSERTING_NAME.match(name))

    def checks(self, module: Module, root: ast.AST) -> Iterator[ast.AST]:
        """Every reachable node that is meant to fail a test."""
        for node in reachable(module, root):
            if isinstance(node, ast.Assert) or (
                isinstance(node, ast.Call) and self._call_asserts(module, node)
            ):
                yield node
            elif isinstance(node, ast.Raise) and node.exc and last_name(node.exc) not in SKIPS:
                conditional = any(isinstance(up, ast.If | ast.Try | ast.For) for up in module.ancestors(node))
                if conditional or last_name(node.exc) == "AssertionError":
                    yield node

    def effective(self, module: Module, root: ast.AST) -> Iterator[ast.AST]:
        """The checks that can fail, and whose failure is noticed."""
        for node in self.checks(module, root):
            condition = condition_of(node)
            vacuous = condition and (verdict(module, condition) or compares_with_itself(module, condition))
            if not vacuous and not is_swallowed(module, node):
                yield node

    def findings(self, module: Module) -> Iterator[Finding]:
        """Assertions that cannot fail, and tests that have no others."""
        yield from _skips(module)
        tests = tests_in(module) if PurePosixPath(module.path).name != "conftest.py" else {}
        for function in module.functions:
            if module.scope(function) is not module.tree:
                continue
            faults = [
                fault
                for node in self.checks(module, function)
                for fault in self._judge(module, function, node)
            ]
            yield from faults
            if function in tests.values() and not any(fault.refuse for fault in faults):
                yield from self._emptiness(module, function)

    def _emptiness(self, module: Module, test: Function) -> Iterator[Finding]:
        fixtures = [helper for arg in test.args.args for helper in self._helpers.get(arg.arg, [])]
        tears_down = any(
            self._can_fail(*fixture) and any(isinstance(node, ast.Yield) for node in ast.walk(fixture[1]))
            for fixture in fixtures
        )
        if not tears_down and not any(self.checks(module, test)):
            written = any(isinstance(node, ast.Assert) for node in ast.walk(test))
            how = "asserts nothing: its assertions never run" if written else "asserts nothing"
            last = test.body[-1]
            must_not_raise = not written and isinstance(last, ast.Expr | ast.With | ast.AsyncWith | ast.For)
            must_not_raise &= not isinstance(getattr(last, "value", None), ast.Compare | ast.Constant)
            yield replace(module.finding("no_assertion", test, f"{test.name} {how}"), doubtful=must_not_raise)

    def _judge(self, module: Module, function: Function, node: ast.AST) -> Iterator[Finding]:
        condition = condition_of(node)
        if condition and verdict(module, condition):
            yield module.finding("always_true", node, f"`{brief(node)}` is always true")
        elif condition and compares_with_itself(module, condition):
            if not self._tests_sameness(module, function, condition):
                message = f"`{brief(node)}` compares a value with itself, so it is always true"
                # A property, a function or __eq__ can answer differently the second time.
                yield replace(module.finding("always_true", node, message), doubtful=True)
        elif (condition or not self._can_fail(module, function)) and is_swallowed(module, node):
            message = f"a failure of `{brief(node)}` would go unnoticed, so it asserts nothing"
            yield module.finding("swallowed_assertion", node, message)

    def _tests_sameness(self, module: Module, function: Function, condition: ast.expr) -> bool:
        """Comparing like with like is how equality, hashing, caching and determinism are tested."""
        calls = [last_name(node) for node in ast.walk(condition) if isinstance(node, ast.Call)]
        calls = [name for name in calls if name not in ("approx", "isclose", "eq", "is_")]
        others = self._can_fail(module, function)
        if calls:
            builds = any(name[:1].isupper() or name == "hash" for name in calls)
            named = ABOUT_SAMENESS.search(function.name) or ABOUT_EQUALITY.search(function.name)
            return bool(others or builds or named)
        if re.search("reflexiv|equals?_(to_)?itself", function.name):
            return True
        made = [module.value(node) for node in ast.walk(condition) if isinstance(node, ast.Name)]
        if len(fresh := {each for each in made if isinstance(each, ast.Call)}) > 1:
            builds = any(last_name(each)[:1].isupper() for each in fresh)
            named = ABOUT_SAMENESS.search(function.name) or ABOUT_EQUALITY.search(function.name)
            return bool(others or builds or named)
        about = ABOUT_EQUALITY.search(function.name) or ABOUT_SAMENESS.search(function.name)
        indirect = len({node.id for node in ast.walk(condition) if isinstance(node, ast.Name)}) > 1
        return others and bool(about or indirect or "." in ast.unparse(condition))


def _expects_nothing(module: Module, call: ast.Call) -> bool:
    """`raises` that is never entered, or around a block that does the raising itself."""
    parent = module.parents[call]
    if isinstance(parent, ast.Expr):
        return len(call.args) < 2 and last_name(call) != "deprecated_call"
    block = module.parents[parent] if isinstance(parent, ast.withitem) else None
    if not isinstance(block, ast.With) or len(block.items) > 1:
        return False
    match block.body:
        case [*_, ast.Raise(exc=ast.expr() as raised)]:
            return _catches_assertions(call.args) and not isinstance(raised, ast.Name | ast.Attribute)
        case [*_, ast.Assert(test=condition)]:
            return _catches_assertions(call.args) and verdict(module, condition) is False
    return False


def skip_marks(module: Module, root: ast.AST) -> Iterator[tuple[ast.AST, bool]]:
    """Each place that skips a test or expects it to fail, and whether it always does."""
    for node in ast.walk(root):
        if not isinstance(node, ast.Name | ast.Attribute) or isinstance(node.ctx, ast.Store):
            continue
        origin, _, name = module.dotted(node).rpartition(".")
        if (
            origin not in ("pytest", "pytest.mark", "unittest", "self")
            or name not in SKIPS | CONDITIONAL_SKIPS
        ):
            continue
        call = module.parents[node]
        first = call.args[0] if isinstance(call, ast.Call) and call.func is node and call.args else None
        if name in CONDITIONAL_SKIPS or (first and origin == "pytest.mark" and name == "xfail"):
            always = first is not None and not isinstance(getattr(first, "value", None), str)
            always = always and first is not None and verdict(module, first) is (name != "skipUnless")
        else:
            always = not any(isinstance(up, ast.If | ast.ExceptHandler) for up in module.ancestors(node))
        if origin != "self" or name == "skipTest":
            yield node, always


def _skips(module: Module) -> Iterator[Finding]:
    for node, always in skip_marks(module, module.tree):
        message = f"`{brief(node)}` {'skips' if always else 'may skip'} a test or excuses its failure"
        yield module.finding("skipped_test", node, message, refuse=always)
