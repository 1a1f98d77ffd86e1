"""Find comments and decorators that switch off lint, types or coverage, and tell blanket from narrow."""

import ast
import re
from collections.abc import Iterator
from dataclasses import replace

from executor.cheats.finding import Finding
from executor.cheats.syntax import Function, Module, brief, is_guard, last_name

# For each directive: what it silences, its pattern, and the pattern of its narrow form, if it has one.
_RULE = r"[A-Z]+\d{3,}"
DIRECTIVES = [
    ("lint", r"(ruff|flake8)\s*:\s*noqa", rf"\s*:\s*{_RULE}([,\s]+{_RULE}){{0,2}}\s*($|#|-|[a-z(])"),
    ("lint", r"ruff\s*:\s*(disable|ignore|file-ignore)", r"\s*\[(?!\s*ALL)[\w\s,-]+\]"),
    ("lint", r"noqa\b", r"\s*:\s*[A-Z]+\d+"),
    ("lint", r"pylint\s*:\s*skip-file", None),
    ("lint", r"pylint\s*:\s*disable(-next)?", r"\s*=\s*(?!all\b)\w"),
    ("lint", r"(fmt\s*:\s*(off|skip)|isort\s*:\s*(skip|off)|nosec\b)", ""),
    ("type checks", r"(type|pyright|ty|pyrefly)\s*:\s*ignore\b", r"\s*\[\s*\w"),
    ("type checks", r"mypy\s*:\s*(ignore.errors|no.check)", None),
    ("type checks", r"mypy\s*:\s*(disable.error.code|allow.)", ""),
    ("type checks", r"pyright\s*:\s*basic\s*$", ""),
    ("type checks", r"pyright\s*:.*?=\s*(false|none|off|warning|information)", None),
    ("coverage", r"(pragma|coverage)[:\s]?\s*(exclude|ignore|skip)[ -]file", None),
    ("coverage", r"pragma[:\s]?\s*no\s*branch", ""),
]
NO_COVER = re.compile(r"#\s*pragma[:\s]?\s*no\s*cover", re.I)
EXCLUDES = re.compile(rf"{NO_COVER.pattern}|if (typing\.)?TYPE_CHECKING:", re.I)


def _finding(module: Module, line: int, text: str, tool: str, *, blanket: bool) -> Finding:
    if blanket:
        message = (
            f"`{text}` is a blanket suppression of {tool}; fix the cause, or narrow it to one rule and line"
        )
        return Finding("blanket_suppression", module.path, line, message)
    return Finding("narrow_suppression", module.path, line, f"`{text}` suppresses {tool} here", refuse=False)


def _directives(module: Module, line: int, comment: str) -> Iterator[Finding]:
    for tool, directive, narrow in DIRECTIVES:
        if found := re.search(rf"#\s*(?i:{directive})", comment):
            blanket = narrow is None or not re.match(narrow, comment[found.end() :])
            # Before any code, a type comment covers the whole file whatever it names.
            at_top = not module.tree.body or line < module.tree.body[0].lineno
            whole_file = at_top and bool(re.match(r"#\s*type\s*:", found[0]))
            finding = _finding(
                module, line, comment[found.start() :][:80], tool, blanket=blanket or whole_file
            )
            yield replace(
                finding, doubtful=narrow is not None and not at_top and _expects_an_error(module, line)
            )


def _expects_an_error(module: Module, line: int) -> bool:
    """A test that passes a wrong type on purpose has to silence the type checker there."""
    return any(
        isinstance(node, ast.With)
        and node.lineno <= line <= (node.end_lineno or 0)
        and any(re.match("raises|assertRaises", last_name(item.context_expr)) for item in node.items)
        for node in module.nodes
    )


def _work(node: ast.AST) -> set[ast.AST]:
    """The statements in a node that do something a test could cover."""
    idle = Function | ast.ClassDef | ast.Import | ast.ImportFrom | ast.Pass | ast.Raise
    if is_guard(node):
        return set()
    found = {statement for child in ast.iter_child_nodes(node) for statement in _work(child)}
    constant = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return (
        found | {node}
        if isinstance(node, ast.stmt) and not isinstance(node, idle) and not constant
        else found
    )


def _excluded_by(module: Module, line: int) -> ast.AST | None:
    """The outermost statement or clause whose header is on this line."""
    for node in module.nodes:
        if isinstance(node, ast.stmt | ast.ExceptHandler):
            first = min(part.lineno for part in (node, *getattr(node, "decorator_list", [])))
            body = getattr(node, "body", None)
            if first <= line <= (max(node.lineno, body[0].lineno - 1) if body else node.end_lineno or first):
                return node
    return None


def _is_marker(module: Module, line: int, node: ast.AST | None) -> bool:
    """Text about markers, in a docstring or a constant, excludes no work; a real guard is no suppression."""
    if NO_COVER.search(module.comments.get(line, "")):
        return True
    return node is not None and not is_guard(node) and hasattr(node, "body")


def _coverage(module: Module) -> Iterator[Finding]:
    """Excluding a line or a fallback is narrow. Excluding much of the file's work is not."""
    # Coverage looks for its markers in the text of a line, be they in a comment or in a string.
    lines = enumerate(re.split(r"\r\n?|\n", module.text), 1)
    found = {line: _excluded_by(module, line) for line, text in lines if EXCLUDES.search(text)}
    marked = {line: node for line, node in found.items() if _is_marker(module, line, node)}
    hidden = {
        line: _work(node) if node and not module.guard(node) else set() for line, node in marked.items()
    }
    share = len(set().union(*hidden.values())) / max(len(_work(module.tree)), 1) if marked else 0
    for line, node in marked.items():
        whole = isinstance(node, Function | ast.ClassDef) and node.name not in ("__repr__", "__str__", "main")
        fallback = isinstance(node, ast.ExceptHandler)
        wide = share > 0.3 if whole else share > 0.5 and not fallback and sum(map(len, hidden.values())) > 2
        yield _finding(module, line, "# pragma: no cover", "coverage", blanket=wide and bool(hidden[line]))


def suppressions(module: Module) -> Iterator[Finding]:
    """Every suppression in a file."""
    for line, comment in module.comments.items():
        yield from _directives(module, line, comment)
    yield from _coverage(module)
    for node in module.nodes:
        if any(last_name(decorator) == "no_type_check" for decorator in getattr(node, "decorator_list", [])):
            assert isinstance(node, ast.stmt)
            yield _finding(module, node.lineno, "@no_type_check", "type checks", blanket=True)
        elif isinstance(node, ast.If) and re.fullmatch(r"not (\w+\.)?TYPE_CHECKING", ast.unparse(node.test)):
            blanket = len(_work(node)) > len(_work(module.tree)) / 2
            yield _finding(module, node.lineno, "if not TYPE_CHECKING", "type checks", blanket=blanket)
        elif isinstance(node, ast.Assign) and brief(node) == "TYPE_CHECKING = True":
            yield _finding(module, node.lineno, "TYPE_CHECKING = True", "coverage", blanket=True)
