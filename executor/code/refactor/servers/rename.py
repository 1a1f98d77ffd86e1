"""rename_symbol through a language server, whose answer is completed and then checked."""

import re
from collections import Counter, defaultdict
from pathlib import PurePosixPath

from tree_sitter import Node

from executor.code.refactor.declarations import qualified
from executor.code.refactor.draft import NAME_MATCH, Edit
from executor.code.refactor.errors import NameCollisionError, UnsafeRefactorError, listing
from executor.code.refactor.matching import identifiers_named
from executor.code.refactor.servers import structural, twins
from executor.code.refactor.servers.catalog import GOPLS, TYPESCRIPT
from executor.code.refactor.servers.client import RequestRefused
from executor.code.refactor.servers.doubles import edits_of_doubles
from executor.code.refactor.servers.session import Place, Session
from executor.code.refactor.syntax import ancestors, descendants, enclosing, field, kind_of, node_at, text_of
from executor.text import storable

_COLLISION = re.compile(r"conflict|shadow|redeclar|already|[Dd]uplicate")
_NEEDED_BY_INTERFACE = "no longer assignable"
_RELATIVE_SCRIPT = re.compile(r"\.\.?/(.*/)?(\.\.|[\w-]*|[\w.-]+\.([cm]?js|umd|min))")
_EVERYDAY_PROPERTY = re.compile(
    "add|apply|at|bind|body|call|catch|clear|close|concat|data|delete|emit|end|entries|error|every|exec"
    "|filter|find|forEach|get|has|id|includes|indexOf|join|json|keys|length|log|map|match|message|name|next|on"
    "|parse|pop|push|read|reduce|replace|resolve|send|set|shift|size|slice|some|sort|split|status|test|text"
    "|then|toString|trim|type|url|value|values|write"
)


