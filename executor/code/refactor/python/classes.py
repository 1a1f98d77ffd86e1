"""Inheritance: a class's ancestors, its descendants and the members it gets from them."""

import re
from functools import cache, cached_property

from executor.code.refactor.python.names import Names
from executor.code.refactor.python.project import Module
from executor.code.refactor.python.scopes import dotted_parts
from executor.code.refactor.python.values import Class, External, Values, Variable, unique
from executor.code.refactor.syntax import field, node_at, parent_of, parts_of, text_of, words

_SEVERAL_BASES = re.compile(rb"class\s+\w+\s*(?:\[[^\]]*\])?\([^):]*,")
_PLAIN_BASES = ("builtins.", "abc.", "typing.", "typing_extensions.", "enum.", "collections.")


class Classes:
    """Answers questions about the repository's class hierarchy."""

    def __init__(self, names: Names) -> None:
        self.names = names
        self.bases = cache(self._bases)
        self.lineage = cache(self._lineage)
        self.defined_in = cache(self._defined_in)
        self.concerned_with = cache(self._concerned_with)
        self.having = cache(self._having)
        self._inherited_below = cache(self._find_inherited_below)

    def _bases(self, cls: Class) -> Values:
        found = []
        for node in parts_of(field(cls.node, "superclasses")):
            base = field(node, "value") if node.type == "subscript" else node
            found.append(self.names.resolve(cls.module, node, dotted_parts(base)))
        return unique(found)

    def _lineage(self, cls: Class, seen: tuple[Class, ...] = ()) -> tuple[Class, ...]:
        """The class and its ancestors in the repository, each before its own bases."""
        seen = (*seen, cls)
        parents = [base for base in self.bases(cls) if isinstance(base, Class) and base not in seen]
        walk = [cls, *(ancestor for base in parents for ancestor in self._lineage(base, seen))]
        return unique([walk[::-1]])[::-1]

    def external_bases(self, cls: Class) -> tuple[str, ...]:
        """The dotted names of the ancestors from outside the repository."""
        bases = unique(self.bases(ancestor) for ancestor in self.lineage(cls))
        return tuple(base.dotted for base in bases if isinstance(base, External))

    def unfamiliar_bases(self, cls: Class) -> list[str]:
        """The external ancestors that may give the class members, or expect some of it."""
        return [base for base in self.external_bases(cls) if not base.startswith(_PLAIN_BASES)]

    def is_protocol(self, cls: Class) -> bool:
        """Whether the class is a `typing.Protocol`."""
        return any(
            isinstance(base, External) and base.dotted.endswith(".Protocol") for base in self.bases(cls)
        )

    def own(self, cls: Class, name: str) -> Variable | None:
        """The member, if this very class defines it."""
        variable = Variable(cls.module, cls.node, name)
        return variable if self.names.bindings(variable) else None

    def inherited(self, cls: Class, name: str) -> list[Variable]:
        """Every definition of the member in the class and its ancestors, nearest first."""
        return [found for ancestor in self.lineage(cls) if (found := self.own(ancestor, name))]

    def member(self, cls: Class, name: str) -> list[Variable]:
        """The nearest definition; for a mixin or base that has none, the ones its subclasses have."""
        if (nearest := self.inherited(cls, name)[:1]) or name.endswith("__"):
            return nearest
        return self._inherited_below(name).get(cls, [])

    def _find_inherited_below(self, name: str) -> dict[Class, list[Variable]]:
        below: dict[Class, list[Variable]] = {}
        for cls, definitions in self.having(name).items():
            for ancestor in self.lineage(cls)[1:]:
                below.setdefault(ancestor, []).append(definitions[0])
        return below

    def _having(self, name: str) -> dict[Class, list[Variable]]:
        """The classes concerned with a member that do have it, each with its definitions."""
        classes = self.concerned_with(name)
        sources = set(self.names.project.mentioning(name))
        own = {cls: found for cls in classes if cls.module in sources and (found := self.own(cls, name))}
        lines = ((cls, [own[up] for up in self.lineage(cls) if up in own]) for cls in classes)
        return {cls: definitions for cls, definitions in lines if definitions}

    def _concerned_with(self, name: str) -> tuple[Class, ...]:
        """The classes that may define a member, or bring two definitions of it together."""
        modules = unique([self.names.project.mentioning(name), self._with_several_bases])
        return unique(self.defined_in(module) for module in modules)

    @cached_property
    def _with_several_bases(self) -> list[Module]:
        return [
            module for module in self.names.project.modules.values() if _SEVERAL_BASES.search(module.text)
        ]

    def _defined_in(self, module: Module) -> list[Class]:
        keywords = (node_at(module.root, offset) for offset in words(module.text, "class"))
        nodes = (parent_of(keyword) for keyword in keywords if keyword.type == "class")
        return [Class(module, node) for node in nodes if node.type == "class_definition"]

    def declared_names(self, cls: Class) -> list[str]:
        """The methods and attributes written in the class's body."""
        names = []
        for statement in parts_of(field(cls.node, "body")):
            definition = field(statement, "definition") or statement
            names.append(text_of(field(definition, "name") or field(statement.child(0), "left")))
        return [name for name in dict.fromkeys(names) if name.isidentifier()]

    def implements(self, cls: Class, protocol: Class) -> bool:
        """Whether the class has every member of the protocol."""
        required = unique(self.declared_names(ancestor) for ancestor in self.lineage(protocol))
        return all(self.inherited(cls, name) for name in required)
