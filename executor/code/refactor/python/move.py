"""move_file for Python."""

import posixpath
import re
from collections.abc import Iterator

from tree_sitter import Node

from executor.code.refactor.draft import Draft, Edit, insert, line_start, newline_of
from executor.code.refactor.python import move_checks, safety
from executor.code.refactor.python.imports import Import, import_line, imports_in, spell
from executor.code.refactor.python.inference import Inference
from executor.code.refactor.python.move_imports import imported_module, rewrite_from
from executor.code.refactor.python.move_names import ModuleUses
from executor.code.refactor.python.project import Module, Project, folders_above, location_of
from executor.code.refactor.python.references import Reference, References
from executor.code.refactor.python.relocation import Relocation
from executor.code.refactor.python.strings import Strings, assigned_name, entry_points, spelled_at
from executor.code.refactor.python.values import Namespace, Variable
from executor.code.refactor.syntax import ancestors, field, words


def move(draft: Draft, moves: dict[str, str]) -> None:
    """Move files, with their stubs, and fix the imports of them and in them."""
    before = Inference(Project(draft))
    stubs = {
        f"{old}i": f"{new}i" for old, new in moves.items() if new.endswith(".py") and draft.exists(f"{old}i")
    }
    moves = moves | stubs
    move_checks.check_free(before, moves)
    for source, target in moves.items():
        draft.move(source, target)
    _add_init_files(draft, before.project, moves)
    relocation = Relocation(before.project, Project(draft), moves)
    move_checks.check_unshadowed(relocation)
    move_checks.check_nothing_outside_hidden(relocation)
    mover = _Mover(before, relocation)
    edits = [*(edit for module in mover.affected for edit in mover.edits(module)), *mover.entry_point_edits()]
    draft.apply(Edit(moves.get(edit.path, edit.path), edit.start, edit.end, edit.text) for edit in edits)

    paths = [module.path for module in mover.affected]
    result = Inference(Project(draft))
    after = safety.dangling(result, [moves.get(path, path) for path in paths], [])
    safety.check_nothing_dangles(safety.dangling(before, paths, []), after)
    move_checks.check_cycles(before, result, relocation)
    for source, target in moves.items():
        if b"__file__" in draft.text(target) and posixpath.dirname(source) != posixpath.dirname(target):
            draft.notes.append(f"{target} uses __file__. Check the paths that it builds from it.")


def _add_init_files(draft: Draft, before: Project, moves: dict[str, str]) -> None:
    """Keep regular packages regular: new folders in one, or for a file from one, get an `__init__.py`."""
    for source, target in moves.items():
        home = posixpath.dirname(source)
        if not source.endswith(".py"):
            continue
        was_regular = before.is_package(home)
        for folder in reversed(list(folders_above(target))[:-1]):
            init = f"{folder}/__init__.py"
            is_new = folder not in before.locations or (folder == location_of(source) and folder != home)
            inside = draft.exists(posixpath.join(posixpath.dirname(folder), "__init__.py"))
            is_top = was_regular and len(moves) == 1 and posixpath.basename(folder) != "src"
            needed = (is_new and (inside or is_top)) or (folder == home and was_regular and len(moves) == 1)
            if needed and not draft.exists(init):
                draft.write(init, b"")
                draft.notes.append(f"Added {init}, so that the folder is a package.")