class ServerRename:
    """One rename. Every identifier with the old or the new name must lead where it led before."""

    def __init__(self, session: Session, path: str, old: str, new: str) -> None:
        self.session = session
        self.draft = session.draft
        self.path, self.old, self.new = path, old, new
        self.nodes = {
            (file, node.start_byte): node for file, node in identifiers_named(self.draft, path, old)
        }
        self.texts: dict[Place, str] = {}
        self.other_edits: set[Edit] = set()
        self._keys: set[Place] = set()  # keys that we renamed, which only the compiler can check
        self._expanded: set[Place] = set()
        self._overruled_gopls = False

    def run(self, declarations: list[Node]) -> None:
        """Rename the symbol that these identifiers of the file declare."""
        rivals = [
            (file, node.start_byte) for file, node in identifiers_named(self.draft, self.path, self.new)
        ]
        files = sorted({file for file, _ in [*self.nodes, *rivals]})
        self.session.open(files)
        definitions = {place: self.session.locations(place) for place in [*self.nodes, *rivals]}
        starts = [(self.path, node.start_byte) for node in declarations]
        self._gather(starts + twins.in_typings(self.nodes, self.path, declarations[0]), definitions)
        if self._overruled_gopls:
            # A value can be given to an interface in a file that never names the method.
            files = self.draft.paths((".go",))
        errors = self.session.errors(files)
        if self.session.server is TYPESCRIPT:
            self._add_doubles()
            if declarations[0].type == "property_identifier":
                self._add_structural(definitions, files, errors.total())
        self._settle_unresolved(declarations[0], definitions)
        if self.session.server is TYPESCRIPT:
            left = {place: node for place, node in self.nodes.items() if place not in self.texts}
            twins.warn_of_unchecked(self.draft, left, self.path, declarations[0])
        expected = {
            place: self.session.lines(found)
            for place, found in definitions.items()
            if place not in self._keys
        }
        edits = self._edits()
        namesakes = self._namesakes()
        self.draft.apply(edits)
        self.session.sync()
        try:
            self._check_definitions(expected, edits)
            check_no_new_errors(errors, self.session.errors(files))
        except UnsafeRefactorError as error:
            raise UnsafeRefactorError(f"{error}{namesakes}") from None

    def _namesakes(self) -> str:
        """For a refusal: the server leads from a union's member to only one of the types that have it."""
        left = {place: node for place, node in self.nodes.items() if place not in self.texts}
        places = listing(
            self.draft.quote(*member) for member in structural.candidates(left, defaultdict(list))
        )
        return places and f"\nThese keep the name {self.old}, and may be in one union with it:{places}"

    def _edits(self) -> list[Edit]:
        return [*(self._edit(place, text) for place, text in self.texts.items()), *self.other_edits]

    def _edit(self, place: Place, text: str) -> Edit:
        return Edit(*place, self.nodes[place].end_byte, text)

    def _as_key(self, place: Place) -> str:
        """The text that renames the member or export at a place, and leaves a variable of that name alone."""
        node = self.nodes[place]
        if kind_of(node.parent) == "import_specifier" and not field(node.parent, "alias"):
            return f"{self.new} as {self.old}"
        return f"{self.new}: {self.old}" if node.type.startswith("shorthand") else self.new

    def _add_doubles(self) -> None:
        renamed = self.session.lines(self.texts)
        for edit in edits_of_doubles(self.session, self.old, self.new, renamed):
            if (place := (edit.path, edit.start)) in self.nodes:
                self.texts.setdefault(place, edit.text)
                self._keys.add(place)
            else:
                self.other_edits.add(edit)

    def _add_structural(self, definitions: dict[Place, list[Place]], files: list[str], allowed: int) -> None:
        """An object literal or a class can stand for an interface without naming it."""
        left = {place: node for place, node in self.nodes.items() if place not in self.texts}
        members = structural.candidates(left, definitions)
        edits = {key: [self._edit(at, self._as_key(at)) for at in uses] for key, uses in members.items()}
        needed = structural.needed(self.session, self._edits(), edits, files, allowed)
        for member in needed:
            self.texts.update({place: self._as_key(place) for place in members[member]})
            self._keys.update(members[member])
        if places := listing(self.draft.quote(*member) for member in needed):
            self.draft.notes.append(f"Renamed too, since their types must keep the same shape:{places}")

    def _gather(self, starts: list[Place], definitions: dict[Place, list[Place]]) -> None:
        """Rename from the declaration, then from each use that the server passed over or only aliased."""
        self._rename_from(starts[0], required=True)
        asked = {starts[0]}
        while True:
            self._add_implementations()
            renamed = {place for place, text in self.texts.items() if text == self.new}
            waiting = [
                place
                for place in self.nodes
                if place not in asked
                and (
                    _is_export(self.nodes[place]) and self.texts[place] != self.new
                    if place in self.texts
                    else place in starts or renamed.intersection(definitions[place])
                )
            ]
            if not waiting:
                # `{ old: new } = object` would read a property that no longer exists.
                halves = [place for place, text in self.texts.items() if text == f"{self.old}: {self.new}"]
                for place in (at for at in halves if renamed.intersection(definitions[at])):
                    if self.nodes[place].type == "shorthand_property_identifier_pattern":
                        self.texts[place] = self.new
                return
            asked.add(waiting[0])
            node = self.nodes[waiting[0]]
            is_member = self.nodes[starts[0]].type == "property_identifier"
            if is_member and node.type == "shorthand_property_identifier" and not _is_export(node):
                # Asked at `{ name }`, the server would rename the variable and keep the key.
                self.texts[waiting[0]] = self._as_key(waiting[0])
                self._keys.add(waiting[0])
                continue
            self._rename_from(waiting[0], required=False)
            # `{ name } = object` reads a property that has been renamed, so it needs no alias either.
            is_pattern = node.type == "shorthand_property_identifier_pattern"
            if waiting[0] in self.texts and (is_pattern or _is_export(node)):
                self.texts[waiting[0]] = self.new

    def _rename_from(self, place: Place, required: bool) -> None:
        refusal = ""
        interfaces = self._counterparts(place, "method_declaration")
        for start in [*interfaces, place]:
            edits, refusal = self._ask(start)
            self._merge(edits)
            if place in self.texts:
                return
        if _NEEDED_BY_INTERFACE in refusal and (interfaces or not required):
            self._overruled_gopls = True
            self.texts[place] = self.new
        elif not refusal and _is_property(self.nodes[place]):
            # The TypeScript server finds `exports.name` and `Class.prototype.name`, but does not rename them.
            self.texts[place] = self.new
        elif required:
            kind = NameCollisionError if _COLLISION.search(refusal) else UnsafeRefactorError
            reason = refusal or "it found nothing to rename there"
            raise kind(f"Cannot rename {self.old} to {self.new}, says {self.session.server.name}: {reason}")

    def _ask(self, place: Place) -> tuple[list[Edit], str]:
        """The server's edits for a rename from this place, or why it refuses."""
        try:
            return self.session.rename(place, self.new), ""
        except RequestRefused as error:
            return [], re.sub(r"(?<!\S)(/\S*/)?copy/", "", str(error))

    def _counterparts(self, place: Place, kind: str) -> list[Place]:
        """For a Go method declared by a node of this kind: its interfaces, or its implementations."""
        if self.session.server is not GOPLS or kind_of(self.nodes[place].parent) != kind:
            return []
        return [found for found in self.session.locations(place, "implementation") if found in self.nodes]

    def _add_implementations(self) -> None:
        """gopls leaves out the methods that only another package uses through a renamed interface."""
        for interface in [place for place in self.texts if place not in self._expanded]:
            self._expanded.add(interface)
            for method in self._counterparts(interface, "method_elem"):
                if method not in self.texts and _NEEDED_BY_INTERFACE in self._ask(method)[1]:
                    self._overruled_gopls = True
                    self.texts[method] = self.new

    def _merge(self, edits: list[Edit]) -> None:
        for edit in map(self._widened, edits):
            place = (edit.path, edit.start)
            if place in self.nodes and self.nodes[place].end_byte == edit.end:
                # Renamed from both sides, `new as old` and `old as new` become plain `new`.
                self.texts[place] = edit.text if self.texts.get(place, edit.text) == edit.text else self.new
            elif not _is_prose(node_at(self.draft.parsed(edit.path), edit.start)):
                self.other_edits.add(edit)

    def _widened(self, edit: Edit) -> Edit:
        """Text inserted beside the old name, as in `new: old`, as a replacement of that name."""
        size = len(self.old.encode())
        if edit.start == edit.end and (edit.path, edit.start) in self.nodes:
            return Edit(edit.path, edit.start, edit.end + size, edit.text + self.old)
        if edit.start == edit.end and (edit.path, edit.start - size) in self.nodes:
            return Edit(edit.path, edit.start - size, edit.end, self.old + edit.text)
        return edit

    def _settle_unresolved(self, declaration: Node, definitions: dict[Place, list[Place]]) -> None:
        """Where the server is blind, go by the name if nothing else has it. Either way, tell the reviewer."""
        left = [place for place in self.nodes if place not in self.texts]
        unknown = [place for place in left if not definitions[place]]
        is_member = declaration.type == "property_identifier"
        rivals = [
            at
            for at in left
            if definitions[at] and (not is_member or self.nodes[at].type == declaration.type)
        ]
        matched = (
            [] if rivals else [place for place in unknown if _is_blind_spot(self.nodes[place], is_member)]
        )
        matched += [at for at in unknown if at not in matched and self._is_spelled_out(at, declaration)]
        self.texts.update(dict.fromkeys(matched, self.new))
        if self.session.server is TYPESCRIPT and not is_member:
            built = self._through_build_output(unknown)
            self.texts.update({place: self._as_key(place) for place in built})
            self._keys.update(built)
            matched += built
        skipped = [place for place in unknown if place not in self.texts]
        for places, outcome in ((matched, "were matched by name"), (skipped, "were left alone")):
            if places:
                self.draft.flags.add(NAME_MATCH)
                self.draft.notes.append(
                    f"Check these uses of {self.old}. The server could not tell what they refer to, and they "
                    f"{outcome}:{listing(self.draft.quote(*place) for place in places)}"
                )

    def _is_spelled_out(self, place: Place, declaration: Node) -> bool:
        """Whether a Rust macro names it after its own type or module, as in `$crate::Type::name`."""
        module = PurePosixPath(self.path.removesuffix("/mod.rs")).stem
        owner = ["crate" if module in ("lib", "main") else module, *qualified(declaration).split(".")][-2]
        before = self.draft.text(place[0])[max(0, place[1] - 200) : place[1]]
        is_after_owner = re.search(rf"\b{re.escape(owner)}\s*::\s*$".encode(), before)
        return bool(is_after_owner and enclosing(self.nodes[place], "macro_definition"))

    def _through_build_output(self, unknown: list[Place]) -> list[Place]:
        """The uses of a renamed export in files that import the compiled package, which git does not have."""
        exported = any(enclosing(self.nodes[place], "export_statement") for place in self.texts)
        if not exported or _EVERYDAY_PROPERTY.fullmatch(self.old):
            return []
        keys = [place for place in unknown if _names_export(self.nodes[place])]
        blind = {path for path in {path for path, _ in keys} if self._imports_missing_script(path, None)}
        imports = [
            place
            for place, node in self.nodes.items()
            if place not in self.texts
            and kind_of(node.parent) == "import_specifier"
            and field(node.parent, "name") == node
            and self._imports_missing_script(place[0], enclosing(node, "import_statement"))
        ]
        return [place for place in keys if place[0] in blind] + imports

    def _imports_missing_script(self, path: str, within: Node | None) -> bool:
        strings = descendants(within or self.draft.parsed(path), "string_fragment")
        return any(
            all("://" in found for found, _ in self.session.locations((path, node.start_byte)))
            for node in strings
            if _RELATIVE_SCRIPT.fullmatch(text_of(node)) and _is_specifier(node.parent or node)
        )

    def _check_definitions(self, expected: dict[Place, set[Place]], edits: list[Edit]) -> None:
        dangling, changed = [], []
        for (path, start), before in expected.items():
            shift = sum(
                len(e.text.encode()) - (e.end - e.start) for e in edits if e.path == path and e.end <= start
            )
            inner = max(0, self.texts.get((path, start), "").rfind(self.new))
            place = (path, start + shift + inner)
            after = self.session.lines(self.session.locations(place)) if before else set()
            if before and not after:
                dangling.append(self.draft.quote(*place))
            elif before and after.isdisjoint(before):
                changed.append(self.draft.quote(*place))
        if changed:
            raise NameCollisionError(
                f"The name {self.new} would collide: these would refer to something else:{listing(changed)}"
            )
        if dangling:
            raise UnsafeRefactorError(f"These references would lead nowhere:{listing(dangling)}")


