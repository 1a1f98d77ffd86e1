"""Declarations that stand for a renamed one at run time, though the TypeScript server sees no tie."""

import re

from tree_sitter import Node

from executor.code.languages import language_of
from executor.code.refactor.declarations import declared, qualified
from executor.code.refactor.draft import Draft
from executor.code.refactor.errors import listing
from executor.code.refactor.servers.session import Place
from executor.code.refactor.syntax import kind_of, parent_of, words

_TYPINGS = (".d.ts", ".d.mts", ".d.cts")
_SIGNATURES = ("method_signature", "property_signature", "abstract_method_signature")
_UNCHECKED = re.compile(rb"\b(?:any|unknown|never)\b|@ts-(?:ignore|expect-error|nocheck)|\bas\s+[A-Z]")


def in_typings(nodes: dict[Place, Node], path: str, declaration: Node) -> list[Place]:
    """The same declaration in a hand-written .d.ts, or in the JavaScript that such a file describes."""

    def is_counterpart(other: str) -> bool:
        if path.endswith(_TYPINGS):
            return language_of(other) == "javascript"
        return language_of(path) == "javascript" and other.endswith(_TYPINGS)

    same = [
        place
        for place, node in nodes.items()
        if is_counterpart(place[0])
        and node in declared(parent_of(node))
        and qualified(node) == qualified(declaration)
    ]
    beside = [place for place in same if place[0].partition(".")[0] == path.partition(".")[0]]
    return beside or (same if len({file for file, _ in same}) == 1 else [])


def warn_of_unchecked(draft: Draft, left: dict[Place, Node], path: str, declaration: Node) -> None:
    """A type that keeps the old name may describe the renamed code, wherever nothing checks that it fits."""
    owner = qualified(declaration).rpartition(".")[0].rpartition(".")[2]
    texts = [draft.text(file) for file in draft.paths((".ts", ".tsx", ".mts", ".cts"))]
    is_script = language_of(path) == "javascript"
    escapes = is_script or any(
        _UNCHECKED.search(text) and any(True for _ in words(text, owner)) for text in texts
    )
    described = [
        place
        for place, node in left.items()
        if (owner and escapes and kind_of(node.parent) in _SIGNATURES)
        or (is_script and place[0].endswith(_TYPINGS) and node in declared(parent_of(node)))
    ]
    if places := listing(draft.quote(*place) for place in described):
        draft.warn_of_old_name(
            f"These types keep the old name. If one describes {owner or path}, its callers will fail:{places}"
        )
