"""Syntax colours: which stretches of each line belong to which of a few classes."""

from functools import cache, lru_cache
from pathlib import PurePosixPath

from pygments import token
from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_for_filename

#: Start, end and CSS class.
Span = tuple[int, int, str]

# Lexers are regular expressions, and minified code can keep them busy for minutes.
_LONGEST_LINE = 1000
_CLASSES = {
    token.Comment: "comment",
    token.Comment.Preproc: "keyword",
    token.Generic.Heading: "name",
    token.Generic.Subheading: "name",
    token.Keyword: "keyword",
    token.Keyword.Constant: "value",
    token.Name.Attribute: "value",
    token.Name.Builtin: "value",
    token.Name.Class: "name",
    token.Name.Decorator: "name",
    token.Name.Function: "name",
    token.Name.Tag: "tag",
    token.Number: "value",
    token.Operator.Word: "keyword",
    token.String: "string",
}


def colour_lines(path: str, lines: list[str]) -> list[list[Span]]:
    """Return each line's coloured spans. Only positions come back, so a lexer can never alter the text."""
    spans: list[list[Span]] = [[] for _ in lines]
    lexer = _lexer(PurePosixPath(path).name)
    if lexer is None:
        return spans
    source = "".join(f"{line if len(line) <= _LONGEST_LINE else ''}\n" for line in lines)
    row = column = 0
    for _, kind, text in lexer.get_tokens_unprocessed(source):
        name = _css_class(kind)
        for index, piece in enumerate(text.split("\n")):
            if index:
                row, column = row + 1, 0
            if name and piece and row < len(spans):
                spans[row].append((column, column + len(piece), name))
            column += len(piece)
    return spans


def _lexer(name: str) -> Lexer | None:
    suffix = PurePosixPath(name).suffix
    return _lexer_for(f"file{suffix}" if suffix else name)


@lru_cache(maxsize=256)
def _lexer_for(name: str) -> Lexer | None:
    """Cached by extension, because each search reads the metadata of every installed package."""
    found = find_lexer_class_for_filename(name)
    return found() if found else None


@cache
def _css_class(kind: token._TokenType) -> str:
    return _CLASSES.get(kind) or (_css_class(kind.parent) if kind.parent else "")
