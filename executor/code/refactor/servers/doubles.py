"""What JavaScript tests name without a reference: spied members, mocked exports and expected keys."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from executor.code.languages import SCRIPTS
from executor.code.refactor.draft import Edit, insert, replace
from executor.code.refactor.servers.session import Place, Session
from executor.code.refactor.syntax import (
    ancestors,
    field,
    kind_of,
    node_at,
    parent_of,
    parts_of,
    text_of,
    words,
)

_TAKES_MEMBER = re.compile(r"(^|\.)(spyOn|spy|stub|replaceProperty|mock\.method)$")
_MOCKS_MODULE = re.compile(r"(jest|vi)\.(mock|doMock|unstable_mockModule)|mock\.module")
_COMPARES = re.compile(r"to(Strict)?Equal|toMatchObject")
_AROUND_FACTORY_RESULT = ("parenthesized_expression", "return_statement", "statement_block")


class _Double(NamedTuple):
    """`edit` renames it. `probe` writes the same use as code, which ends in the name and then `tail`."""

    edit: Edit
    probe: Edit
    tail: str = ""


def edits_of_doubles(session: Session, old: str, new: str, renamed: set[Place]) -> Iterator[Edit]:
    """The edits for those doubles that stand for a definition on one of the `renamed` lines."""
    for double in list(_doubles(session, old, new)):
        probe = double.probe
        at = probe.start + len(probe.text.encode()) - len(f"{old}{double.tail}".encode())
        with session.trying([probe]):
            is_ours = not renamed.isdisjoint(session.lines(session.locations((probe.path, at))))
        if is_ours:
            yield double.edit


def _doubles(session: Session, old: str, new: str) -> Iterator[_Double]:
    draft = session.draft
    for path in draft.paths(SCRIPTS):
        text = draft.text(path)
        for offset in words(text, old):
            node = node_at(draft.parsed(path), offset)
            if text_of(node) != old:
                continue
            key = f"{new}: {old}" if node.type.startswith("shorthand") else new
            if node.type == "string_fragment" and (owner := _owner(parent_of(node))):
                yield _Double(replace(path, node, new), replace(path, owner, f"({text_of(owner)}).{old}"))
            elif compared := _compared_with(node):
                actual, steps = compared
                yield _Double(replace(path, node, key), replace(path, actual, f"({text_of(actual)}){steps}"))
            elif module := _mocked_module(node):
                tail = f" as _mocked }} from {text_of(module)}"
                yield _Double(
                    replace(path, node, key), insert(path, len(text), f"\n;import {{ {old}{tail}"), tail
                )


def _owner(string: Node) -> Node | None:
    """The `x` of `spyOn(x, "name")` and of `expect(x).toHaveProperty("name")`."""
    if kind_of(string.parent) != "arguments":
        return None
    arguments, callee = parts_of(string.parent), field(parent_of(string).parent, "function")
    if arguments[1:2] == [string] and _TAKES_MEMBER.search(text_of(callee)):
        return arguments[0]
    if arguments[0] == string and text_of(field(callee, "property")) == "toHaveProperty":
        return next(iter(parts_of(field(field(callee, "object"), "arguments"))), None)
    return None


def _compared_with(key: Node) -> tuple[Node, str] | None:
    """For `expect(x).toEqual([{ key: 1 }])`: `x`, and the steps `?.[0]?.key` that lead from it to the key."""
    if "property_identifier" not in key.type or kind_of(key.parent) not in ("pair", "object"):
        return None
    steps = f"?.{text_of(key)}" if key.type.startswith("shorthand") else ""
    for node in ancestors(key):
        if node.type in ("pair", "array"):
            name = field(node, "key")
            steps = ("?.[0]" if kind_of(name) != "property_identifier" else f"?.{text_of(name)}") + steps
        elif node.type != "object":
            callee = field(node.parent, "function") if node.type == "arguments" else None
            actual = parts_of(field(field(callee, "object"), "arguments"))
            compares = _COMPARES.fullmatch(text_of(field(callee, "property")))
            return (actual[0], steps) if compares and actual else None
    return None


def _mocked_module(key: Node) -> Node | None:
    """The specifier in `jest.mock("./module", () => ({ key: ... }))`."""
    member = key if key.type == "shorthand_property_identifier" else parent_of(key)
    if "property_identifier" not in key.type or kind_of(member.parent) != "object":
        return None
    around = (node for node in ancestors(parent_of(member)) if node.type not in _AROUND_FACTORY_RESULT)
    arguments = next(around, member).parent
    if not arguments or not _MOCKS_MODULE.fullmatch(text_of(field(arguments.parent, "function"))):
        return None
    return next((node for node in parts_of(arguments)[:1] if node.type == "string"), None)
