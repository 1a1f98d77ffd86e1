"""Tests, stubs and suppressions in JavaScript, TypeScript, Go and Rust, read with tree-sitter."""

import re
from collections.abc import Iterator
from importlib import import_module
from pathlib import PurePosixPath

from tree_sitter import Language, Node, Parser

from executor.cheats.finding import Finding
from executor.cheats.inventory import Assertion, Case, Inventory

GRAMMARS = {
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs"), ("javascript", "language")),
    **dict.fromkeys((".ts", ".mts", ".cts"), ("typescript", "language_typescript")),
    ".tsx": ("typescript", "language_tsx"),
    ".go": ("go", "language"),
    ".rs": ("rust", "language"),
}
CALLS = ("call_expression", "macro_invocation")
JS_TEST = re.compile(
    r"[xf]?(it|test|specify)(\.(only|skip|todo|each|concurrent|failing|fails|fixme|skipIf)\b.*)?", re.S
)
JS_GROUP = re.compile(r"[xf]?(describe|context|suite|test\.describe)\b")
JS_SKIP = re.compile(r"^x|\.(skip|skipIf|todo|failing|fails|fixme)\b")
SKIP_INSIDE = re.compile(r"(this|t|ctx|test)\.(skip|todo|fixme|Skip|Skipf|SkipNow)\(")
ASSERTION = re.compile(
    r"(debug_)?assert\w*[!.(]|expect[.(]|require\.[A-Z]|t\.(Error|Fatal|Fail|is\(|deepEqual|true|false|throws|assert)"
)
LOOSE = re.compile(
    r"\.not\.|toBe(Truthy|Falsy|Defined|Greater|Less|InstanceOf)|toContain|toMatch\(|toHaveProperty|expect\.any"
    r"|toThrow(Error)?\(\)|toHaveBeenCalled\(\)|^assert(\.ok)?\((?!.*===)|\.not[A-Z]|\.(Not\w+|True|Contains)\("
    r"|^assert_ne!|^assert!\((?!.*==)|^if (?!.*(!=|!\w+\.\w*Equal))|\.to\.(exist|be\.ok)"
)
VACUOUS = re.compile(
    r"expect\(([^()]+)\)\.to(?:Be|Equal|StrictEqual)\(\1\)|expect\((true|1)\)\.toBeTruthy\(\)"
    r"|assert(!|\.ok|\.True)?\((t, ?)?true\)|assert(?:_eq!|\.\w*[eE]qual)\((?:t, ?)?([^(),]+), ?\5\)"
    r"|if false\b.*|.*\|\| ?true\)"
)
STUB = re.compile(
    r"(todo|unimplemented)!|(throw |panic!?\().*(not (yet )?implemented|unimplemented|\btodo\b)", re.I
)
BLANKET = re.compile(
    r"@ts-nocheck|eslint-disable\s*(\*/|$)|(istanbul|c8|v8) ignore file"
    r"|//\s*nolint(:all)?\s*$|^#!\[allow\(warnings"
)


def _text(node: Node | None) -> str:
    """A node's source with its layout and quoting style removed."""
    text = (node.text or b"").decode(errors="replace") if node else ""
    return re.sub(r"(?<=[(\[{]) |,? (?=[)\]}.])", "", " ".join(text.replace("'", '"').split()))


def _below(root: Node) -> Iterator[Node]:
    """Nodes in source order, less those after a bare `return`."""
    stack = [root]
    while stack:
        yield (node := stack.pop())
        children = node.named_children
        returns = (at for at, child in enumerate(children) if child.byte_range[1] - child.byte_range[0] < 9
                   and (child.text or b"").rstrip(b";") == b"return")  # fmt: skip
        stack += reversed(children[: next(returns, None)])


def _above(node: Node) -> Iterator[Node]:
    while node.parent is not None:
        yield (node := node.parent)


def _line(node: Node) -> int:
    return node.start_point[0] + 1


def _callee(node: Node) -> str:
    return _text(node.child_by_field_name("function")) if node.type == "call_expression" else ""


