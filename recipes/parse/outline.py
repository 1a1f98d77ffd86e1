"""Turns Markdown into the statements it makes, leaving out code and comments."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

# Inline markup is left as written: it is shown to agents and people again.
_MARKDOWN = MarkdownIt("commonmark", {"html": False, "maxNesting": 100}).enable("table").disable("inline")
_LONGEST_TITLE = 200
_FRONT_MATTER = re.compile(r"\A---\n\w[\w -]*:.*?\n---\n", re.DOTALL)
_FENCE_OR_COMMENT = re.compile(
    r"^ *(```|~~~).*?^ *\1|`[^`\n]*`|(<!--.*?(?:-->|\Z))", re.DOTALL | re.MULTILINE
)
_WORD_PROCESSOR_BULLET = re.compile(r"^( *)(?:[•◦▪\u2013][ \t]|-(?=[A-Z]))", re.MULTILINE)


@dataclass
class Statement:
    """A heading, paragraph, list item or table row."""

    kind: Literal["heading", "paragraph", "item", "row"]
    text: str
    line: int
    headings: tuple[str, ...]  # The headings above it, outermost first.
    children: list["Statement"] = field(default_factory=list)


def outline(markdown: str) -> list[Statement]:
    """The document's statements in order. Only list items have children."""
    statements: list[Statement] = []
    above: list[tuple[str, str]] = []
    for node in SyntaxTreeNode(_MARKDOWN.parse(_tidy(markdown))).children:
        if node.type == "heading":
            above = [(tag, title) for tag, title in above if tag < node.tag]
        headings = tuple(title for _, title in above)
        statements.extend(_statements(node, headings))
        if node.type == "heading":
            above.append((node.tag, _text(node)[:_LONGEST_TITLE]))
    return statements


def _tidy(markdown: str) -> str:
    """Blanks out front matter and comments. Line numbers stay as they were."""
    text = _FRONT_MATTER.sub(lambda match: "\n" * match[0].count("\n"), markdown)
    text = _FENCE_OR_COMMENT.sub(lambda match: "\n" * match[0].count("\n") if match[2] else match[0], text)
    return _WORD_PROCESSOR_BULLET.sub(r"\1- ", text.replace("\N{NO-BREAK SPACE}", " "))


def _statements(node: SyntaxTreeNode, headings: tuple[str, ...]) -> Iterator[Statement]:
    line = node.map[0] + 1 if node.map else 1
    if node.type == "heading":
        yield Statement("heading", _text(node), line, headings)
    elif node.type == "paragraph":
        yield Statement("paragraph", _text(node), line, headings)
    elif node.type == "tr":
        yield Statement("row", " | ".join(filter(None, map(_text, node.children))), line, headings)
    elif node.type == "list_item":
        inner = [statement for child in node.children for statement in _statements(child, headings)]
        text = " ".join(statement.text for statement in inner if statement.kind != "item")
        yield Statement("item", text, line, headings, [each for each in inner if each.kind == "item"])
    elif node.type != "thead":
        for child in node.children:
            yield from _statements(child, headings)


def _text(node: SyntaxTreeNode) -> str:
    return "".join(child.content for child in node.children).strip()
