"""Faults in expressions: another operator, constant or function."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from executor.code.refactor.syntax import ancestors, field, kind_of, parent_of, parts_of
from executor.mutation.boundaries import same_at_boundary
from executor.mutation.edits import Edit, Rank, replace
from executor.mutation.languages import (
    BINARY,
    BOOLEANS,
    CALLS,
    COLLECTIONS,
    FUNCTIONS,
    IFS,
    JAVASCRIPT,
    MEMBERS,
    NUMBERS,
    PYTHON,
    RETURNS,
    STRINGS,
    TERNARIES,
    Language,
    words,
)
from executor.mutation.nodes import (
    arguments,
    bare,
    binding,
    call_around,
    callee,
    container,
    last_name,
    name_words,
    operands,
    operator_of,
    text,
)

_BOUNDARIES = {"<": "<=", "<=": "<", ">": ">=", ">=": ">"}
_REVERSED = {"<": ">", "<=": ">", ">": "<", ">=": "<"}
_LOGIC = {"and": "or", "or": "and", "&&": "||", "||": "&&", "??": "&&"}
_EQUALITY = {
    "==": "!=", "!=": "==", "===": "!==", "!==": "===", "is": "is not", "is not": "is", "in": "not in",
    "not in": "in",
}  # fmt: skip
_ARITHMETIC = {
    "+": "-", "-": "+", "*": "/", "/": "*", "//": "*", "%": "*", "**": "*", "<<": ">>", ">>": "<<", "&": "|",
    "+=": "-=", "-=": "+=", "*=": "/=", "/=": "*=", "//=": "*=", "|=": "&=", "&=": "|=",
}  # fmt: skip
#: Conditions that can be negated without parentheses.
_SIMPLE = CALLS | MEMBERS | words("identifier subscript subscript_expression index_expression")
#: Methods whose string argument decides what they do.
_STRING_METHODS = re.compile(
    r"(?i)(starts|ends)_?with|has(pre|suf)fix|r?split|join|includes|contains|indexof"
)
#: Functions whose result is of the same kind as their first argument.
_WRAPPING = re.compile(
    r"abs|round|sorted|reversed|(copy\.)?deepcopy|Math\.(abs|round|trunc)|math\.(Abs|Round)|structuredClone"
    r"|encodeURIComponent|(html|re)\.escape|shlex\.quote|strings\.TrimSpace"
)
#: Functions that give text, and variables that hold it.
_TEXT = re.compile(r"_|\w*gettext|str|String|format|fmt|template|join|repeat|to_?[sS]tring|Sprintf")
#: Calls in which a number is a limit or a hint that rarely shows in the result.
_LOOSE_NUMBERS = words(
    "split rsplit splitn SplitN setTimeout setInterval read recv wait join stringify ParseInt ParseUint "
    "ParseFloat FormatFloat from_secs from_millis alloc allocUnsafe channel sync_channel Replace"
)


def expression_faults(node: Node, language: Language) -> Iterator[Edit]:
    """The faults that this node can take, apart from those in its parts."""
    kind = node.type
    if kind in BINARY:
        yield from _operation(node, language)
    elif kind in ("not_operator", "unary_operator", "unary_expression"):
        yield from _sign(node)
    elif kind in ("update_expression", "inc_statement", "dec_statement"):
        yield from _step(node)
    elif kind == "range_expression" and len(parts_of(node)) == 2:
        dots = node.children[1]
        yield replace(dots, ".." if text(dots) == "..=" else "..=", Rank.BOUNDARY, node)
    elif kind in BOOLEANS:
        yield from _boolean(node)
    elif kind in NUMBERS:
        yield from _number(node)
    elif kind == "regex" or (kind in STRINGS and _is_pattern(node)):
        yield from _pattern(node)
    elif kind in STRINGS:
        yield from _string(node)
    elif kind in CALLS:
        yield from _call(node, language)
    if (condition := _condition_of(node)) and condition.type in _SIMPLE:
        yield from _negated(condition, language)


def _operation(node: Node, language: Language) -> Iterator[Edit]:
    operator, sides = operator_of(node), operands(node)
    if operator is None or len(sides) < 2:
        return
    symbol = " ".join(text(operator).split())
    if symbol in _BOUNDARIES:
        if same_at_boundary(node):
            yield replace(operator, _REVERSED[symbol], Rank.NEGATION, node)
        else:
            yield replace(operator, _BOUNDARIES[symbol], Rank.BOUNDARY, node)
    elif symbol in _LOGIC:
        # JavaScript refuses `??` beside `&&` without parentheses.
        chained = any(text(operator_of(each)) == "??" for each in (parent_of(node), *parts_of(node)))
        if not chained and text(sides[0]) != text(sides[1]):
            yield replace(operator, _LOGIC[symbol], Rank.LOGIC, node)
    elif symbol in _EQUALITY and (symbol != "in" or language is PYTHON):
        yield replace(operator, _EQUALITY[symbol], Rank.NEGATION, node)
    elif symbol in _ARITHMETIC and not _is_concatenation(node):
        neutral = ("0", "0.0") if symbol[0] in "+-<>" else ("1", "1.0", "-1")
        if text(sides[1]) not in neutral or symbol == "&":
            yield replace(operator, _ARITHMETIC[symbol], Rank.ARITHMETIC, node)


def _is_concatenation(node: Node) -> bool:
    """Whether the operation is on text or lists, where another operator only crashes."""
    while text(operator_of(node)) == "+" and text(operator_of(parent_of(node))) in ("+", "+="):
        node = parent_of(node)
    stack = [node]
    while stack:
        part = stack.pop()
        if part.type in STRINGS | COLLECTIONS or _TEXT.fullmatch(last_name(callee(part) or text(part))):
            return True
        stack += operands(part) if part.type in BINARY else []
    return False


def _sign(node: Node) -> Iterator[Edit]:
    sign, operand = node.children[0], node.children[-1]
    if text(sign) in ("!", "not") or (text(sign) == "-" and operand.type not in NUMBERS):
        shown = _head(operand)
        yield Edit(node.start_byte, shown.end_byte, _up_to(operand, shown), Rank.NEGATION, node)


def _negated(condition: Node, language: Language) -> Iterator[Edit]:
    shown = _head(condition)
    after = language.negation + _up_to(condition, shown)
    yield Edit(condition.start_byte, shown.end_byte, after, Rank.NEGATION, condition)


def _head(node: Node) -> Node:
    """The expression if it is short, and else as much of its start as names it."""
    while (len(source := text(node)) > 40 or "\n" in source) and node.children:
        node = node.children[0]
    return node


def _up_to(node: Node, head: Node) -> str:
    return (node.text or b"")[: head.end_byte - node.start_byte].decode(errors="replace")


def _condition_of(node: Node) -> Node | None:
    if node.type == "conditional_expression":
        return bare(parts_of(node)[1])
    if node.type == "if_clause":
        return bare(parts_of(node)[0])
    if node.type in IFS | TERNARIES or node.type in ("while_statement", "while_expression"):
        return bare(field(node, "condition"))
    return None


def _step(node: Node) -> Iterator[Edit]:
    # A loop that counts the wrong way only hangs, which is slow to find out.
    if kind_of(node.parent) not in ("for_statement", "for_clause"):
        for sign in (child for child in node.children if child.type in ("++", "--")):
            yield replace(sign, "--" if sign.type == "++" else "++", Rank.ARITHMETIC, node)


def _boolean(node: Node) -> Iterator[Edit]:
    if not kind_of(container(node)).startswith(("while_", "boolean_literal")):
        flipped = {"true": "false", "false": "true", "True": "False", "False": "True"}[text(node)]
        yield replace(node, flipped, Rank.CONSTANT, container(node))


def _number(node: Node) -> Iterator[Edit]:
    number = re.fullmatch(r"(0|[1-9][\d_]{0,14}?)(\.\d+)?(n|_?[iuf](?:\d+|size))?", text(node))
    signed = parent_of(node) if kind_of(node.parent) in ("unary_operator", "unary_expression") else node
    if not number or last_name(callee(call_around(signed))) in _LOOSE_NUMBERS or _is_ordering(signed):
        return
    if kind_of(node.parent) != "field_expression":  # Rust's `pair.0`
        after = f"{int(number[1].replace('_', '')) + 1}{number[2] or ''}{number[3] or ''}"
        yield replace(node, after, Rank.CONSTANT, container(signed))


def _is_ordering(number: Node) -> bool:
    """Whether this is the -1 or 1 of a comparison function, where only the sign matters."""
    if text(number) not in ("1", "-1") or kind_of(container(number)) not in RETURNS | TERNARIES:
        return False
    function = next((each for each in ancestors(number) if each.type in FUNCTIONS), None)
    name = text(field(function, "name")) or (callee(call_around(function)) if function else "")
    return bool(re.search(r"(?i)cmp|compar|sort", name))


def _string(node: Node) -> Iterator[Edit]:
    """Empties a string that is data. One with a space between words is taken for a message."""
    plain = re.fullmatch(r"""([rb]?(["']))((?:(?!\2).)*)\2""", text(node))
    parent = container(node)
    if not plain or parent is None or re.search(r"\w[,.:]? +\S", plain[3]):
        return
    name, value = binding(parent)
    if value == node and not plain[3] and parent.type.endswith(("_parameter", "_pattern")):
        decides = False  # An empty default is there for the type's sake.
    elif value == node:
        decides = not re.search(r"\b(encoding|errors|name|title|label|url|reason)$", name_words(name))
    else:
        decides = parent.type in RETURNS | TERNARIES | BINARY or parent.type in (
            "switch_case",
            "expression_case",
        )
        decides |= bool(_STRING_METHODS.fullmatch(last_name(callee(call_around(node)))))
    if decides:
        yield replace(node, f"{plain[1]}{'' if plain[3] else 'x'}{plain[2]}", Rank.STRING, parent)


def _is_pattern(string: Node) -> bool:
    call = call_around(string)
    is_first = arguments(call)[:1] == [string]
    return is_first and bool(re.fullmatch(r"re\.(?!escape)\w+|regexp\.\w*Compile|Regex\.new", callee(call)))


def _pattern(node: Node) -> Iterator[Edit]:
    """Takes a flag or an anchor from a regular expression, or else lets it match only empty text."""
    literal = re.fullmatch(r"""(/|r?b?["'`])(.+)(/|["'`])([a-z]*)""", text(node))
    if not literal:
        return
    opening, pattern, closing, flags = literal.groups()

    def edit(offset: int, length: int, after: str) -> Edit:
        start = node.end_byte + offset if offset < 0 else node.start_byte
        return Edit(start, start + length, after, Rank.CONSTANT, node, quote_context=True)

    if "i" in flags and re.search(r"(?<!\\)[a-z]", pattern) and not re.search("[A-Z]-[A-Z]", pattern):
        yield edit(-len(flags) - 1, len(flags) + 1, closing + flags.replace("i", ""))
    # Python's `match` and `fullmatch` have anchors of their own, and a compiled pattern may be for either.
    called = callee(call_around(node))
    if re.match(r"\^(?!\(*\.[*+])", pattern) and not re.fullmatch(r"re\.(compile|match|fullmatch)", called):
        yield edit(0, len(opening) + 1, opening)
    if re.search(r"(?<!\\)(?<!\.[*+])(?<!\.[*+]\))\$$", pattern) and called != "re.fullmatch":
        yield edit(-len(flags) - 2, 2, closing)
    yield replace(node, f"{opening}^${closing}{flags}", Rank.STRING)


def _call(node: Node, language: Language) -> Iterator[Edit]:
    function, name = field(node, "function"), last_name(callee(node))
    if function is None or not name:
        return
    named = function.children[-1] if function.children else function
    if name in language.opposites and text(named) == name:
        yield replace(named, language.opposites[name], Rank.FUNCTION, function)
    elif _WRAPPING.fullmatch(callee(node)) and (given := arguments(node)) and given[0].type in _SIMPLE:
        yield replace(node, text(given[0]), Rank.FUNCTION)
    elif name in language.adjustments and function.type in MEMBERS and len(function.children) >= 3:
        copies = language is JAVASCRIPT and name == "slice" and [*map(text, arguments(node))] in ([], ["0"])
        if not copies and kind_of(node.parent) != "expression_statement":
            yield Edit(function.children[-2].start_byte, node.end_byte, "", Rank.FUNCTION, node)