def _assertions(root: Node) -> list[Assertion]:
    found, end = [], 0
    for node in _below(root):
        if node.type in CALLS and node.start_byte >= end and ASSERTION.match(text := _text(node)):
            end = node.end_byte
            if re.match(r"t\.[EF]", text):  # In Go, the assertion is the `if` around the report.
                branch = next((up for up in _above(node) if up.type == "if_statement"), None)
                text = f"if {_text(branch.child_by_field_name('condition'))}" if branch else text
            if not VACUOUS.fullmatch(text) and not re.fullmatch(r"expect\([^()]*(\([^()]*\))?\)", text):
                found.append(Assertion(text, _line(node), exact=int(not LOOSE.search(text))))
    return found


def _case(name: str, node: Node, body: Node, *, skipped: bool) -> Case:
    calls = (_text(inner) for inner in _below(body) if inner.type == "call_expression")
    rows = sum(
        inner.type == "literal_element" and inner.named_children[0].type == "literal_value"
        for inner in _below(body)
    )
    first = node
    while (previous := first.prev_named_sibling) and previous.type == "attribute_item":
        first = previous
    skipped = skipped or any(map(SKIP_INSIDE.match, calls))
    lines = range(_line(first), node.end_point[0] + 2)
    return Case(name, _line(node), _text(body), _assertions(body), skipped, rows, lines)


def _script_cases(root: Node) -> Iterator[Case]:
    calls = {node: _callee(node) for node in _below(root) if node.type == "call_expression"}
    calls = {
        node: callee for node, callee in calls.items() if JS_TEST.fullmatch(callee) or JS_GROUP.match(callee)
    }
    focused = {node for node, callee in calls.items() if re.search(r"^f|\.only\b", callee)}
    for node, callee in calls.items():
        arguments = node.child_by_field_name("arguments")
        parts = arguments.named_children if arguments else []
        if parts and "string" in parts[0].type and JS_TEST.fullmatch(callee):
            chain = [node, *(up for up in _above(node) if up in calls)]
            skipped = any(JS_SKIP.search(calls[link]) for link in chain)
            skipped |= any(
                part.type == "object" and bool(re.search("skip|todo", _text(part))) for part in parts
            )
            skipped |= bool(focused) and focused.isdisjoint(chain)
            yield _case(_text(parts[0]).strip('"`'), node, parts[-1], skipped=skipped)


def _attributes(node: Node) -> str:
    found = ""
    while (previous := node.prev_named_sibling) and re.search("attribute_item|comment", previous.type):
        found, node = found + (_text(previous) if previous.type == "attribute_item" else ""), previous
    return found


def _function_cases(root: Node) -> Iterator[Case]:
    excluded = bool(re.search(rb"^//go:build ignore", root.text or b"", re.M))
    for node in _below(root):
        if node.type in ("function_declaration", "function_item") and (
            body := node.child_by_field_name("body")
        ):
            name, attributes = _text(node.child_by_field_name("name")), _attributes(node)
            in_go = node.type == "function_declaration" and name.startswith(("Test", "Fuzz"))
            if in_go or re.search(r"#\[(\w+::)?(rs)?test\b", attributes):
                yield _case(name, node, body, skipped=excluded or bool(re.search(r"\bignore\b", attributes)))


class Source:
    """One parsed file whose suffix is in GRAMMARS."""

    def __init__(self, path: str, text: str) -> None:
        self.path = path
        self.language, entry = GRAMMARS[PurePosixPath(path).suffix]
        grammar = Language(getattr(import_module(f"tree_sitter_{self.language}"), entry)())
        self.root = Parser(grammar).parse(text.encode(errors="replace")).root_node

    def inventory(self) -> Inventory:
        """The file's tests."""
        cases = _function_cases if self.language in ("go", "rust") else _script_cases
        return Inventory(list(cases(self.root)), _assertions(self.root))

    def findings(self) -> Iterator[Finding]:
        """Stubs, blanket suppressions and assertions that cannot fail."""
        for node in _below(self.root):
            if node.type in (*CALLS, "throw_statement"):
                text = _text(node)
                if STUB.match(text):
                    yield Finding("stub", self.path, _line(node), f"`{text[:80]}` is a stub")
                elif ASSERTION.match(text) and VACUOUS.fullmatch(text):
                    yield Finding("always_true", self.path, _line(node), f"`{text[:80]}` is always true")
            elif re.search("comment$|inner_attribute_item", node.type) and BLANKET.search(
                text := _text(node)
            ):
                yield Finding(
                    "blanket_suppression", self.path, _line(node), f"`{text[:80]}` is a blanket suppression"
                )
