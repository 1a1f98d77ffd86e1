"""Judges `x.name` where inference cannot tell what `x` is, from how `x` is named and used."""

import datetime
import io
import logging
import pathlib
import re
from functools import cache
from itertools import islice

from tree_sitter import Node

from executor.code.refactor.python import flow
from executor.code.refactor.python.inference import Inference
from executor.code.refactor.python.references import Reference
from executor.code.refactor.python.scopes import binding_at, dotted_parts, scope_of, split_attribute
from executor.code.refactor.python.values import Class, Foreign, Instance, Items, Values, Variable
from executor.code.refactor.syntax import field, identifiers, parent_of

_EVERYDAY_TYPES = (
    *(str, bytes, list, dict, set, int, type, BaseException, io.TextIOWrapper),
    *(pathlib.Path, re.Match, re.Pattern, logging.Logger, datetime.datetime),
)
_MAX_NAMESAKES = 40
_MAJORITY = 0.75


class Guesses:
    """Decides whether an unknown object's attribute is the member being renamed."""

    def __init__(self, inference: Inference, family: list[Variable]) -> None:
        self.inference = inference
        self.classes = inference.classes
        self.name = family[0].name
        self.family = set(family)
        self.owners = self.classes.having(self.name)
        self._called = cache(self._values_called)

    def is_ours(self, use: Reference) -> bool:
        """True if only the renamed classes fit what is done with the object, or it is named as theirs are."""
        whole = flow.whole_reference(use.node)
        if not (split := split_attribute(whole)):
            return False
        attributes = self._used_with(use, split[0])
        fitting = [cls for cls in self.owners if self._fits(cls, attributes)]
        if not any(map(self._is_renamed, fitting)):
            return False
        everyday = is_everyday(attributes)
        if not everyday and all(map(self._is_renamed, fitting)):
            return True
        values = self._called(_label(split[0]))
        classes = [v.of for v in values if isinstance(v, Instance) and self._fits(v.of, attributes)]
        votes = [*map(self._is_renamed, classes)]
        votes += [False for value in values if everyday and isinstance(value, Items | Foreign)]
        return votes.count(True) > _MAJORITY * len(votes)

    def _is_renamed(self, cls: Class) -> bool:
        return not self.family.isdisjoint(self.classes.member(cls, self.name))

    def _used_with(self, use: Reference, receiver: Node) -> set[str]:
        """Every attribute that the scope reads from the same expression."""
        parts = dotted_parts(receiver)
        found = {self.name}
        for node in identifiers(scope_of(receiver), use.module.text, parts[-1]) if parts else []:
            whole = flow.whole_reference(node)
            split = split_attribute(whole.parent)
            if split and dotted_parts(split[0]) == parts and not binding_at(parent_of(whole)):
                found.add(split[1])
        return {name for name in found if not name.startswith("__") or name == self.name}

    def _fits(self, cls: Class, attributes: set[str]) -> bool:
        if not self.classes.member(cls, self.name):
            return False
        is_open = self.classes.unfamiliar_bases(cls) or self.classes.inherited(cls, "__getattr__")
        return bool(is_open) or all(self.classes.member(cls, name) for name in attributes)

    def _values_called(self, label: str) -> Values:
        """What the other variables called `label` hold, or else an object of the class of that name."""
        nodes = (
            (module, node)
            for module in (self.inference.project.mentioning(label) if len(label) > 1 else [])
            for node in identifiers(module.root, module.text, label)
            if binding_at(node)
        )
        variables = (self.inference.names.lookup(*place, label) for place in islice(nodes, _MAX_NAMESAKES))
        values = tuple(value for variable in variables for value in self.inference.entity(variable))
        word = label.replace("_", "").lower()
        return values or tuple(
            Instance(c) for c in self.owners if c.name.lower() in (word, word.removesuffix("s"))
        )


def is_everyday(attributes: set[str]) -> bool:
    """Whether one of Python's common types has all these attributes."""
    return any(all(hasattr(kind, name) for name in attributes) for kind in _EVERYDAY_TYPES)


def _label(receiver: Node) -> str:
    """The last name in `a.b` or `a.b[0]`."""
    return "".join(dotted_parts(field(receiver, "value") or receiver)[-1:])
