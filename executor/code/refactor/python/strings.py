"""The strings that are really references: `__all__`, patch targets, forward annotations and the like."""

import re
from dataclasses import dataclass

from tree_sitter import Node

from executor.code.refactor.python.fixtures import visible_fixture
from executor.code.refactor.python.inference import Inference
from executor.code.refactor.python.project import Module
from executor.code.refactor.python.scopes import arguments_of, dotted_parts, scope_of, string_value
from executor.code.refactor.python.values import Class, External, Namespace, Value, Values, Variable, unique
from executor.code.refactor.syntax import (
    ancestors,
    contains,
    enclosing,
    field,
    identifiers,
    kind_of,
    node_at,
    parent_of,
    parts_of,
    text_of,
    words,
)

_TAKES_PATH = re.compile(
    r"(^|\.)(patch|patch\.(dict|multiple)|setattr|delattr|import_module|importorskip|__import__"
    r"|import_string|resolve_name|find_spec|run_module)$"
)
_TAKES_ATTRIBUTE = re.compile(r"(^|\.)((get|set|has|del)attr|__setattr__|patch\.object|spy)$")
_NAMES_ITSELF = re.compile(r"(^|\.)(TypeVar|NewType|ParamSpec|TypeVarTuple|[nN]amed[tT]uple|TypedDict)$")
_TAKES_TYPE = re.compile(r"(^|\.)(cast|TypeVar|ForwardRef)$")
_GENERIC = re.compile(r"(typing\w*|collections\.abc)\.\w+|builtins\.(list|dict|set|frozenset|tuple|type)")
_ENTRY_POINT = re.compile(rb"""[=\"'][ \t]*([\w.]+):([\w.]+)""")


@dataclass(frozen=True)
class Spelled:
    """A word in a string: the dotted names before it there, and the string's node."""

    module: Module
    string: Node
    before: tuple[str, ...]
    name: str
    continues: bool


def spelled_at(module: Module, offset: int, name: str) -> Spelled | None:
    """The word at `offset`, if it is in the text of a string."""
    content = node_at(module.root, offset)
    if content.type != "string_content":
        return None
    lead = module.text[max(content.start_byte, offset - 300) : offset].decode(errors="ignore")
    dotted = re.split(r"[^\w.]", lead)[-1]
    continues = module.text.startswith(b".", offset + len(name.encode()))
    return Spelled(module, parent_of(content), tuple(dotted.split(".")[:-1]), name, continues)


