"""Rewrites the Rust paths that lead to a moved module, or out of it."""

from collections.abc import Iterator

from tree_sitter import Node

from executor.code.refactor.draft import (
    Draft,
    Edit,
    insert,
    line_end,
    line_start,
    newline_of,
    replace,
)
from executor.code.refactor.moves.rust_modules import (
    ModulePath,
    WrittenPath,
    continues,
    inline_modules,
    path_to,
    resolve,
    use_items,
    visibility_of,
)
from executor.code.refactor.syntax import (
    ancestors,
    descendants,
    enclosing,
    field,
    identifiers,
    kind_of,
    parent_of,
    parts_of,
    text_of,
)


class PathRewriter:
    """The edits to one file when the module `old` becomes `new`.

    `module` is the file's own place in the moved module's crate, or None if it is in another crate,
    and `crate_names` is what the file calls that crate.
    """

    def __init__(
        self,
        draft: Draft,
        path: str,
        module: ModulePath | None,
        crate_names: list[str],
        old: ModulePath,
        new: ModulePath,
    ) -> None:
        self.path = path
        self.text = draft.text(path)
        self.root = draft.parsed(path)
        self.module = module
        self.crate_names = crate_names
        self.old, self.new = old, new

    def edits(self) -> Iterator[Edit]:
        """All of them."""
        imported = list(use_items(self.root))
        for node in identifiers(self.root, self.text, self.old[-1]):
            is_item = node in imported or (
                kind_of(node.parent) in ("use_as_clause", "scoped_identifier")
                and enclosing(node, "use_declaration")
            )
            if continues(self.text, node) or is_item:
                written = path_to(self.root, self.text, node)
                if self._leads_to_old(written, imported):
                    yield from self._redirect(written, binds=node in imported)
        if self._is_moved(self.module) and self.old[:-1] != self.new[:-1]:
            yield from self._supers()

    def _is_moved(self, module: ModulePath | None) -> bool:
        return module is not None and module[: len(self.old)] == self.old

    def _here(self, node: Node) -> ModulePath:
        return ("<another crate>",) if self.module is None else self.module + inline_modules(node)

    def _leads_to_old(self, written: WrittenPath, imported: list[Node]) -> bool:
        here, names = self._here(written.inline[0]), written.names
        if resolve(names, here, set(self.crate_names)) == self.old:
            return True
        # The first name may itself be imported: by `use a::first;`, or from a module by `use a::*;`.
        globs = [parts_of(node)[0] for node in descendants(self.root, "use_wildcard") if parts_of(node)]
        named = [node for node in imported if text_of(node) == names[0] and node != written.inline[0]]
        if named:
            starts = [(node, names[1:]) for node in named] if len(names) > 1 else []
        else:
            starts = [(field(node, "name") or node, names) for node in globs]
        return any(
            resolve(
                (*path_to(self.root, self.text, node).names, *rest), self._here(node), set(self.crate_names)
            )
            == self.old
            for node, rest in starts
        )

    def _redirect(self, written: WrittenPath, binds: bool) -> Iterator[Edit]:
        first, last = written.inline[0], written.inline[-1]
        parent = self.old[:-1]
        alias = f" as {self.old[-1]}" if self.old[-1] != self.new[-1] else ""
        listed = field(enclosing(last, "scoped_use_list"), "list")
        itself = [node for node in parts_of(listed) if node.type == "self"]
        itself = itself if self.text.startswith(b"::{", last.end_byte) else []
        # In the module's new parent, its `mod` declaration takes the place of an import.
        if self._here(last) == self.new[:-1] and not alias:
            yield from map(self._removal, [last] if binds else itself)
            if binds:
                return
        elif alias:
            yield from (insert(self.path, node.end_byte, alias) for node in itself)
        alias = alias if binds else ""
        escapes = self._is_moved(self.module) and "super" in written.names
        if self.new[: len(parent)] == parent and not escapes:
            yield replace(self.path, last, "::".join(self.new[len(parent) :]) + alias)
            return
        crate = written.names[0] if written.names[0] in self.crate_names else self.crate_names[0]
        absolute = "::".join((crate, *self.new))
        if not written.outer:
            yield Edit(self.path, first.start_byte, last.end_byte, absolute + alias)
        elif (base := resolve(written.outer, self._here(last), set(self.crate_names))) == self.new[
            : len(base or ())
        ]:
            yield Edit(
                self.path, first.start_byte, last.end_byte, "::".join(self.new[len(base or ()) :]) + alias
            )
        else:
            yield from self._take_out(last, absolute + alias)

    def _removal(self, segment: Node) -> Edit:
        """Remove the item of a `use` list, or else the whole declaration, that holds this segment."""
        item = _item_of(segment)
        if item.type == "use_declaration":
            return Edit(
                self.path, line_start(self.text, item.start_byte), line_end(self.text, item.end_byte), ""
            )
        if following := item.next_named_sibling:
            return Edit(self.path, item.start_byte, following.start_byte, "")
        if previous := item.prev_named_sibling:
            return Edit(self.path, previous.end_byte, item.end_byte, "")
        return Edit(self.path, item.start_byte, parent_of(item).end_byte - 1, "")

    def _take_out(self, last: Node, path: str) -> Iterator[Edit]:
        """Give an item of a `use` list a declaration of its own."""
        item = _item_of(last)
        yield self._removal(last)
        declaration = enclosing(item, "use_declaration") or item
        indent = self.text[line_start(self.text, declaration.start_byte) : declaration.start_byte].decode()
        rest = self.text[last.end_byte : item.end_byte].decode()
        line = f"{text_of(visibility_of(declaration))} use {path}{rest};".lstrip()
        yield insert(
            self.path,
            declaration.end_byte,
            newline_of(self.text) + (indent if indent.isspace() else "") + line,
        )

    def _supers(self) -> Iterator[Edit]:
        """`super` no longer means the old parent: spell out the paths that climb out of the module."""
        for node in descendants(self.root, "super"):
            here = self._here(node)
            if kind_of(node.parent) == "visibility_modifier":
                if here == self.old:
                    yield replace(self.path, node, "crate")
                continue
            written = path_to(self.root, self.text, node)
            following = self.text[node.end_byte :].lstrip(b": \t\r\n").split(b"::")[0]
            target = resolve(written.names, here, set())
            if following == b"super" or target is None or self._is_moved(target):
                continue
            if following != self.old[-1].encode() or target != self.old[:-1]:
                yield Edit(
                    self.path, written.inline[0].start_byte, node.end_byte, "::".join(("crate", *target))
                )


def _item_of(segment: Node) -> Node:
    nodes = (segment, *ancestors(segment))
    return next(
        node for node in nodes if kind_of(node.parent) == "use_list" or node.type == "use_declaration"
    )
