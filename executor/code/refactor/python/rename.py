"""rename_symbol for Python."""

import io
from collections.abc import Iterator

from executor.code.refactor import symbols
from executor.code.refactor.draft import NAME_MATCH, Draft, Edit, compiles, line_number
from executor.code.refactor.errors import SymbolNotFoundError, UnsafeRefactorError, listing
from executor.code.refactor.python import safety
from executor.code.refactor.python.family import family_of
from executor.code.refactor.python.guesses import Guesses
from executor.code.refactor.python.imports import STATEMENTS
from executor.code.refactor.python.inference import Inference
from executor.code.refactor.python.names import Names
from executor.code.refactor.python.outsiders import handovers
from executor.code.refactor.python.project import Module, Project
from executor.code.refactor.python.references import Reference, References
from executor.code.refactor.python.scopes import binding_at
from executor.code.refactor.python.values import Class, Variable, unique
from executor.code.refactor.syntax import (
    descendants,
    enclosing,
    field,
    identifiers,
    kind_of,
    parent_of,
    text_of,
)


def rename(draft: Draft, path: str, symbol: str, new: str) -> None:
    """Rename the symbol that `path` defines, and every reference to it."""
    safety.check_name(new)
    inference = Inference(Project(draft))
    seed = find_symbol(inference.names, path, symbol)
    references = References(inference, seed.name).everywhere()
    family = family_of(inference, seed, references)
    _check_defined_here(inference.names, family)
    members = set(family)
    uses = [use for use in references if members.intersection(use.targets)]
    uses += _guessed(inference, family, references)
    safety.check_renamable(inference, family, uses, new)
    safety.check_collisions(inference, family, uses, new)
    draft.notes += _notes(inference, family)
    for doubt in _outside_callers(inference, family):
        draft.warn_of_old_name(doubt)

    paths = [module.path for module in inference.project.mentioning(seed.name)]
    before = safety.dangling(inference, paths, [seed.name, new])
    draft.apply(_edits(uses, seed.name, new))
    after = safety.dangling(Inference(Project(draft)), paths, [seed.name, new])
    safety.check_nothing_dangles(before, after)


def find_symbol(names: Names, path: str, symbol: str) -> Variable:
    """The variable that a plan's `symbol` names in a file."""
    module = names.project.modules.get(path)
    if not module:
        raise SymbolNotFoundError(
            f"{path} is ignored by git or is an installed package, so it is not refactored."
        )
    if module.root.has_error and not compiles(module.text):
        broken = next(descendants(module.root, "ERROR"), module.root)
        raise UnsafeRefactorError(f"{module.where(broken.start_byte)} has a syntax error. Fix that first.")
    try:
        return _choose(names, module, symbol, [symbol.rpartition(".")[2]])
    except SymbolNotFoundError:
        # Only now is it worth looking at every name, to offer candidates.
        every_name = dict.fromkeys(map(text_of, descendants(module.root, "identifier")))
        return _choose(names, module, symbol, list(every_name))


def _choose(names: Names, module: Module, symbol: str, wanted: list[str]) -> Variable:
    defined = {}
    for name in wanted:
        for node in identifiers(module.root, module.text, name):
            owner = enclosing(node, "class_definition") if kind_of(node.parent) == "attribute" else None
            variable = Variable(module, owner, name) if owner else None
            variable = names.lookup(module, node, name) if binding_at(node) else variable
            if variable and (bindings := names.bindings(variable)):
                defined[variable] = (
                    variable.qualified,
                    line_number(module.text, bindings[0].node.start_byte),
                )
    local = {found for found in defined if found.scope.type not in ("module", "class_definition")}
    return symbols.choose(symbol, module.path, defined, local)


def _check_defined_here(names: Names, family: list[Variable]) -> None:
    bindings = [binding for variable in family for binding in names.bindings(variable)]
    if all(
        binding.kind == "import" and kind_of(binding.node.parent) != "aliased_import" for binding in bindings
    ):
        raise SymbolNotFoundError(
            f"{names.describe(family[0])} is only imported: it is a module, or is defined outside the "
            "repository. To rename a module, use move_file."
        )


def _guessed(inference: Inference, family: list[Variable], references: list[Reference]) -> list[Reference]:
    """The uses of `x.name` to rename although nothing shows what `x` is. Either way, the reviewer is told."""
    unknown = [use for use in references if use.unknown]
    if not unknown or not any(variable.scope.type == "class_definition" for variable in family):
        return []
    guesses, draft = Guesses(inference, family), inference.project.draft
    verdicts = {use: guesses.is_ours(use) for use in unknown}
    draft.flags.add(NAME_MATCH)
    for verdict, outcome in ((True, "were matched by name"), (False, "were left alone")):
        if places := listing(draft.quote(u.module.path, u.start) for u in unknown if verdicts[u] == verdict):
            draft.notes.append(
                f"Check these uses of .{guesses.name}. The object's type is not known, "
                f"and they {outcome}:{places}"
            )
    return [use for use in unknown if verdicts[use]]


def _notes(inference: Inference, family: list[Variable]) -> Iterator[str]:
    names, name = inference.names, family[0].name
    others = [found for found in family[1:] if any(b.kind != "import" for b in names.bindings(found))]
    if others:
        yield f"Renamed along with {family[0].qualified}:{listing(map(names.describe, others))}"
    if any(found.scope.type == "class_definition" for found in family) and hasattr(io.TextIOWrapper, name):
        yield f"Files have a {name} too. Check that no library is handed one of these objects as a file."
    for module in inference.project.mentioning(name):
        if module.root.has_error and not compiles(module.text):
            yield f"{module.path} has a syntax error, so uses of {name} in it may have been missed."


def _outside_callers(inference: Inference, family: list[Variable]) -> Iterator[str]:
    name, draft = family[0].name, inference.project.draft
    classes = [Class(found.module, found.scope) for found in family if found.scope.type == "class_definition"]
    if outside := unique(map(inference.classes.unfamiliar_bases, classes)):
        yield f"Check that these base classes from outside do not expect {name}: {', '.join(outside)}."
    handed = handovers(inference, family) if classes else ()
    if places := listing(dict.fromkeys(draft.quote(module.path, node.start_byte) for module, node in handed)):
        yield f"Check that the library which is handed the object here does not call its {name}:{places}"


def _edits(uses: list[Reference], old: str, new: str) -> Iterator[Edit]:
    """One edit for each use. Where only one side of `import x` is renamed, an alias keeps the other."""
    kinds: dict[tuple[Module, int], set[str]] = {}
    for use in uses:
        kinds.setdefault((use.module, use.start), set()).add(use.kind)
    for use in uses:
        text, sides = new, kinds[use.module, use.start]
        if use.kind in ("name", "import") and len(sides) == 1 and _is_bare_import(use):
            text = f"{new} as {old}" if use.kind == "import" else f"{old} as {new}"
        end = use.start + len(old.encode())
        item = parent_of(use.node).parent if use.kind == "import" else None
        if item and text_of(field(item, "alias")) == new:
            end = item.end_byte
        yield Edit(use.module.path, use.start, end, text)


def _is_bare_import(use: Reference) -> bool:
    item = parent_of(use.node)
    return item.type == "dotted_name" and kind_of(item.parent) in STATEMENTS