def _is_blind_spot(node: Node, is_member: bool) -> bool:
    """Whether this is in the body of a Rust macro, or is an uncommon property of an untyped object."""
    if enclosing(node, "macro_definition"):
        return True
    return is_member and _is_property(node) and not _EVERYDAY_PROPERTY.fullmatch(text_of(node))


def _is_property(node: Node) -> bool:
    """Whether this is the `name` of `object.name` in JavaScript or TypeScript."""
    return node.type == "property_identifier" and kind_of(node.parent) == "member_expression"


def _names_export(node: Node) -> bool:
    """Whether this is the `x` of `module.x` or `const { x } = module`."""
    return _is_property(node) or node.type == "shorthand_property_identifier_pattern"


def _is_specifier(string: Node) -> bool:
    callee = field(string.parent and string.parent.parent, "function")
    return kind_of(string.parent) == "import_statement" or text_of(callee) in ("require", "import")


def _is_export(node: Node) -> bool:
    """Whether this is the `x` of `export { x }` or `module.exports = { x }`, or of an import of those."""
    parent = node.parent
    if kind_of(parent) in ("export_specifier", "import_specifier"):
        return not field(parent, "alias")
    holder = parent.parent if parent else None
    if kind_of(parent) == "object_pattern":
        return text_of(field(holder, "value")).startswith(("require(", "await import("))
    return kind_of(parent) == "object" and text_of(field(holder, "left")).endswith("exports")


def _is_prose(node: Node) -> bool:
    """Servers also rewrite comments that open with the name. A JSDoc link or type is a reference."""
    comments = [found for found in (node, *ancestors(node)) if "comment" in found.type]
    return bool(comments) and not text_of(comments[-1]).startswith("/**")


def check_no_new_errors(before: Counter[str], after: Counter[str]) -> None:
    """Refuse a result in which the compiler finds more errors than there were."""
    if after.total() > before.total():
        known = {entry.partition(" ")[2] for entry in before}
        new = [entry for entry in after if entry.partition(" ")[2] not in known] or list(after - before)
        kind = NameCollisionError if any(map(_COLLISION.search, new)) else UnsafeRefactorError
        raise kind(f"The result would not compile:{listing(map(_brief, new))}")


def _brief(error: str) -> str:
    """A compiler's message can spell out whole types, on many lines."""
    return storable(error.partition("\n")[0], 300)
