"""Plays through a module's imports without running them, to find a circular import that would fail."""

from executor.code.refactor.draft import quote_line
from executor.code.refactor.python.imports import Import, imports_in
from executor.code.refactor.python.names import Names
from executor.code.refactor.python.project import Module, folders_above
from executor.code.refactor.python.values import Variable
from executor.code.refactor.syntax import kind_of

_MAX_DEPTH = 100


def failing_import(names: Names, location: str) -> str | None:
    """The import that would meet a half-loaded module, if `location` were the first thing imported."""
    return _Interpreter(names).load(location)


class _Interpreter:
    def __init__(self, names: Names) -> None:
        self.names = names
        self.started: set[Module] = set()
        self.paused_at: dict[Module, int] = {}

    def load(self, location: str) -> str | None:
        for place in [*reversed(list(folders_above(location))), location]:
            for module in self.names.project.files_at(place)[:1]:
                is_new = module not in self.started and len(self.paused_at) < _MAX_DEPTH
                if place and is_new and (failure := self._execute(module)):
                    return failure
        return None

    def _execute(self, module: Module) -> str | None:
        self.started.add(module)
        for statement in imports_in(module):
            if kind_of(statement.node.parent) == "module":
                self.paused_at[module] = statement.node.start_byte
                if failure := self._import(statement):
                    return failure
        self.paused_at.pop(module, None)
        return None

    def _import(self, statement: Import) -> str | None:
        module = statement.module
        for item in statement.items:
            location = statement.location if statement.source else module.project.resolve(module, item.parts)
            if location is None:
                continue
            if failure := self.load(location):
                return failure
            if statement.source and (inner := self.names.submodule(location, item.parts[0])):
                if failure := self.load(inner.location):
                    return failure
            elif statement.source and self._is_not_yet_bound(self.names.member(location, item.parts[0])):
                return quote_line(module.path, module.text, statement.node.start_byte)
        return None

    def _is_not_yet_bound(self, member: object) -> bool:
        if not isinstance(member, Variable) or member.module not in self.paused_at:
            return False
        return all(b.node.start_byte >= self.paused_at[member.module] for b in self.names.bindings(member))
