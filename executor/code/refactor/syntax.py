"""Syntax trees of the supported languages, and the few ways of walking them that refactors share."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import PurePosixPath

import tree_sitter_go
import tree_sitter_javascript
import tree_sitter_python
import tree_sitter_rust
import tree_sitter_typescript
from tree_sitter import Language, Node, Parser

_GRAMMARS: dict[str, Callable[[], object]] = {
    **dict.fromkeys((".py", ".pyi"), tree_sitter_python.language),
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs"), tree_sitter_javascript.language),
    **dict.fromkeys((".ts", ".mts", ".cts"), tree_sitter_typescript.language_typescript),
    ".tsx": tree_sitter_typescript.language_tsx,
    ".go": tree_sitter_go.language,
    ".rs": tree_sitter_rust.language,
}


@cache
def _language(suffix: str) -> Language:
    return Language(_GRAMMARS[suffix]())


def has_grammar(path: str) -> bool:
    """Whether `parse` can read this kind of file."""
    return PurePosixPath(path).suffix in _GRAMMARS


def parse(path: str, text: bytes) -> Node:
    """The root of the file's tree. Broken code gives a tree with error nodes, never an exception."""
    return Parser(_language(PurePosixPath(path).suffix)).parse(text).root_node


def text_of(node: Node | None) -> str:
    """The source of a node; empty for a part that is absent."""
    return (node.text or b"").decode() if node else ""


def kind_of(node: Node | None) -> str:
    """The type of a node; empty for a part that is absent."""
    return node.type if node else ""


def field(node: Node | None, name: str) -> Node | None:
    """A named part of a node, if both exist."""
    return node.child_by_field_name(name) if node else None


def parent_of(node: Node) -> Node:
    """The parent of a node; the root stands in for its own."""
    return node.parent or node


def parts_of(node: Node | None) -> list[Node]:
    """The named children of a node, without comments."""
    return [child for child in node.named_children if not child.is_extra] if node else []


def ancestors(node: Node) -> Iterator[Node]:
    """The nodes around this one, innermost first."""
    while parent := node.parent:
        yield parent
        node = parent


def enclosing(node: Node, *kinds: str) -> Node | None:
    """The nearest ancestor of one of these types."""
    return next((parent for parent in ancestors(node) if parent.type in kinds), None)


def contains(outer: Node | None, inner: Node) -> bool:
    """Whether `inner` lies within `outer`."""
    return outer is not None and outer.start_byte <= inner.start_byte and inner.end_byte <= outer.end_byte


def descendants(node: Node, *kinds: str) -> Iterator[Node]:
    """Every node of these types under `node`, in source order."""
    stack = [node]
    while stack:
        current = stack.pop()
        if current.type in kinds:
            yield current
        stack.extend(reversed(current.named_children))


def error_count(node: Node) -> int:
    """How many places in the tree failed to parse."""
    if not node.has_error:
        return 0
    return max(1, sum(error_count(child) for child in node.children))


def words(text: bytes, word: str, start: int = 0, end: int | None = None) -> Iterator[int]:
    """The offsets at which `word` stands with no letter, digit or underscore next to it."""
    needle = word.encode()
    while needle and (found := text.find(needle, start, end)) >= 0:
        start = found + len(needle)
        before = text[max(0, found - 4) : found].decode(errors="ignore")[-1:]
        after = text[start : start + 4].decode(errors="ignore")[:1]
        if not _WORD.search(before + after):
            yield found


_WORD = re.compile(r"\w")


def node_at(root: Node, start: int, length: int = 1) -> Node:
    """The smallest node that spans these bytes."""
    return root.descendant_for_byte_range(start, start + length) or root


def identifiers(root: Node, text: bytes, name: str) -> list[Node]:
    """The identifiers spelled `name` under `root`. Strings and comments hold none."""
    size = len(name.encode())
    nodes = (node_at(root, start, size) for start in words(text, name, root.start_byte, root.end_byte))
    return [node for node in nodes if "identifier" in node.type and node.end_byte - node.start_byte == size]
