"""A Go file's package, imports and top-level names."""

import posixpath
import re
from collections.abc import Iterator
from functools import cached_property

from tree_sitter import Node

from executor.code.refactor.draft import Draft, Edit, insert, line_end, line_start, newline_of
from executor.code.refactor.errors import UnsafeRefactorError
from executor.code.refactor.syntax import descendants, field, kind_of, parent_of, parts_of, text_of


def import_path(draft: Draft, folder: str) -> str:
    """The path by which a folder's package is imported; empty outside a module."""
    below: list[str] = []
    while True:
        manifest = draft.text(posixpath.join(folder, "go.mod"))
        if module := re.search(rb'^module\s+"?([^\s"]+)', manifest, re.MULTILINE):
            return "/".join([module[1].decode(), *below])
        if not folder:
            return ""
        folder, name = posixpath.split(folder)
        below.insert(0, name)


class GoFile:
    """One parsed file."""

    def __init__(self, draft: Draft, path: str) -> None:
        self.path = path
        self.folder = posixpath.dirname(path)
        self.text = draft.text(path)
        self.root = draft.parsed(path)
        clause = next((node for node in self.root.children if node.type == "package_clause"), None)
        self.package_node = parts_of(clause)[0] if clause else None
        self.package = text_of(self.package_node)

    @cached_property
    def imports(self) -> dict[str, Node]:
        """Each imported path, with its node."""
        blocks = [node for node in self.root.children if node.type == "import_declaration"]
        specs = [spec for block in blocks for spec in descendants(block, "import_spec")]
        return {text_of(field(spec, "path"))[1:-1]: spec for spec in specs}

    @cached_property
    def names(self) -> list[str]:
        """The package-level names that the file declares."""
        found = []
        for node in self.root.children:
            specs = parts_of(node) if node.type.startswith(("type_", "const_", "var_")) else [node]
            for spec in (
                inner
                for part in specs
                for inner in (parts_of(part) if part.type == "var_spec_list" else [part])
            ):
                if spec.type != "method_declaration":
                    found += [text_of(name) for name in spec.children_by_field_name("name") if name.is_named]
        return [name for name in found if name not in ("_", "init")]

    def receivers(self) -> Iterator[Node]:
        """The type name of each method's receiver."""
        for node in self.root.children:
            if receiver := field(node, "receiver"):
                yield from list(descendants(receiver, "type_identifier"))[:1]

    def uses(self) -> Iterator[tuple[str, Node]]:
        """Each identifier that may name something at package level, after its qualifier if it has one."""
        for node in descendants(self.root, "identifier", "type_identifier"):
            parent = parent_of(node)
            if parent.type == "qualified_type":
                yield text_of(field(parent, "package")), node
            elif node not in parent.children_by_field_name("name"):
                yield "", node
                if parent.type == "selector_expression" and (name := field(parent, "field")):
                    yield text_of(node), name

    def import_edits(self, added: dict[str, str], removed: set[str]) -> Iterator[Edit]:
        """Add imports, given as path and alias, and remove others."""
        newline = newline_of(self.text)
        lines = [f'{added[path]} "{path}"'.strip() for path in sorted(added)]
        for path in sorted(removed):
            spec = self.imports[path]
            if lines:
                yield Edit(self.path, spec.start_byte, spec.end_byte, lines.pop(0))
            else:
                yield self._removal(spec, removed)
        kept = [spec for path, spec in self.imports.items() if path not in removed or added]
        if lines and not kept and self.package_node:
            block = "".join(f"{newline}import {line}" for line in lines)
            yield insert(self.path, line_end(self.text, self.package_node.end_byte), block + newline)
        elif lines:
            yield self._addition(kept[-1], lines)

    def _removal(self, spec: Node, removed: set[str]) -> Edit:
        block = parent_of(spec)
        alone = block.type == "import_declaration" or all(
            text_of(field(other, "path"))[1:-1] in removed for other in parts_of(block)
        )
        node = spec if not alone else block if block.type == "import_declaration" else parent_of(block)
        start, end = line_start(self.text, node.start_byte), line_end(self.text, node.end_byte)
        if not self.text[line_start(self.text, start - 1) : start].strip() and (
            alone or not spec.next_named_sibling
        ):
            start = line_start(self.text, start - 1)
        return Edit(self.path, start, end, "")

    def _addition(self, last: Node, lines: list[str]) -> Edit:
        newline, end = newline_of(self.text), line_end(self.text, last.end_byte)
        if kind_of(last.parent) == "import_declaration":
            return insert(self.path, end, "".join(f"import {line}{newline}" for line in lines))
        # A group of its own, so that the lines above stay sorted.
        return insert(self.path, end, newline + "".join(f"\t{line}{newline}" for line in lines))


def check_no_cycle(draft: Draft, folders: set[str]) -> None:
    """Refuse imports that lead from one of these packages back to it."""
    graph: dict[str, list[str]] = {}
    inner_tests: dict[str, list[str]] = {}
    for path in draft.paths((".go",)):
        file = GoFile(draft, path)
        if not file.package.endswith("_test") and file.package != "main":
            edges = inner_tests if path.endswith("_test.go") else graph
            edges.setdefault(import_path(draft, file.folder), []).extend(file.imports)
    for start in sorted(import_path(draft, folder) for folder in folders):
        trails = [[start, step] for step in graph.get(start, []) + inner_tests.get(start, [])]
        seen = set()
        for trail in trails:
            if trail[-1] == start:
                raise UnsafeRefactorError(
                    f"The move would make an import cycle: {' -> '.join(trail)}. "
                    "Move the files that depend on each other together, one move_file after another."
                )
            if trail[-1] not in seen:
                seen.add(trail[-1])
                trails += [[*trail, step] for step in graph.get(trail[-1], [])]
