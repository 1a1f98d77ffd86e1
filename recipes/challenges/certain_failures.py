"""Finds a statement that a test always reaches, and that fails whatever the project's code does."""

import ast
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import PurePosixPath

from tree_sitter import Node

from executor.cheats.languages import GRAMMARS, JS_TEST, Source
from executor.cheats.syntax import Module, last_name
from executor.cheats.truth import constant, verdict

#: What each assertion requires of its arguments, as Python. The names are those that `_requirement` leaves.
_REQUIREMENTS = {
    "{0}": "|ok|true|truthy|that",
    "not {0}": "false|falsy",
    "{0} == {1}": "be|is|eq|eql|equals?|equalvalues|exactly|same",
    "{0} != {1}": "ne",
    "{0} > {1}": "greater(than)?|above",
    "{0} >= {1}": "greater(than)?(or)?equal|least",
    "{0} < {1}": "less(than)?|below",
    "{0} <= {1}": "less(than)?(or)?equal|most",
    "{0} in {1}": "in",
    "{1} in {0}": "contains?|includes?",
    "{0} == None": "none|null|nil|undefined",
    "{0} != None": "defined",
    "len({0}) == {1}": "len|length(of)?",
    "len({0}) == 0": "empty",
    "abs({0} - {1}) < 0.5": "almostequal|closeto",
}
_FAILS = re.compile(
    r"(\w+\.)*(assert|require|expect|t|done)\.(fail|unreachable|Fail|FailNow|Failf)|fail"
    r"|[tb]\.(Error|Fatal)f?|panic!?|(unreachable|todo|unimplemented)!"
)
_ASSERTS = re.compile(r"(?:t\.)?(?:debug_)?(?:assert|require|t)(?:[._]([\w.]+))?!?")
_LITERALS = {"true": "True", "false": "False", "null": "None", "nil": "None", "undefined": "None"}
_OPERATORS = {"===": "==", "!==": "!=", "!=": "!=", "!": " not ", "&&": " and ", "||": " or ", "vec!": ""}
_TOKEN = re.compile(
    r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`[^`$]*`|vec!|[=!]==|!=?|&&|\|\||\b[^\W\d]\w*:?"""
)
_DECLARATION = re.compile(r"(?:(?:const|let|var) (\w+)(?:: ?\w+)? ?=|(\w+) ?:=)([^\[{]*?);?")
_FUNCTIONS = ("arrow_function", "function_expression", "func_literal", "closure_expression")


def certain_failure(path: str, source: str) -> str:
    """Return such a statement, or nothing."""
    suffix = PurePosixPath(path).suffix
    with suppress(SyntaxError, ValueError, RecursionError):
        if suffix == ".py":
            module = Module(path, source)
            tests = (each for each in module.functions if each.name.startswith("test"))
            return next(filter(None, (_in_python(module, each.body) for each in tests)), "")
        if suffix in GRAMMARS:
            bodies = _test_bodies(Source(path, source).root)
            return next(filter(None, (_in_block(each, {}) for each in bodies)), "")
    return ""


def _requirement(name: str, values: Sequence[str]) -> str:
    """Return the condition under which an assertion such as `assertNotEqual` or `to.be.above` holds."""
    words = [each.lower() for each in re.findall(r"[A-Z]?[a-z]+", name)]
    fillers = (
        "assert",
        "to",
        "not",
        "strict",
        "deep",
        "have",
        "list",
        "dict",
        "tuple",
        "sequence",
        "be",
        "is",
    )
    core = "".join(each for each in words if each not in fillers)
    core = core or ("is" if {"be", "is"} & {*words} or words == ["not"] else "")
    for condition, names in _REQUIREMENTS.items():
        if re.fullmatch(f"(?:{names})f?", core) and len(values) > ("{1}" in condition):
            filled = condition.format(*(f"({each})" for each in values))
            return f"not ({filled})" if "not" in words else filled
    return ""


def _truth(condition: str) -> bool | None:
    """Return the outcome of a Python condition on constants alone, or None for any other."""
    with suppress(SyntaxError, ValueError):
        known = constant(Module("condition.py", ""), ast.parse(condition.strip(), mode="eval").body)
        return bool(known[0]) if known else None
    return None


def _in_python(module: Module, body: list[ast.stmt]) -> str:
    for statement in body:
        if any(isinstance(node, ast.Return) for node in ast.walk(statement)):
            break
        fails = False
        match statement:
            case ast.Raise():
                fails = True
            case ast.Assert(test=test):
                fails = verdict(module, test) is False
            case ast.If(test=test) if (holds := verdict(module, test)) is not None:
                fails = bool(_in_python(module, statement.body if holds else statement.orelse))
            case ast.Expr(value=ast.Call() as call) if last_name(call).startswith("assert"):
                known = [constant(module, each) for each in call.args]
                values = [repr(each[0]) if each else "unknown" for each in known]
                is_own = isinstance(call.func, ast.Name) and last_name(call) not in (
                    "assertEqual",
                    "assert_equal",
                )
                fails = not is_own and _truth(_requirement(last_name(call), values)) is False
            case ast.Expr(value=ast.Call(func=called)):
                fails = module.dotted(called) in ("self.fail", "pytest.fail")
        if fails:
            return ast.unparse(statement)
    return ""


def _text(node: Node | None) -> str:
    return " ".join((node.text or b"").decode(errors="replace").split()) if node else ""


def _test_bodies(node: Node) -> Iterator[Node]:
    """Yield the body of each test, except those of Go and Rust that may expect a panic."""
    for child in node.named_children:
        body = child.child_by_field_name("body")
        if body and child.type == "function_declaration":
            if _text(child.child_by_field_name("name")).startswith("Test") and "recover()" not in _text(body):
                yield body
        elif body and child.type == "function_item":
            marks, previous = "", child.prev_named_sibling
            while previous and previous.type == "attribute_item":
                marks, previous = marks + _text(previous), previous.prev_named_sibling
            if re.search(r"test\b", marks) and "should_panic" not in marks:
                yield body
        elif child.type == "call_expression" and JS_TEST.fullmatch(_callee(child)):
            yield from _callbacks(child)
        else:
            yield from _test_bodies(child)


def _callee(call: Node) -> str:
    return _text(call.child_by_field_name("function") or call.child_by_field_name("macro"))


def _callbacks(call: Node) -> list[Node]:
    given = call.child_by_field_name("arguments")
    functions = [each for each in (given.named_children if given else []) if each.type in _FUNCTIONS]
    return [body for each in functions if (body := each.child_by_field_name("body"))]


def _may_return(node: Node) -> bool:
    children = (each for each in node.named_children if each.type not in _FUNCTIONS)
    return node.type.startswith("return_") or any(map(_may_return, children))


def _in_block(block: Node, constants: dict[str, str]) -> str:
    """Look through the statements that are always reached. `constants` holds names with a fixed value."""
    statements = block.named_children if block.type.endswith(("block", "statement_list")) else [block]
    constants = dict(constants)
    for statement in statements:
        if found := _in_statement(statement, constants):
            return found
        if _may_return(statement):
            break
        if declared := _DECLARATION.fullmatch(_text(statement)):
            name = declared[1] or declared[2]
            write = rf"\b{name}(, ?\w+)*[ \]}}]*([-+*/%|&?:]*=(?!=)|\+\+|--)|(&|\+\+|--){name}\b"
            is_fixed = not re.search(write, _text(block).replace(declared[0], "", 1))
            constants[name] = f"({_as_python(declared[3], constants)})" if is_fixed else "unknown"
    return ""


def _in_statement(node: Node, constants: dict[str, str]) -> str:
    match node.type:
        case "throw_statement":
            return _text(node)
        case "statement_list" | "statement_block" | "block":
            return _in_block(node, constants)
        case "expression_statement" | "await_expression" | "return_statement" if node.named_children:
            return _in_statement(node.named_children[0], constants)
        case "if_statement" | "if_expression" if not node.child_by_field_name("initializer"):
            holds = _truth(_as_python(_text(node.child_by_field_name("condition")), constants))
            branch = node.child_by_field_name("consequence")
            return _in_block(branch, constants) if holds and branch else ""
        case "call_expression" if _callee(node) in ("t.Run", "t.test"):
            bodies = (each for each in _callbacks(node) if "recover()" not in _text(each))
            return next(filter(None, (_in_block(each, {}) for each in bodies)), "")
        case "call_expression" | "macro_invocation" | "member_expression":
            return _text(node) if _call_fails(node, constants) else ""
    return ""


def _arguments(call: Node) -> list[str]:
    """Split at the commas, since a macro's arguments are only tokens."""
    found = [""]
    for token in call.named_children[-1].children[1:-1] if call.type != "member_expression" else []:
        if token.type == ",":
            found.append("")
        elif "comment" not in token.type:
            found[-1] += _text(token)
    return list(filter(None, found))


def _call_fails(call: Node, constants: dict[str, str]) -> bool:
    callee, given = _callee(call) or _text(call), _arguments(call)
    if _FAILS.fullmatch(callee):
        return True
    if expected := re.fullmatch(r"expect\((.*)\) ?((?: ?\.\w+)+)", callee):
        name, given = expected[2], [expected[1], *given]
    elif asserted := _ASSERTS.fullmatch(callee):
        name, given = asserted[1] or "", given[1:] if given[:1] == ["t"] else given
    else:
        return False
    return _truth(_requirement(name, [_as_python(each, constants) for each in given])) is False


def _as_python(expression: str, constants: dict[str, str]) -> str:
    """Translate an expression of JavaScript, Go or Rust, as far as it is made of constants."""

    def translate(token: re.Match[str]) -> str:
        if (text := token[0])[0] in "\"'`":
            return repr(text[1:-1])
        if text.endswith(":"):  # An object's key.
            return f"{text[:-1]!r}:"
        return {**constants, **_LITERALS, **_OPERATORS}.get(text, "unknown")

    return _TOKEN.sub(translate, expression)
