"""pytest's rule that a parameter's name picks a fixture."""

import posixpath
import re

from tree_sitter import Node

from executor.code.refactor.python.names import Names
from executor.code.refactor.python.project import Module, folders_above
from executor.code.refactor.python.scopes import arguments_of, decorators_of, scope_of
from executor.code.refactor.python.values import Function, Variable
from executor.code.refactor.syntax import field, parts_of, text_of


def requested_fixture(names: Names, parameter: Variable) -> Variable | None:
    """The fixture that pytest passes for a parameter of a test or of another fixture."""
    function = parameter.scope
    if not text_of(field(function, "name")).startswith("test") and "fixture" not in decorators_of(function):
        return None
    if parametrized(parameter):
        return None
    return visible_fixture(names, parameter.module, function, parameter.name)


def parametrized(parameter: Variable) -> tuple[Node, int | None] | None:
    """The cases that `parametrize` gives a parameter, and its position in each if they are tuples."""
    function = parameter.scope
    for name, decorator in zip(decorators_of(function), parts_of(function.parent), strict=False):
        arguments = arguments_of(parts_of(decorator)[0])[0] if name == "parametrize" else []
        listed = re.findall(r"\w+", text_of(arguments[0])) if len(arguments) > 1 else []
        if parameter.name in listed:
            return arguments[1], listed.index(parameter.name) if len(listed) > 1 else None
    return None


def visible_fixture(names: Names, module: Module, user: Node, name: str) -> Variable | None:
    """The nearest fixture called `name`: in the class of `user`, its module, or a `conftest.py` above."""
    conftests = [
        names.project.modules.get(posixpath.join(up, "conftest.py")) for up in folders_above(module.path)
    ]
    candidates = [
        Variable(module, scope_of(user), name),
        *(names.global_variable(file, name) for file in [module, *conftests] if file),
    ]
    for variable in candidates:
        functions = [value.node for value in names.meaning(variable) if isinstance(value, Function)]
        if any(node != user and "fixture" in decorators_of(node) for node in functions):
            return variable
    return None