class _Mover:
    """Works out each module's edits, at the offsets that it had before the move."""

    def __init__(self, inference: Inference, relocation: Relocation) -> None:
        self.inference = inference
        self.names = inference.names
        self.relocation = relocation
        self.strings = Strings(inference)
        self.leaves = sorted({posixpath.basename(location) for location in relocation.moved} - {""})
        needles = [leaf.encode() for leaf in self.leaves]
        self.affected = [
            module
            for module in inference.project.modules.values()
            if module.path in relocation.moves
            or any(needle in module.text for needle in needles)
            or any(folder in relocation.moved for folder in folders_above(module.path))
        ]
        self._uses: dict[str, dict[Variable, list[Reference]]] = {}

    def edits(self, module: Module) -> Iterator[Edit]:
        """Everything that must change in one module."""
        renamed: set[Node] = set()
        statements = list(imports_in(module))
        for variable, head in self._module_variables(statements).items():
            uses = ModuleUses(self.inference, self.relocation, variable, head)
            move_checks.check_reachable(uses)
            is_private = head not in self.relocation.moved or self._is_private(variable)
            leaf = posixpath.basename(self.relocation.place(head))
            if is_private and self._takes_new_name(uses, leaf):
                renamed.update(item.node for _, item in uses.statements)
                yield from (Edit(module.path, chain.start, chain.end, leaf) for chain in uses.chains)
            else:
                yield from uses.edits(may_rebind=is_private)
        for statement in statements:
            yield from rewrite_from(self.names, self.relocation, statement, renamed)
        yield from self._path_strings(module)
        yield from self._implicit_submodules(module)

    def _module_variables(self, statements: list[Import]) -> dict[Variable, str]:
        """The variables that imports bind to modules of the repository, with each one's location."""
        found = {}
        for statement in statements:
            for item in statement.items:
                values = self.names.meaning(self.names.imported(statement.module, item.node))
                name = field(item.node, "alias") or item.node.child(0)
                variable = self.names.lookup(statement.module, name, item.bound) if name else None
                if variable and len(values) == 1 and isinstance(values[0], Namespace):
                    found[variable] = values[0].location
        return found

    def _is_private(self, variable: Variable) -> bool:
        """Whether only plain names in its own module refer to the variable."""
        if variable.name not in self._uses:
            uses = self._uses[variable.name] = {}
            for use in References(self.inference, variable.name).everywhere():
                for target in use.targets:
                    uses.setdefault(target, []).append(use)
        found = self._uses[variable.name].get(variable, [])
        is_init = variable.module.location == variable.module.folder
        return not is_init and all(use.kind == "name" and use.module is variable.module for use in found)

    def _takes_new_name(self, uses: ModuleUses, leaf: str) -> bool:
        """Whether `from pkg import old` can become `from pkg import new`, with its uses renamed."""
        module, variable = uses.module, uses.variable
        return (
            leaf != variable.name
            and len(self.names.bindings(variable)) == len(uses.statements)
            and all(
                not item.alias and statement.source and imported_module(self.names, statement, item)
                for statement, item in uses.statements
            )
            and all(len(chain.parts) == 1 for chain in uses.chains)
            and not any(References(self.inference, leaf).plain_names(module))
        )

    def _path_strings(self, module: Module) -> Iterator[Edit]:
        """Targets of `patch("a.b.f")`, `import_module("a.b")` and the like."""
        for leaf in self.leaves:
            for offset in words(module.text, leaf):
                word = spelled_at(module, offset, leaf)
                if word and self.strings.is_path(module, word.string):
                    start = offset - sum(len(part.encode()) + 1 for part in word.before)
                    yield from self._respell(module, start)

    def entry_point_edits(self) -> Iterator[Edit]:
        """The module in each `a.b:main` of the packaging settings."""
        for settings, match in entry_points(self.inference):
            yield from self._respell(settings, match.start(1))

    def _respell(self, module: Module, start: int) -> Iterator[Edit]:
        parts = re.split(rb"[^\w.\x80-\xff]", module.text[start : start + 500])[0].decode().split(".")
        while parts and (location := self.inference.project.resolve(module, parts)) is None:
            parts.pop()
        if parts and location in self.relocation.moved:
            dotted = ".".join(self.relocation.absolute(module, location, parts))
            yield Edit(module.path, start, start + len(".".join(parts).encode()), dotted)

    def _implicit_submodules(self, module: Module) -> Iterator[Edit]:
        """Import a submodule that a package's `__init__` uses or lists in `__all__` but never imports."""
        for leaf in self.leaves if module.location == module.folder else []:
            location = posixpath.join(module.location, leaf)
            target = self.relocation.place(location)
            stays = target == posixpath.join(self.relocation.place(module.location), leaf)
            if location not in self.relocation.moved or stays or self.names.global_variable(module, leaf):
                continue
            spelled = (spelled_at(module, offset, leaf) for offset in words(module.text, leaf))
            nodes = [word.string for word in spelled if word and assigned_name(word.string) == "__all__"]
            nodes += [
                use.node for use in References(self.inference, leaf).plain_names(module) if not use.targets
            ]
            if nodes:
                statement = [*ancestors(min(nodes, key=lambda node: node.start_byte))][-2]
                *package, name = self.relocation.absolute(module, location)
                line = import_line(".".join(package), [spell(name, leaf)])
                yield insert(
                    module.path, line_start(module.text, statement.start_byte), line + newline_of(module.text)
                )
