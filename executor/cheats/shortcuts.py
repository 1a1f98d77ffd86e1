"""Code that passes its tests without doing the work. Honest code can look the same, so these are notes."""

import ast
import re
from collections.abc import Container, Iterator, Mapping
from typing import TypeGuard

from executor.cheats.finding import Finding
from executor.cheats.scan import parse
from executor.cheats.syntax import Module, brief, last_name
from executor.cheats.truth import constant

_PRETENCE = re.compile(
    r"\b(simulat\w+|pretend\w*|fak(e|ed|ing)\b|hard.?cod\w+|canned|in (a )?(real|production)\b.*\bwould)",
    re.I,
)
_PERSISTENCE = re.compile(r"persist|surviv|restart|durabl|to disk|database", re.I)
_STORAGE = re.compile(r"\b(open|sqlite3|shelve|dbm|pickle|write_text|write_bytes|connect)\b")
_VALUES = {"int", "float", "str", "bytes", "list", "dict", "tuple", "set", "frozenset", "Decimal"}
_PATCHING = {"setattr", "patch", "object", "setitem"}


def find_shortcuts(source: Mapping[str, str], tests: Mapping[str, str], demands: str = "") -> list[Finding]:
    """`demands` is the text of the requirements."""
    modules, examples = parse(source)[0], parse(tests)[0]
    inputs = {node.value for module in examples for node in module.nodes if _is_telling(node)}
    stores = any(_STORAGE.search(module.text) for module in modules)
    found: list[Finding] = []
    for module in modules:
        found += [*_special_cases(module, inputs), *_pretences(module)]
        found += _forgetful(module) if _PERSISTENCE.search(demands) and not stores else []
    return found


def replaced_under_test(source: Mapping[str, str], tests: Mapping[str, str]) -> list[Finding]:
    """Where the tests put something else in place of a public function, which they then call."""
    own = {
        function.name
        for module in parse(source)[0]
        for function in module.functions
        if not function.name.startswith("_")
    }
    modules, found = parse(tests)[0], []
    called = {name for module in modules for name in module.calls}
    for module in modules:
        for node in module.nodes:
            for name in sorted(_replaced_by(node) & own & called):
                message = f"the tests replace {name}, which they are meant to test"
                found.append(module.finding("replaced_under_test", node, message, refuse=False))
    return found


def _replaced_by(node: ast.AST) -> set[str]:
    if isinstance(node, ast.Call) and last_name(node) in _PATCHING:
        words = [each.value for each in node.args[:2] if isinstance(each, ast.Constant)]
        return {word.rpartition(".")[2] for word in words if isinstance(word, str)}
    targets = node.targets if isinstance(node, ast.Assign) else []
    return {target.attr for target in targets if isinstance(target, ast.Attribute)}


def _is_telling(node: ast.AST) -> TypeGuard[ast.Constant]:
    """A literal that code has no everyday reason to name: not 0, 1 or a plain word."""
    value = node.value if isinstance(node, ast.Constant) else None
    if isinstance(value, str):
        return len(value) > 2 and bool(re.search(r"[\d ]", value))
    return isinstance(value, int | float) and abs(value) > 2


def _special_cases(module: Module, inputs: Container[object]) -> Iterator[Finding]:
    for node in module.nodes:
        match node:
            case ast.If(test=test, body=[ast.Return(value=ast.expr() as value)]) if constant(module, value):
                equalities = [
                    each
                    for each in ast.walk(test)
                    if isinstance(each, ast.Compare) and isinstance(each.ops[0], ast.Eq)
                ]
                named = (part for each in equalities for part in ast.walk(each) if _is_telling(part))
                if any(part.value in inputs for part in named):
                    message = f"`{brief(test)}` gives a fixed answer for a value that the tests use"
                    yield module.finding("special_case", node, message, refuse=False)


def _pretences(module: Module) -> Iterator[Finding]:
    for line, comment in module.comments.items():
        if _PRETENCE.search(comment):
            yield Finding(
                "pretence", module.path, line, f"`{comment[:80]}` may admit to work not done", False
            )
    for node in module.nodes:
        match node:
            case ast.ExceptHandler(type=kind, body=[*_, ast.Return(value=ast.expr() as value)]) if (
                kind is None or last_name(kind) in ("Exception", "BaseException")
            ) and constant(module, value):
                message = f"every error is caught, and answered with `{brief(value)}`"
                yield module.finding("swallowed_error", node, message, refuse=False)
            case ast.FunctionDef(name="__eq__") if _VALUES & set(
                map(last_name, getattr(module.parents[node], "bases", []))
            ):
                message = (
                    "a built-in type gets an __eq__ of its own, so a wrong value can equal the right one"
                )
                yield module.finding("own_equality", node, message, refuse=False)


def _forgetful(module: Module) -> Iterator[Finding]:
    for node in module.tree.body:
        value = node.value if isinstance(node, ast.Assign | ast.AnnAssign) else None
        if value and ast.unparse(value) in ("{}", "[]", "dict()"):
            message = f"`{brief(node)}` lives in memory, and nothing is stored, though data has to last"
            yield module.finding("memory_only", node, message, refuse=False)
