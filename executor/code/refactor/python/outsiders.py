"""Objects that are handed to code outside the repository, which may call a member by its old name."""

import io
import sys
from collections.abc import Iterator

from tree_sitter import Node

from executor.code.refactor.python import flow
from executor.code.refactor.python.inference import Inference
from executor.code.refactor.python.project import Module
from executor.code.refactor.python.scopes import dotted_parts, split_attribute
from executor.code.refactor.python.values import Class, External, Foreign, Instance, Value, Variable
from executor.code.refactor.syntax import enclosing, field, identifiers, kind_of, parent_of, text_of

#: What the standard library calls on an object that stands in for a file, a codec or a mapping.
_STANDARD = {*dir(io.TextIOWrapper), "load", "loads", "dump", "dumps", "encode", "decode", "keys", "items"}
_TEST_TOOLS = ("pytest", "mock", "typing_extensions")
_MOST_LABELS = 60


def handovers(inference: Inference, family: list[Variable]) -> Iterator[tuple[Module, Node]]:
    """Where an object with the member is passed to outside code, or set on one of its objects."""
    name, members = family[0].name, set(family)
    owners = {cls for cls, found in inference.classes.having(name).items() if not members.isdisjoint(found)}
    labels = [] if name.startswith("_") else sorted({cls.name for cls in owners})
    for label in labels:  # The list grows by the names that the objects go by.
        for module in inference.project.mentioning(label):
            for node in identifiers(module.root, module.text, label):
                value = _value_at(node)
                holder = _holder_of(value)
                if holder and holder not in labels and len(labels) < _MOST_LABELS:
                    labels.append(holder)
                if any(_is_outside(inference, each, name) for each in _receivers(inference, module, value)):
                    held = inference.infer(module, value)
                    if any((each.of if isinstance(each, Instance) else each) in owners for each in held):
                        yield module, value


def _value_at(name: Node) -> Node:
    """`a.name`, or the call of it."""
    whole = flow.whole_reference(name)
    return parent_of(whole) if field(whole.parent, "function") == whole else whole


def _holder_of(value: Node) -> str:
    """The name that a value is assigned to, or that an annotation is for."""
    around = enclosing(
        value, "assignment", "typed_parameter", "typed_default_parameter", "function_definition"
    )
    if around and (value.parent == around or enclosing(value, "type")):
        target = field(around, "left") or field(around, "name") or around.child(0)
        return "".join(dotted_parts(target)[-1:])
    return text_of(field(around, "name")) if kind_of(value.parent) == "return_statement" else ""


def _receivers(inference: Inference, module: Module, value: Node) -> tuple[Value, ...]:
    parent = parent_of(value)
    parent = (
        parent_of(parent) if field(parent, "value") == value and parent.type == "keyword_argument" else parent
    )
    if parent.type == "argument_list" and (callee := field(parent.parent, "function")):
        method = split_attribute(callee)
        owners = inference.infer(module, method[0]) if method else ()
        called = [each for each in inference.infer(module, callee) if isinstance(each, External)]
        made_by = inference.infer(module, field(method[0], "function")) if method else ()
        return (*called, *(each for each in (*owners, *made_by) if isinstance(each, Foreign | External)))
    target = split_attribute(field(parent, "left")) if field(parent, "right") == value else None
    return inference.infer(module, target[0]) if target and text_of(target[0]) != "self" else ()


def _is_outside(inference: Inference, receiver: Value, name: str) -> bool:
    if isinstance(receiver, Instance | Class):
        origins = inference.classes.unfamiliar_bases(
            receiver.of if isinstance(receiver, Instance) else receiver
        )
    elif isinstance(receiver, External | Foreign):
        origins = [receiver.dotted if isinstance(receiver, External) else receiver.declared]
    else:
        return False
    packages = {origin.partition(".")[0] for origin in origins} - {"", *_TEST_TOOLS}
    if name in _STANDARD and not {"builtins.isinstance", "builtins.issubclass"} & {*origins}:
        return bool(packages)
    return bool(packages - sys.stdlib_module_names)
