"""What a Python name or expression can stand for."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeVar

from tree_sitter import Node

from executor.code.refactor.python.project import Module
from executor.code.refactor.python.scopes import qualified_name
from executor.code.refactor.syntax import field, text_of


@dataclass(frozen=True)
class Variable:
    """A name in one scope. In a class, it also covers the attribute on its instances."""

    module: Module
    scope: Node
    name: str

    @property
    def qualified(self) -> str:
        """The name as a plan spells it."""
        return qualified_name(self.scope, self.name)


@dataclass(frozen=True)
class Namespace:
    """A module or package of the repository."""

    location: str


@dataclass(frozen=True)
class External:
    """Something imported from outside the repository, or built in."""

    dotted: str


@dataclass(frozen=True)
class Class:
    """A class of the repository."""

    module: Module
    node: Node

    @property
    def name(self) -> str:
        """The class's own name."""
        return text_of(field(self.node, "name"))


@dataclass(frozen=True)
class Instance:
    """An object of a class of the repository, or of a subclass."""

    of: Class


@dataclass(frozen=True)
class Super:
    """The result of `super()` in a class."""

    of: Class


@dataclass(frozen=True)
class Function:
    """A function of the repository; `receiver` is what a method was looked up on."""

    module: Module
    node: Node
    receiver: "Value | None" = None


@dataclass(frozen=True)
class Items:
    """A collection. `slots` holds the elements' values, the keys' and values', or each position's."""

    shape: str
    slots: tuple["Values", ...]


@dataclass(frozen=True)
class Foreign:
    """An object whose class is not in the repository. `declared` is that class's dotted name, if known."""

    declared: str = ""


Value = Namespace | External | Class | Instance | Super | Function | Items | Foreign
Values = tuple[Value, ...]
"""The possibilities, in a fixed order. None at all means that nothing is known."""

T = TypeVar("T")


def unique(groups: Iterable[Iterable[T]]) -> tuple[T, ...]:
    """All members of all groups, once each, in order: a set's order would vary from run to run."""
    return tuple(dict.fromkeys(member for group in groups for member in group))


def sequence(elements: Values) -> Values:
    """A collection of these elements."""
    return (Items("sequence", (elements,)),)


def instances(values: Values) -> Values:
    """The objects that these classes make."""
    return unique(
        [Instance(value) if isinstance(value, Class) else Foreign(value.dotted)]
        for value in values
        if isinstance(value, Class | External)
    )
