"""Checks that a Python refactor keeps every name meaning what it meant."""

import keyword
import pkgutil
import sys
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from executor.code.refactor.draft import quote_line
from executor.code.refactor.errors import InvalidNameError, NameCollisionError, UnsafeRefactorError, listing
from executor.code.refactor.python.imports import imports_in
from executor.code.refactor.python.inference import Inference
from executor.code.refactor.python.names import Names
from executor.code.refactor.python.project import Module
from executor.code.refactor.python.references import Reference, References
from executor.code.refactor.python.scopes import decorators_of
from executor.code.refactor.python.values import Class, Variable
from executor.code.refactor.syntax import contains, text_of

# Importing these does something besides defining names.
_NEVER_IMPORTED = {"antigravity", "this", "idlelib", "turtledemo", "__main__"}


def is_name(name: str) -> bool:
    """Whether Python accepts `name` as an identifier and reads it back unchanged."""
    return name.isidentifier() and not keyword.iskeyword(name) and unicodedata.is_normalized("NFKC", name)


def check_name(name: str) -> None:
    """Refuse what cannot name a variable."""
    if not is_name(name):
        reason = "a keyword" if keyword.iskeyword(name) else "not an identifier"
        raise InvalidNameError(f"{name!r} is not a valid Python name: it is {reason}.")


def check_renamable(inference: Inference, family: list[Variable], uses: list[Reference], new: str) -> None:
    """Refuse to rename what Python or a base class elsewhere looks up by name."""
    old = family[0].name
    is_special = old.startswith("__") and old.endswith("__") and family[0].scope.type == "class_definition"
    if is_special or old in ("__getattr__", "__dir__", "__all__", "__path__"):
        raise UnsafeRefactorError(f"Python calls {old} by its name, so it cannot be renamed.")
    if new.startswith("__") and not new.endswith("__") and not old.startswith("__"):
        inside = family[0].scope
        if inside.type == "class_definition" and not all(
            use.module is family[0].module and contains(inside, use.node) for use in uses
        ):
            raise InvalidNameError(f"{new} would be private to its class, but {old} is used outside it.")
    for variable in family:
        if variable.scope.type == "class_definition" and (reason := _tie_to_outside(inference, variable)):
            raise UnsafeRefactorError(f"{inference.names.describe(variable)} {reason}.")


def _tie_to_outside(inference: Inference, member: Variable) -> str | None:
    cls, name = Class(member.module, member.scope), member.name
    bases = inference.classes.external_bases(cls)
    if owner := next((base for base in bases if _standard_class_has(base, name)), None):
        return f"overrides {owner}.{name}, which is outside the repository"
    if any(base.endswith(".TypedDict") for base in bases):
        return "is a TypedDict key, which code spells as a string"
    methods = [binding.owner for binding in inference.names.bindings(member) if binding.kind == "def"]
    overrides = any(
        "override" in decorators_of(node) or f"super().{name}(" in text_of(node) for node in methods
    )
    if bases and overrides and len(inference.classes.inherited(cls, name)) == 1:
        return "overrides a method that is outside the repository"
    return None


def _standard_class_has(dotted: str, name: str) -> bool:
    """Whether a class of the standard library has the attribute. No other code is ever imported."""
    parts = dotted.split(".")
    if parts[0] not in sys.stdlib_module_names or _NEVER_IMPORTED & set(parts):
        return False
    try:
        return name in dir(pkgutil.resolve_name(dotted))
    except (ImportError, AttributeError, ValueError):
        return False


def check_collisions(inference: Inference, family: list[Variable], uses: list[Reference], new: str) -> None:
    """Refuse a new name that is taken, would be captured, or would capture another."""
    found = [
        *_taken(inference, family, new),
        *_captured(inference.names, uses, new),
        *_capturing(inference, family, new),
    ]
    if found:
        raise NameCollisionError(
            f"Renaming {family[0].qualified} to {new} would collide with a name that already exists:"
            f"{listing(found)}"
        )


def _taken(inference: Inference, family: list[Variable], new: str) -> Iterator[str]:
    names, classes, old = inference.names, inference.classes, family[0].name
    for variable in family:
        if names.bindings(other := Variable(variable.module, variable.scope, new)):
            yield names.describe(other)
        elif not variable.scope.parent and (module := names.submodule(variable.module.location, new)):
            yield f"the module {module.location}"
    if any(variable.scope.type == "class_definition" for variable in family):
        members = set(family)
        for cls in dict.fromkeys(classes.concerned_with(old) + classes.concerned_with(new)):
            if members.intersection(classes.inherited(cls, old)):
                yield from map(names.describe, classes.inherited(cls, new))
                bases = classes.external_bases(cls)
                yield from (f"{base}.{new}" for base in bases if _standard_class_has(base, new))


def _captured(names: Names, uses: list[Reference], new: str) -> Iterator[str]:
    """Variables that would hide the renamed one from its uses."""
    for use in uses:
        if use.kind != "name" or new.encode() not in use.module.text:
            continue
        mine, other = use.targets[0], names.lookup(use.module, use.node, new)
        if other and _is_nearer(other, mine, use.module):
            yield names.describe(other)
    for module in dict.fromkeys(
        use.module for use in uses if use.kind == "name" and not use.targets[0].scope.parent
    ):
        if other := names.starred(module, new):
            yield names.describe(other)


def _is_nearer(one: Variable, other: Variable, module: Module) -> bool:
    return one.module is module and (other.module is not module or contains(other.scope, one.scope))


def _capturing(inference: Inference, family: list[Variable], new: str) -> Iterator[str]:
    """Uses of the new name, such as a built-in, that the renamed variable would take over."""
    names, members, finder = inference.names, set(family), References(inference, new)
    for module in inference.project.mentioning(new):
        for use in finder.plain_names(module):
            mine = names.lookup(module, use.node, family[0].name)
            if mine and mine in members and not any(_is_nearer(t, mine, module) for t in use.targets):
                yield quote_line(module.path, module.text, use.start)


def dangling(inference: Inference, paths: Iterable[str], names: Sequence[str]) -> Counter[str]:
    """The imports and uses of `names` in these files that lead nowhere; with no names, all such imports."""
    found: Counter[str] = Counter()
    for module in filter(None, map(inference.project.modules.get, paths)):
        for statement in imports_in(module):
            for item in statement.items:
                if (
                    item.parts[0] != "*"
                    and (not names or item.parts[0] in names)
                    and not inference.names.imported(module, item.node)
                ):
                    found[quote_line(module.path, module.text, item.node.start_byte)] += 1
        uses = (use for name in names for use in References(inference, name).plain_names(module))
        found.update(quote_line(module.path, module.text, use.start) for use in uses if not use.targets)
    return found


def check_nothing_dangles(before: Counter[str], after: Counter[str]) -> None:
    """Refuse a result with more loose ends than there were."""
    if after.total() > before.total():
        raise UnsafeRefactorError(f"These references would lead nowhere:{listing(after - before)}")
