"""What differs between the languages: the names of nodes in their grammars, and their spellings."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath


@dataclass(frozen=True)
class Language:
    """How one language spells the faults that all share."""

    name: str
    #: What goes in front of a condition to negate it.
    negation: str
    #: What takes the place of a statement that is removed.
    no_statement: str
    #: A value that fits anywhere. Empty if the language has none.
    no_value: str
    #: Functions and methods, each with its opposite.
    opposites: Mapping[str, str]
    #: Methods whose result has the type of their receiver, so that the code still runs without the call.
    adjustments: frozenset[str]


def _pairs(text: str) -> dict[str, str]:
    pairs = [pair.split("/") for pair in text.split()]
    return {one: other for pair in pairs for one, other in (pair, pair[::-1])}


def words(text: str) -> frozenset[str]:
    """A table of names."""
    return frozenset(text.split())


PYTHON = Language(
    "python",
    negation="not ",
    no_statement="pass",
    no_value="None",
    opposites=_pairs("min/max any/all startswith/endswith floor/ceil removeprefix/removesuffix"),
    adjustments=words("strip lstrip rstrip lower upper casefold title capitalize replace expanduser"),
)
JAVASCRIPT = Language(
    "javascript",
    negation="!",
    no_statement="",
    no_value="undefined",
    opposites=_pairs("min/max some/every startsWith/endsWith floor/ceil padStart/padEnd"),
    adjustments=words(
        "trim trimStart trimEnd toLowerCase toUpperCase replace replaceAll filter sort toSorted reverse "
        "toReversed slice substring"
    ),
)
GO = Language(
    "go",
    negation="!",
    no_statement="",
    no_value="",
    opposites=_pairs(
        "min/max Min/Max HasPrefix/HasSuffix TrimPrefix/TrimSuffix Floor/Ceil ToLower/ToUpper Before/After"
    ),
    adjustments=frozenset(),
)
RUST = Language(
    "rust",
    negation="!",
    no_statement="",
    no_value="",
    opposites=_pairs(
        "min/max any/all starts_with/ends_with floor/ceil is_some/is_none is_ok/is_err first/last "
        "to_lowercase/to_uppercase checked_add/checked_sub saturating_add/saturating_sub "
        "wrapping_add/wrapping_sub strip_prefix/strip_suffix"
    ),
    adjustments=words("trim trim_start trim_end abs rev skip take"),
)
_BY_SUFFIX = {
    ".py": PYTHON,
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs", ".ts", ".mts", ".cts", ".tsx"), JAVASCRIPT),
    ".go": GO,
    ".rs": RUST,
}


def language_of(path: str) -> Language | None:
    """The language of a file. TypeScript counts as JavaScript."""
    return _BY_SUFFIX.get(PurePosixPath(path).suffix)


# Node types. The grammars do not use one name for different things, so each table serves all of them.
FUNCTIONS = words(
    "function_definition function_declaration function_expression generator_function arrow_function lambda "
    "generator_function_declaration method_definition method_declaration func_literal function_item "
    "closure_expression"
)
CALLS = words("call call_expression new_expression macro_invocation")
ARGUMENTS = words("argument_list arguments")
MEMBERS = words("attribute member_expression selector_expression field_expression")
BLOCKS = words("block statement_block statement_list else_clause module program switch_case switch_default")
IFS = words("if_statement elif_clause if_expression")
TERNARIES = words("conditional_expression ternary_expression")
LOOPS = words(
    "for_statement for_in_statement while_statement do_statement for_expression while_expression "
    "loop_expression"
)
RETURNS = words("return_statement return_expression")
ASSIGNMENTS = words("assignment assignment_expression assignment_statement")
BINARY = words(
    "binary_operator boolean_operator comparison_operator binary_expression augmented_assignment "
    "augmented_assignment_expression compound_assignment_expr assignment_statement"
)
NUMBERS = words("integer float number int_literal float_literal integer_literal")
BOOLEANS = words("true false boolean_literal")
STRINGS = words(
    "string concatenated_string template_string interpreted_string_literal raw_string_literal string_literal"
)
NOTHING = words("none null undefined nil")
COLLECTIONS = words("list set tuple array dictionary object list_comprehension")
LITERALS = NUMBERS | BOOLEANS | STRINGS | NOTHING