class Strings:
    """Works out what a word in a string refers to."""

    def __init__(self, inference: Inference) -> None:
        self.inference = inference
        self.names = inference.names

    def targets(self, word: Spelled) -> list[Variable]:
        """The variables that the word names; none for ordinary text."""
        module, string = word.module, word.string
        if self.is_annotation(module, string):
            found = list(self.names.follow(module, string, (*word.before, word.name)))
        elif path := self.import_path(word):
            if word.continues and self.names.project.resolve(module, (*path, word.name)):
                return []
            found = [
                m for owner in self.at_path(module, path) for m in self.inference.members(owner, word.name)
            ]
        elif string_value(string) == word.name:
            found = list(self._named_alone(word))
        else:
            found = []
        return [entity for entity in found if isinstance(entity, Variable)]

    def callee(self, module: Module, call: Node | None) -> str:
        """The dotted name of what a call calls, with import aliases undone."""
        parts = dotted_parts(field(call, "function"))
        values = self.names.resolve(module, call, parts) if call else ()
        return next((value.dotted for value in values if isinstance(value, External)), ".".join(parts))

    def _named_alone(self, word: Spelled) -> list[Variable | Namespace | External]:
        module, string, name = word.module, word.string, word.name
        listed = assigned_name(string)
        if listed == "__all__":
            return [found] if (found := self.names.global_variable(module, name)) else []
        if listed in ("__slots__", "__match_args__"):
            return self.inference.members(Class(module, scope_of(string)), name)
        call, position = _argument_of(string)
        callee = self.callee(module, call)
        if call and position in (1, "attribute", "name") and _TAKES_ATTRIBUTE.search(callee):
            positional, keywords = arguments_of(call)
            owners = self.inference.infer(module, positional[0] if positional else keywords.get("target"))
            return [found for owner in owners for found in self.inference.members(owner, name)]
        if position == 0 and listed == name and _NAMES_ITSELF.search(callee):
            return list(self.names.follow(module, string, [name]))
        if callee.endswith(("usefixtures", "getfixturevalue")):
            return [fixture] if (fixture := visible_fixture(self.names, module, string, name)) else []
        return []

    def is_annotation(self, module: Module, string: Node) -> bool:
        """Whether the string holds a type."""
        for parent in ancestors(string):
            if parent.type in ("subscript", "generic_type"):
                generic = text_of(parent.child(0)).rpartition(".")[2]
                first = field(parent, "subscript") or next(iter(parts_of(parent.child(1))), None)
                if generic == "Literal" or (generic == "Annotated" and not contains(first, string)):
                    return False
                values = self.names.resolve(module, parent, dotted_parts(parent.child(0)))
                if any(isinstance(value, External) and _GENERIC.fullmatch(value.dotted) for value in values):
                    return True
                if kind_of(parent_of(parent).parent) == "class_definition":
                    return True
            elif parent.type == "call":
                callee, position = self.callee(module, parent), _argument_of(string)[1]
                return bool(_TAKES_TYPE.search(callee)) and (position == 0) != callee.endswith("TypeVar")
            elif parent.type == "assignment":
                return text_of(field(parent, "type")).endswith("TypeAlias")
            elif parent.type == "type" and kind_of(parent.parent) != "type_parameter":
                return True
        return False

    def import_path(self, word: Spelled) -> tuple[str, ...]:
        """The absolute dotted path before the word, if the string is used as a patch or import target."""
        if not word.before or not self.is_path(word.module, word.string):
            return ()
        if word.before[0]:
            return word.before
        computed = parts_of(word.string)[1]
        if computed.type != "interpolation":
            computed = word.string.prev_named_sibling or computed
        head = self._constant(word.module, field(computed, "expression") or computed)
        return (*head.split("."), *word.before[1:]) if head else ()

    def _constant(self, module: Module, node: Node) -> str:
        if text_of(node) == "__name__":
            return ".".join(self.names.project.dotted(module.location))
        variable = self.names.lookup(module, node, text_of(node)) if node.type == "identifier" else None
        bindings = self.names.bindings(variable) if variable else []
        return string_value(field(bindings[0].owner, "right") if len(bindings) == 1 else node)

    def is_path(self, module: Module, node: Node, follow: bool = True) -> bool:
        """Whether an expression is the target of `patch` or the like, even by way of a constant."""
        joins = (
            "binary_operator",
            "concatenated_string",
            "parenthesized_expression",
            "interpolation",
            "string",
        )
        while kind_of(node.parent) in joins:
            node = parent_of(node)
        call, position = _argument_of(node)
        if position in (0, "target", "name", "in_dict"):
            return bool(_TAKES_PATH.search(self.callee(module, call)))
        if kind_of(node.parent) == "subscript":
            return text_of(field(node.parent, "value")) == "sys.modules"
        name = assigned_name(node) if follow else ""
        if name == "pytest_plugins":
            return True
        uses = (
            identifiers(module.root, module.text, name)
            if name and kind_of(node.parent) == "assignment"
            else []
        )
        return any(self.is_path(module, use, follow=False) for use in uses)

    def at_path(self, importer: Module, parts: tuple[str, ...]) -> Values:
        """What an absolute path such as `pkg.mod.Class` leads to."""
        for count in range(len(parts), 0, -1):
            if (location := self.names.project.resolve(importer, parts[:count])) is not None:
                values: tuple[Value, ...] = (Namespace(location),)
                for name in parts[count:]:
                    values = self.inference.attribute(values, name)
                return values
        return ()

    def entry_point_targets(self, name: str) -> list[tuple[Module, int, list[Variable]]]:
        """Where `pkg.mod:name` in packaging settings names a variable."""
        found = []
        for settings, match in entry_points(self.inference):
            for offset in words(settings.text, name, *match.span(2)):
                path = re.split(r"[.:]", settings.text[match.start(1) : offset].decode())[:-1]
                members = unique(self.inference.members(o, name) for o in self.at_path(settings, tuple(path)))
                found.append(
                    (settings, offset, [member for member in members if isinstance(member, Variable)])
                )
        return found


def entry_points(inference: Inference) -> list[tuple[Module, re.Match[bytes]]]:
    """Each `pkg.mod:attribute` in the packaging settings, with the module and the attribute as groups."""
    project = inference.project
    files = [
        Module(project, path) for path in project.draft.paths(("pyproject.toml", "setup.cfg", "setup.py"))
    ]
    return [(file, match) for file in files for match in _ENTRY_POINT.finditer(file.text)]


def assigned_name(node: Node) -> str:
    """The variable that the statement around `node` assigns to, or calls `extend` or `append` on."""
    statement = enclosing(node, "expression_statement")
    inner = statement.child(0) if statement else None
    if kind_of(inner) == "call":
        parts = dotted_parts(field(inner, "function"))
        return parts[0] if parts[1:] in (["extend"], ["append"], ["remove"]) else ""
    return text_of(field(inner, "left"))


def _argument_of(node: Node) -> tuple[Node | None, int | str | None]:
    """The call that takes `node` as an argument, and the argument's position or keyword."""
    parent = parent_of(node)
    if parent.type == "keyword_argument":
        return parent_of(parent).parent, text_of(parent.child(0))
    if parent.type == "argument_list":
        return parent.parent, parts_of(parent).index(node)
    return None, None
