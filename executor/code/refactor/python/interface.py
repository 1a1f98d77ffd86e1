"""extract_interface for Python: a `typing.Protocol` with a class's public methods and attributes."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from executor.code.errors import ArtifactSchemaError, FileAlreadyExistsError
from executor.code.refactor.draft import Draft, insert, line_end, line_start, newline_of
from executor.code.refactor.errors import (
    InvalidNameError,
    NameCollisionError,
    SymbolNotFoundError,
    UnsafeRefactorError,
    listing,
)
from executor.code.refactor.python import safety
from executor.code.refactor.python.imports import STATEMENTS, Import, import_line, spell
from executor.code.refactor.python.inference import Inference
from executor.code.refactor.python.names import Names
from executor.code.refactor.python.project import Module, Project
from executor.code.refactor.python.rename import find_symbol
from executor.code.refactor.python.scopes import Binding, decorators_of, parameters_of, scope_of
from executor.code.refactor.python.values import Class, External, Variable, unique
from executor.code.refactor.syntax import (
    ancestors,
    descendants,
    enclosing,
    field,
    kind_of,
    parse,
    parts_of,
    text_of,
)

_KEPT_DECORATORS = {"property", "setter", "deleter", "staticmethod", "classmethod", "overload"}
_NOT_INTERFACE = {
    "__init__",
    "__new__",
    "__post_init__",
    "__init_subclass__",
    "__del__",
    "__repr__",
    "__str__",
}


def extract_interface(draft: Draft, path: str, symbol: str | None, to: str | None) -> None:
    """Write the protocol after the class, or in a new file. `to` is its name, the file, or `file:name`."""
    inference = Inference(Project(draft))
    cls = _find_class(inference.names, path, symbol or _only_class(draft, path))
    file, name = _destination(to or "")
    name = name or f"{cls.name}Protocol"
    safety.check_name(name)
    members = list(_members(inference, cls))
    if not members:
        raise UnsafeRefactorError(f"{cls.name} has no public methods or attributes to put in a protocol.")
    parameters = text_of(field(cls.node, "type_parameters"))
    generic = re.search(r"Generic(\[.*?\])", text_of(field(cls.node, "superclasses")))
    header = f"class {name}{parameters}(Protocol{generic[1] if generic else ''}):"
    indent = _indent_of(cls.module, parts_of(field(cls.node, "body"))[0])
    body = [f'"""What callers may rely on in {cls.name}."""', *(text for _, text in members)]
    source = "\n".join([header, "\n\n".join(indent + text for text in body)]) + "\n"
    source = re.sub(r"\r?\n", newline_of(cls.module.text), source)
    needs = _needs(inference, [*members, (cls.module, f"{header} ...")])
    if file and (target := draft.tree.real_path(file)) != path:
        _write_file(draft, inference, target, source, needs, cls)
    else:
        _write_beside(draft, inference, cls, name, source, needs)
    draft.notes.append(f"Extracted {name}. {cls.name} fits it without inheriting from it.")


def _destination(to: str) -> tuple[str, str]:
    """The protocol's file and its name. Either may be empty."""
    file, _, name = to.strip().replace("::", ":").rpartition(":")
    if not file and name.endswith(".py"):
        return name, ""
    if (file and not file.endswith(".py")) or "." in name or "/" in name:
        raise InvalidNameError(f"`to` is {to!r}, but must be a name, a .py file, or `file.py:Name`.")
    return file, name


def _only_class(draft: Draft, path: str) -> str:
    nodes = descendants(draft.parsed(path), "class_definition")
    found = [text_of(field(node, "name")) for node in nodes if not scope_of(node).parent]
    if len(found) != 1:
        raise ArtifactSchemaError(f"`symbol` is missing: it is one of the classes of {path}.{listing(found)}")
    return found[0]


def _find_class(names: Names, path: str, symbol: str) -> Class:
    variable = find_symbol(names, path, symbol)
    cls = next((value for value in names.meaning(variable) if isinstance(value, Class)), None)
    if not cls or cls.module is not variable.module or variable.scope.parent:
        raise SymbolNotFoundError(f"{symbol} is not a top-level class of {path}.")
    return cls


def _indent_of(module: Module, node: Node) -> str:
    indent = module.text[line_start(module.text, node.start_byte) : node.start_byte].decode()
    return indent if indent.isspace() else "    "


def _members(inference: Inference, cls: Class) -> Iterator[tuple[Module, str]]:
    """The declaration of each public member, its own or inherited, with the module it comes from."""
    classes = inference.classes
    indent = _indent_of(cls.module, parts_of(field(cls.node, "body"))[0])
    for name in unique(classes.declared_names(ancestor) for ancestor in classes.lineage(cls)):
        special = name.startswith("__") and name.endswith("__")
        if name in _NOT_INTERFACE or (name.startswith("_") and not special):
            continue
        variable = classes.inherited(cls, name)[0]
        bindings = inference.names.bindings(variable)
        functions = [binding.owner for binding in bindings if binding.kind == "def"]
        overloads = [function for function in functions if "overload" in decorators_of(function)]
        for function in overloads or functions:
            yield (
                variable.module,
                _qualified(inference.names, variable, _signature(variable.module, function, indent)),
            )
        declared = field(bindings[0].owner, "type")
        if declared and not functions and not special:
            yield variable.module, _qualified(inference.names, variable, f"{name}: {text_of(declared)}")


