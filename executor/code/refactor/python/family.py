"""The variables that must change their name together: imports, overrides, stubs and shared call sites."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from executor.code.refactor.python.fixtures import requested_fixture
from executor.code.refactor.python.imports import Import
from executor.code.refactor.python.inference import Inference
from executor.code.refactor.python.references import Reference
from executor.code.refactor.python.scopes import parameters_of, scope_of
from executor.code.refactor.python.values import Class, Variable, unique
from executor.code.refactor.syntax import enclosing, field, kind_of, text_of

Link = Sequence[Variable]


def family_of(inference: Inference, seed: Variable, references: list[Reference]) -> list[Variable]:
    """`seed` and everything linked to it, however indirectly."""
    variables = unique([[seed], *(reference.targets for reference in references)])
    links: list[Link] = [reference.targets for reference in references if len(reference.targets) > 1]
    links += [link for reference in references if (link := _import_link(inference, reference))]
    links += [*_stub_links(variables), *_parameter_links(inference, variables)]
    links += _star_links(inference, variables)
    if any(variable.scope.type == "class_definition" for variable in _reachable(seed, links)):
        links += _inheritance_links(inference, seed.name)
    return _reachable(seed, links)


def _reachable(seed: Variable, links: list[Link]) -> list[Variable]:
    neighbours: dict[Variable, list[Variable]] = defaultdict(list)
    for first, *others in filter(None, links):
        neighbours[first] += others
        for other in others:
            neighbours[other].append(first)
    found, seen = [seed], {seed}
    for variable in found:
        found += [other for other in dict.fromkeys(neighbours[variable]) if other not in seen]
        seen.update(neighbours[variable])
    return found


def _import_link(inference: Inference, reference: Reference) -> Link:
    """`from m import x` ties this module's `x` to m's, unless this module goes on to define its own."""
    if reference.kind != "import" or not reference.targets:
        return ()
    module, name = reference.module, reference.targets[0].name
    statement = Import(module, enclosing(reference.node, "import_from_statement") or reference.node)
    item = statement.item_at(reference.start)
    local = (
        inference.names.lookup(module, field(item.node, "alias") or reference.node, name) if item else None
    )
    if not item or not local or item.bound != name:
        return ()
    for binding in inference.names.bindings(local):
        block = enclosing(binding.owner, "block", "module")
        if binding.kind in ("def", "class") and block in (local.scope, field(local.scope, "body")):
            return ()
    return (*reference.targets, local)


def _star_links(inference: Inference, variables: Sequence[Variable]) -> Iterator[Link]:
    """After `from base import *`, `x = ...`, `x += ...` and `del x` are about base's `x`."""
    for variable in variables:
        origin = None if variable.scope.parent else inference.names.starred(variable.module, variable.name)
        if origin and all(b.kind in ("assign", "other") for b in inference.names.bindings(variable)):
            yield variable, origin


def _stub_links(variables: Sequence[Variable]) -> Iterator[Link]:
    """A module and its `.pyi` file declare the same things; so do the overloads of a function."""
    twins = defaultdict(list)
    for variable in variables:
        if "<" not in variable.qualified:
            twins[variable.module.location, variable.qualified].append(variable)
    yield from twins.values()


def _parameter_links(inference: Inference, variables: Sequence[Variable]) -> Iterator[Link]:
    """A parameter goes with the fixture it asks for, and with its twin in an overridden method."""
    for variable in variables:
        function = variable.scope
        if variable.name not in map(text_of, parameters_of(function)):
            continue
        if fixture := requested_fixture(inference.names, variable):
            yield variable, fixture
        method = text_of(field(function, "name"))
        if (
            kind_of(owner := scope_of(function)) == "class_definition"
            and method
            and not method.startswith("__")
        ):
            for other in inference.classes.inherited(Class(variable.module, owner), method):
                for binding in inference.names.bindings(other):
                    if variable.name in map(text_of, parameters_of(binding.owner)):
                        yield variable, Variable(other.module, binding.owner, variable.name)


def _inheritance_links(inference: Inference, name: str) -> Iterator[Link]:
    """Definitions that meet in one class's ancestry, and a protocol with the classes that fit it."""
    classes = inference.classes
    having = classes.having(name)
    yield from having.values()
    for protocol in filter(classes.is_protocol, having):
        yield from (
            [*having[protocol], *found] for cls, found in having.items() if classes.implements(cls, protocol)
        )
