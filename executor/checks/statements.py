"""Finding the lines that continue a statement. Many coverage reports name only a statement's first line."""

from collections.abc import Iterator
from dataclasses import dataclass

from pygments.lexers import find_lexer_class_for_filename
from pygments.token import Comment, Keyword, Operator, Punctuation, String, is_token_subtype

#: Larger files are not read, and keep the lines that the report gives.
MAX_CHARACTERS = 1_000_000
#: After these, a brace opens a value. After anything else it opens a block of statements.
_BEFORE_A_VALUE = frozenset(["=", "(", "[", ",", ":", "?", "??", "||", "&&", "return", "${", "#{"])
#: A line that ends in one of these, or starts with one of the others, is joined to its neighbour.
_JOINS_NEXT = frozenset(
    [*"=+-*/%&|^.,?\\", "&&", "||", "??", "=>", "->", "+=", "-=", "==", "!=", "and", "or"]
)
_JOINS_PREVIOUS = frozenset([*".?:+", "?.", "&.", "->", "&&", "||", "??", "|>"])


@dataclass
class _Level:
    """The file, or the inside of a pair of brackets. `start` is the first line of the current statement."""

    is_block: bool
    start: int = 0


def _words(path: str, text: str) -> Iterator[tuple[int, str]]:
    """Each token's line and text. Comments are left out, and strings and names are replaced by stand-ins."""
    lexer = find_lexer_class_for_filename(path)
    if lexer is None or len(text) > MAX_CHARACTERS:
        return
    line = 1
    for _, kind, value in lexer().get_tokens_unprocessed(text):
        if is_token_subtype(kind, String):
            # A backslash joins the next line, as the line break inside a string does.
            yield from ((line + offset, "\\") for offset in range(value.count("\n")))
            if not value.endswith("\n"):
                yield line + value.count("\n"), '"'
        elif not is_token_subtype(kind, Comment) and (word := value.strip()):
            is_syntax = word in ("\\", "=>") or any(
                is_token_subtype(kind, each) for each in (Operator, Keyword)
            )
            if is_syntax or not is_token_subtype(kind, Punctuation):
                yield line, word if is_syntax else "name"
            else:
                yield from ((line, character) for character in word)
        line += value.count("\n")


def continued_lines(path: str, text: str) -> dict[int, int]:
    """Map each line that continues a statement to the line on which that statement starts."""
    is_python = path.endswith(".py")
    levels, starts = [_Level(is_block=True)], {}
    previous_line, previous = 0, ""
    for line, word in _words(path, text):
        level = levels[-1]
        if line > previous_line:
            joined = previous == "\\" or (
                not is_python and (previous in _JOINS_NEXT or word in _JOINS_PREVIOUS)
            )
            if level.is_block and (word == "}" or not joined):
                level.start = line
            elif level.start:
                starts[line] = level.start
        if word in ("(", "[", "{"):
            is_block = word == "{" and not is_python and previous not in _BEFORE_A_VALUE
            levels.append(_Level(is_block, level.start))
        elif word in (")", "]", "}") and len(levels) > 1:
            levels.pop()
        previous_line, previous = line, word
    return starts