def _qualified(names: Names, member: Variable, declaration: str) -> str:
    """The declaration with `Class.Inner` for each type that only the class's own body can see."""
    text = declaration.encode()
    for node in sorted(
        descendants(parse(member.module.path, text), "identifier"), key=lambda n: -n.start_byte
    ):
        inner = Variable(member.module, member.scope, text_of(node))
        is_type = enclosing(node, "type") and kind_of(node.prev_sibling) != "."
        if is_type and any(map(_defines_type, names.bindings(inner))):
            text = text[: node.start_byte] + inner.qualified.encode() + text[node.end_byte :]
    return text.decode()


def _defines_type(binding: Binding) -> bool:
    """Whether a class's body has an inner class or an alias here, and no method or field."""
    is_alias = binding.kind == "assign" and kind_of(binding.node.parent) == "assignment"
    declared = text_of(field(binding.owner, "type"))
    return binding.kind == "class" or (is_alias and (not declared or declared.endswith("TypeAlias")))


def _signature(module: Module, function: Node, indent: str) -> str:
    """The method with `...` for its body, and for any default that is not a plain constant."""
    colon = next(child for child in function.children if child.type == ":")
    text, done = b"", function.start_byte
    for name in parameters_of(function):
        default = field(name.parent, "value")
        if default and default.type not in ("integer", "float", "string", "true", "false", "none"):
            text += module.text[done : default.start_byte] + b"..."
            done = default.end_byte
    head = (text + module.text[done : colon.end_byte]).decode()
    written = parts_of(function.parent)[:-1] if decorators_of(function) else []
    decorators = [
        "@property" if name == "cached_property" else text_of(node).split("#")[0].strip()
        for name, node in zip(decorators_of(function), written, strict=True)
        if name in _KEPT_DECORATORS or name == "cached_property"
    ]
    return f"\n{indent}".join([*decorators, f"{head} ..."])


def _needs(inference: Inference, sources: list[tuple[Module, str]]) -> list[Variable]:
    """The module-level variables that the declarations' annotations and decorators use."""
    found = []
    for module, text in sources:
        root = parse(module.path, text.encode())
        for node in descendants(root, "type", "decorator", "argument_list"):
            names = re.findall(r"(?<![\w.])[^\W\d]\w*", text_of(node))
            found += [inference.names.global_variable(module, name) for name in names]
    return list(dict.fromkeys(filter(None, found)))


def _import_of(inference: Inference, variable: Variable) -> str:
    """An absolute import that gives another module the same thing under the same name."""
    binding = inference.names.bindings(variable)[0]
    statement = Import(variable.module, binding.owner)
    if binding.kind != "import" or not (item := statement.item_at(binding.node.start_byte)):
        return import_line(".".join(inference.project.dotted(variable.module.location)), [variable.name])
    source = inference.project.dotted(statement.location or "") if statement.level else statement.parts
    return import_line(".".join(source), [spell(".".join(item.parts), item.alias)])


def _write_file(
    draft: Draft, inference: Inference, path: str, source: str, needs: list[Variable], cls: Class
) -> None:
    if draft.exists(path):
        raise FileAlreadyExistsError(f"Cannot write the protocol to {path}, which already exists.")
    needed_now = source.partition("\n")[0] + "".join(re.findall(r"@.*", source))
    eager = [variable for variable in needs if re.search(rf"\b{variable.name}\b", needed_now)]
    # Imports for annotations alone wait for a type checker, so the new file adds no import cycle.
    lazy = sorted({f"    {_import_of(inference, variable)}" for variable in needs if variable not in eager})
    lines = ["from __future__ import annotations", ""]
    lines += [import_line("typing", ["TYPE_CHECKING", "Protocol"] if lazy else ["Protocol"])]
    lines += sorted({_import_of(inference, variable) for variable in eager})
    lines += ["", "if TYPE_CHECKING:", *lazy] if lazy else []
    draft.write(path, newline_of(cls.module.text).join([*lines, "", "", source]).encode())


def _write_beside(
    draft: Draft, inference: Inference, cls: Class, name: str, source: str, needs: list[Variable]
) -> None:
    module, names = cls.module, inference.names
    newline = newline_of(module.text)
    if taken := names.global_variable(module, name):
        raise NameCollisionError(f"{name} would collide with {names.describe(taken)}.")
    imports = [
        _import_of(inference, found) for found in needs if not names.global_variable(module, found.name)
    ]
    if not (protocol := names.global_variable(module, "Protocol")):
        imports.insert(0, "from typing import Protocol")
    elif not any(
        isinstance(value, External) and "typing" in value.dotted for value in names.meaning(protocol)
    ):
        raise NameCollisionError(f"typing.Protocol would collide with {names.describe(protocol)}.")
    statement = [cls.node, *ancestors(cls.node)][-2]
    end = line_end(module.text, statement.end_byte - 1)
    gap = newline * (2 if module.text[:end].endswith(b"\n") else 3)
    edits = [insert(module.path, end, gap + source)]
    if imports:
        offset, padding = _import_position(module)
        edits.append(
            insert(module.path, offset, "".join(line + newline for line in imports) + newline * padding)
        )
    draft.apply(edits)


def _import_position(module: Module) -> tuple[int, int]:
    """Where a new import goes, after any docstring and `__future__` import, and the blank lines it needs."""
    for node in parts_of(module.root):
        if node.type != "future_import_statement" and kind_of(node.child(0)) != "string":
            break
    while node.type not in STATEMENTS and (above := node.prev_sibling) and above.type == "comment":
        if above.end_point.row + 1 < node.start_point.row or above.start_point.row < 2:
            break
        node = above
    return line_start(module.text, node.start_byte), 0 if node.type in STATEMENTS else 2
