"""Rewrites `from ... import` statements for a move."""

import posixpath
from collections.abc import Iterator

from tree_sitter import Node

from executor.code.refactor.draft import Edit, insert, line_end, line_start, newline_of, replace
from executor.code.refactor.python.imports import Import, Imported, import_line, spell
from executor.code.refactor.python.names import Names
from executor.code.refactor.python.project import Module
from executor.code.refactor.python.relocation import Relocation
from executor.code.refactor.python.values import Namespace
from executor.code.refactor.syntax import kind_of, text_of


def rewrite_from(
    names: Names, relocation: Relocation, statement: Import, renamed: set[Node]
) -> Iterator[Edit]:
    """Point a `from` import at the new places. Items in `renamed` take the new name, with no alias."""
    source, path = statement.source, statement.module.path
    if statement.location is None or source is None:
        return
    wanted = {item: _destination(names, relocation, statement, item, renamed) for item in statement.items}
    groups: dict[str, list[str]] = {}
    for origin, text in wanted.values():
        groups.setdefault(origin, []).append(text)
    lines = {origin: import_line(origin, texts) for origin, texts in groups.items()}
    kept = text_of(source) if text_of(source) in groups else max(groups, key=bool)
    if not kept:
        yield replace(path, statement.node, lines[kept])
        return
    if kept != text_of(source):
        yield replace(path, source, kept)
    for item, (origin, text) in wanted.items():
        if origin == kept and text != text_of(item.node):
            yield replace(path, item.node, text)
    leaving = [item for item, (origin, _) in wanted.items() if origin != kept]
    for item in leaving:
        lines[wanted[item][0]] += _comment_on(statement, item)
    yield from _removed(statement, leaving)
    yield from statements_after(statement.module, statement.node, [lines[at] for at in lines if at != kept])


def imported_module(names: Names, statement: Import, item: Imported) -> Namespace | None:
    """The submodule that a `from` item names, even if its package's `__init__` imports that too."""
    inner = names.submodule(statement.location, item.parts[0]) if statement.location is not None else None
    return inner if names.meaning(names.imported(statement.module, item.node)) == (inner,) else None


def _destination(
    names: Names, relocation: Relocation, statement: Import, item: Imported, renamed: set[Node]
) -> tuple[str, str]:
    """What follows `from` for this item afterwards (nothing for a plain `import`), and the item itself."""
    module, text = statement.module, text_of(item.node)
    if not (found := imported_module(names, statement, item)):
        location = statement.location or ""
        dotted = relocation.relative(module, location) if statement.level else None
        written = () if statement.level else statement.parts
        if _still_resolves(relocation, statement, statement.parts, location):
            return text_of(statement.source), text
        return dotted or ".".join(relocation.absolute(module, location, written)), text
    parts = statement.parts + item.parts
    if _still_resolves(relocation, statement, parts, found.location):
        return text_of(statement.source), text
    leaf = posixpath.basename(relocation.place(found.location))
    text = leaf if item.node in renamed else spell(leaf, item.bound)
    dotted = relocation.relative(module, found.location) if statement.level else None
    if dotted and dotted.endswith(leaf):
        origin = dotted.removesuffix(leaf)
        return origin.removesuffix(".") if origin.strip(".") else origin, text
    return ".".join(relocation.absolute(module, found.location, () if statement.level else parts)[:-1]), text


def _still_resolves(relocation: Relocation, statement: Import, parts: tuple[str, ...], location: str) -> bool:
    importer = relocation.successor(statement.module)
    if (
        statement.level
        and importer.path != statement.module.path
        and not relocation.relative(statement.module, location)
    ):
        return False
    return relocation.after.resolve(importer, parts, statement.level) == relocation.place(location)


def _has_own_line(text: bytes, item: Imported) -> bool:
    start, end = item.node.start_byte, item.node.end_byte
    rest = text[end : line_end(text, end)].split(b"#")[0]
    return not text[line_start(text, start) : start].strip() and rest.strip() in (b",", b"")


def _comment_on(statement: Import, item: Imported) -> str:
    """The comment, such as a `noqa`, that goes along with an item's line."""
    text, end = statement.module.text, item.node.end_byte
    _, mark, comment = text[end : line_end(text, end)].decode().rstrip().partition("#")
    is_portable = _has_own_line(text, item) and not _shares_line(text, statement.node)
    return f"  #{comment}" if mark and is_portable else ""


def _shares_line(text: bytes, statement: Node) -> bool:
    lead = text[line_start(text, statement.start_byte) : statement.start_byte]
    return bool(lead.strip()) or kind_of(statement.next_sibling) == ";"


def _removed(statement: Import, leaving: list[Imported]) -> Iterator[Edit]:
    """Take items out of a list that keeps at least one, with their commas and any lines of their own."""
    items, module = statement.items, statement.module
    last_kept = max(index for index, item in enumerate(items) if item not in leaving)
    for index, item in enumerate(items):
        if item not in leaving:
            continue
        start, end = item.node.start_byte, item.node.end_byte
        if _has_own_line(module.text, item):
            yield Edit(module.path, line_start(module.text, start), line_end(module.text, end), "")
        elif index < last_kept:
            yield Edit(module.path, start, items[index + 1].node.start_byte, "")
        else:
            yield Edit(module.path, items[index - 1].node.end_byte, end, "")


def statements_after(module: Module, statement: Node, lines: list[str]) -> Iterator[Edit]:
    """Add statements after one, on lines of their own unless it shares its line."""
    if not lines:
        return
    text = module.text
    indent = text[line_start(text, statement.start_byte) : statement.start_byte].decode()
    if _shares_line(text, statement):
        yield insert(module.path, statement.end_byte, "".join(f"; {line}" for line in lines))
        return
    end = len(text[: line_end(text, statement.end_byte)].rstrip(b"\r\n"))
    yield insert(module.path, end, "".join(f"{newline_of(text)}{indent}{line}" for line in lines))
