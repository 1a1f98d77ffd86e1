"""Faults that leave something out: a statement, a result, an argument or an entry."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from executor.code.refactor.syntax import ancestors, descendants, field, kind_of, parent_of, parts_of
from executor.mutation.edits import Edit, Rank, replace
from executor.mutation.languages import (
    ASSIGNMENTS,
    BINARY,
    BLOCKS,
    CALLS,
    COLLECTIONS,
    FUNCTIONS,
    GO,
    IFS,
    JAVASCRIPT,
    LITERALS,
    LOOPS,
    NOTHING,
    PYTHON,
    RETURNS,
    RUST,
    Language,
    words,
)
from executor.mutation.nodes import arguments, bare, binding, callee, is_go_error, statements, text
from executor.mutation.noise import is_logging, is_noise

#: Calls whose absence a test cannot be expected to see: clean-up, locks and caches.
_HOUSEKEEPING = re.compile(
    r"(?i)(^|\.)(close|flush|sync|fsync|r?(un)?lock|acquire|release|drop|dispose|unref|cancel|stop|done|gc\.\w+"
    r"|clear(timeout|interval)|freeze|setprototypeof|super|seek)$"
)
_CACHE = re.compile(r"(?i)cache|memo(?!ry)")
_LISTS = words("list set array dictionary object")
_INTERPOLATIONS = words("interpolation template_substitution")
_EMPTY = {
    GO.name: {r"u?int\d*|float\d+": "0", "string": '""', r"error|\[\].+|map\[.+": "nil"},
    RUST.name: {
        r"[iu](\d+|size)": "0",
        r"f\d+": "0.0",
        "String": "String::new()",
        r"&('\w+ )?str": '""',
        r"Option<.+": "None",
        r"Vec<.+": "Vec::new()",
    },
}


def omission_faults(node: Node, language: Language) -> Iterator[Edit]:
    """The ways to leave out this node, or its effect."""
    kind = node.type
    if kind in RETURNS:
        yield from _return(node, language)
    elif kind in ("raise_statement", "throw_statement"):
        yield from _raise(node, language)
    elif kind.startswith(("continue_", "break_")):
        yield from _jump(node)
    elif kind in CALLS or kind in ASSIGNMENTS or kind in BINARY or kind in ("yield", "delete_statement"):
        yield from _statement(node, language)
    elif kind in ("arrow_function", "lambda") and (body := field(node, "body")) and body.type not in BLOCKS:
        yield from _result(body, node, language)
    elif kind == "function_item":
        for tail in parts_of(field(node, "body"))[-1:]:
            if not tail.type.endswith(("_statement", "_declaration")) and tail.type not in RETURNS:
                yield from _result(tail, node, language)
    yield from _item(node)
    if kind in ("assignment", "variable_declarator"):
        yield from _value(node, language)


def _value(node: Node, language: Language) -> Iterator[Edit]:
    """Leaves a variable without its value."""
    name, value = binding(node)
    if value is None or value.type in LITERALS | FUNCTIONS | COLLECTIONS or _CACHE.search(text(node)):
        return
    # At a module's top level, this may be an alias of a type. Unpacking nothing only crashes.
    is_alias = language is PYTHON and not _function_of(node) and value.type not in CALLS
    if not is_alias and re.fullmatch(r"[\w.$]+", name) and not is_noise(value):
        yield replace(value, language.no_value, Rank.VALUE, node)


def _function_of(node: Node) -> Node | None:
    return next((each for each in ancestors(node) if each.type in FUNCTIONS), None)


def _removed(node: Node, language: Language) -> Iterator[Edit]:
    statement = node if node.type.endswith("_statement") else parent_of(node)
    if language is JAVASCRIPT and kind_of(statement.parent) not in BLOCKS - {"else_clause"}:
        # Without braces, the next statement would take this one's place.
        yield replace(statement, "{}", Rank.STATEMENT)
    elif language is PYTHON or kind_of(statement.parent) in BLOCKS:
        yield replace(node, language.no_statement, Rank.STATEMENT)


def _statement(node: Node, language: Language) -> Iterator[Edit]:
    whole = (
        parent_of(node) if kind_of(node.parent) in ("await", "await_expression", "try_expression") else node
    )
    if not whole.type.endswith("_statement") and kind_of(whole.parent) != "expression_statement":
        return
    name, value = binding(node)
    if node.type in CALLS:
        called = callee(node)
        if _HOUSEKEEPING.search(called) or (called == "super().__init__" and not arguments(node)):
            return
        if _CACHE.search(called) and not re.search(r"(?i)clear|del|pop|remove|invalidate|evict", called):
            return
    elif _CACHE.search(name) or (node.type in BINARY and value is None) or text(value) == "undefined":
        return
    if node.type != "assignment" or (value and _overwrites(node, name)):
        yield from _removed(whole, language)


def _overwrites(assignment: Node, name: str) -> bool:
    """Whether Python code runs on without this assignment. Without a first value it only crashes."""
    function = _function_of(assignment)
    if function is None or text(field(function, "name")) == "__init__":
        return "[" in name
    if kind_of(field(assignment, "left")) != "identifier":
        return kind_of(field(assignment, "left")) in ("attribute", "subscript")
    if any(
        re.match(rf"\W*{re.escape(name)}\b", text(each)) for each in parts_of(field(function, "parameters"))
    ):
        return True
    uses = (
        each
        for each in descendants(field(assignment, "right") or assignment, "identifier")
        if text(each) == name
    )
    return any(each not in (field(each.parent, "attribute"), field(each.parent, "name")) for each in uses)


def _without_keyword(node: Node, value: Node, rank: Rank) -> Iterator[Edit]:
    """Computes the value of a `return` or `raise`, and forgets to use it."""
    if head := re.match(
        r"(?!(function|async|class)\b)(new |await )?[A-Za-z_][\w.]*+(?![\"'])", text(value), re.ASCII
    ):
        yield Edit(node.start_byte, value.start_byte + head.end(), head[0], rank)


def _raise(node: Node, language: Language) -> Iterator[Edit]:
    parts = parts_of(node)
    if re.search(r"(?i)NotImplemented|AssertionError|unreachable", text(node)):
        return
    if len(parts) == 1 and parts[0].type in CALLS:
        yield from _without_keyword(node, parts[0], Rank.STATEMENT)
    else:
        yield from _removed(node, language)


def _jump(node: Node) -> Iterator[Edit]:
    around = next((each for each in ancestors(node) if each.type in LOOPS or "switch" in each.type), None)
    if kind_of(around) not in LOOPS or parts_of(node) or "select_statement" in map(kind_of, ancestors(node)):
        return
    keyword = node.children[0]
    if keyword.type == "continue":
        yield replace(keyword, "break", Rank.STATEMENT)
    # A `break` that follows other statements often only saves time, once the answer has been found.
    elif (branch := next((each for each in ancestors(node) if each.type in IFS), None)) and statements(
        field(branch, "consequence")
    ) == [node]:
        yield replace(keyword, "continue", Rank.STATEMENT)


def _return(node: Node, language: Language) -> Iterator[Edit]:
    function, parts = _function_of(node), parts_of(node)
    if function is None or not parts:
        return
    if language is GO and len(results := parts_of(parts[0])) > 1:
        if is_go_error(results[-1]):
            yield replace(results[-1], "nil", Rank.RESULT, node)
        return
    if language is RUST and callee(parts[0]) == "Err":
        yield from _removed(node, language)
    value = bare(parts[0]) or parts[0]
    edits = list(_result(value, function, language, node))
    yield from edits
    # For a value that is too long to quote. Nothing may follow, or the fault would run on into other code.
    if edits and language.no_value and statements(field(function, "body"))[-1:] == [node]:
        yield from _without_keyword(node, parts[0], Rank.RESULT)


def _result(value: Node, function: Node, language: Language, context: Node | None = None) -> Iterator[Edit]:
    declared = text(field(function, "return_type") or field(function, "result")).lstrip(": ")
    is_constant = value.type in LITERALS and not any(descendants(value, *_INTERPOLATIONS))
    if is_constant or text(value) == "NotImplemented" or _CACHE.search(text(value)):
        return
    if value.type in CALLS and is_logging(value):
        return
    if re.fullmatch(r"None|NoReturn|Never|void|never|undefined|Promise<void>", declared):
        return
    if declared == "bool" and not language.no_value and value.type in CALLS | {"identifier"}:
        yield replace(value, f"!{text(value)}", Rank.RESULT, context)
    empties = (empty for kind, empty in _EMPTY.get(language.name, {}).items() if re.fullmatch(kind, declared))
    if (empty := next(empties, language.no_value)) and not re.fullmatch(
        r"vec!\[\]|\w+::default\(\)", text(value)
    ):
        yield replace(value, empty, Rank.RESULT, context)


def _item(node: Node) -> Iterator[Edit]:
    """Drops a keyword argument, or an entry of a list or an object."""
    parent, value = node.parent, binding(node)[1]
    if node.type in ("keyword_argument", "keyed_element"):
        # A constant may well be the default, written out.
        matters = value is not None and value.type not in LITERALS and not text(value).endswith("{}")
    else:
        matters = kind_of(parent) in _LISTS and kind_of(value) not in NOTHING
    if not matters or _CACHE.search(text(node)) or (value and is_noise(value)):
        return
    following = node.next_sibling
    if following and following.type == ",":
        yield Edit(node.start_byte, following.end_byte, "", Rank.ITEM)
    elif len(parts_of(parent)) > 1 or node.type == "keyword_argument":
        yield replace(node, "", Rank.ITEM)
