"""Prepares a whole RefactorPlan into one change. Each operation sees the results of those before it."""

import posixpath
from pathlib import Path

from executor.code import errors
from executor.code.artifacts import RefactorOperation, RefactorPlan
from executor.code.capabilities import CapabilityRegistry
from executor.code.change import Prepared
from executor.code.languages import language_of
from executor.code.port import Log, no_log
from executor.code.refactor import declarations, matching
from executor.code.refactor.draft import NAME_MATCH, Draft
from executor.code.refactor.errors import InvalidNameError
from executor.code.refactor.mentions import remaining_mentions, spellings
from executor.code.refactor.moves import go, rust, scripts
from executor.code.refactor.python import (
    dependency,
    interface,
    move as python_move,
    rename as python_rename,
    safety,
)
from executor.code.refactor.servers.catalog import SERVERS
from executor.code.refactor.servers.rename import ServerRename
from executor.code.refactor.servers.session import Session, Sessions
from executor.code.refactor.syntax import text_of
from executor.code.refactor.table import BUILT_IN, OPERATIONS
from executor.code.tree import Tree
from executor.code.worktree import tree_fingerprint

_MOVERS = {"javascript": scripts.move, "typescript": scripts.move, "go": go.move, "rust": rust.move}
_MATCHES = ("scope", "semantic", "text")


def prepare_plan(root: Path, plan: RefactorPlan, log: Log = no_log) -> Prepared:
    """Return the change that the plan makes, writing nothing. If one operation is refused, the plan is."""
    fingerprint = tree_fingerprint(root)
    draft = Draft(Tree(root))
    with Sessions(draft) as sessions:
        runner = _Runner(draft, sessions, CapabilityRegistry(root))
        for number, batch in _batches(plan):
            label = f"Operation {number} ({batch[0].type})"
            log(f"{label}: {_describe(batch[0])}")
            try:
                runner.run(batch)
            except errors.ExecutorError as error:
                raise type(error)(f"{label}: {error}") from error
    notes = [*dict.fromkeys(draft.notes), *remaining_mentions(draft, runner.retired)]
    return Prepared(draft.tree.change(), notes=notes, flags=sorted(draft.flags), tree=fingerprint)


def _batches(plan: RefactorPlan) -> list[tuple[int, list[RefactorOperation]]]:
    """The operations, numbered. Neighbouring moves of Go files go together: apart, they may not compile."""
    batches: list[tuple[int, list[RefactorOperation]]] = []
    for number, operation in enumerate(plan.operations, 1):
        operation = operation.model_copy(
            update={"match": operation.match or (plan.model_extra or {}).get("match")}
        )
        batch = [*batches[-1][1], operation] if batches else []
        paths = [path or "" for step in batch for path in (step.from_path, step.to_path)]
        is_go = all(step.type == "move_file" for step in batch) and all(
            path.endswith(".go") for path in paths
        )
        if batch and is_go and len(set(paths)) == len(paths):
            batches[-1][1].append(operation)
        else:
            batches.append((number, [operation]))
    return batches


def _describe(operation: RefactorOperation) -> str:
    subject = " in ".join(filter(None, [operation.symbol, operation.from_path]))
    return " -> ".join(filter(None, [subject, operation.to_path]))


def _required(value: str | None, key: str, meaning: str) -> str:
    if not value or not value.strip():
        raise errors.ArtifactSchemaError(f"`{key}` is missing: it is {meaning}.")
    return value.strip()


class _Runner:
    """Checks each operation against the registry and hands it to the engine for its file's language."""

    def __init__(self, draft: Draft, sessions: Sessions, registry: CapabilityRegistry) -> None:
        self.draft = draft
        self.sessions = sessions
        self.registry = registry
        self.retired: list[str] = []

    def run(self, batch: list[RefactorOperation]) -> None:
        operation = batch[0]
        if operation.type == "move_file":
            self._move(batch)
        elif operation.type == "rename_symbol":
            self._rename(operation)
        elif operation.type == "extract_interface":
            path = self._source(operation, "the file that defines the class")
            self._require_python(operation, language_of(path))
            interface.extract_interface(self.draft, path, operation.symbol, operation.to_path)
        elif operation.type == "enforce_dependency":
            self._enforce(operation)
        else:
            raise errors.UnsupportedOperationError(
                f"That is not supported. Use one of: {', '.join(OPERATIONS)}."
            )

    def _source(self, operation: RefactorOperation, meaning: str) -> str:
        path = self.draft.tree.real_path(_required(operation.from_path, "from", meaning), follow_last=True)
        if not self.draft.exists(path):
            raise errors.FileNotFoundError(f"There is no file {path} in the repository.")
        return path

    def _require_python(self, operation: RefactorOperation, language: str | None) -> None:
        self.registry.require(operation.type, language or "this kind of file")
        if language != "python":
            raise errors.UnsupportedOperationError(
                f"{operation.type} not supported for {language}: no engine does it."
            )

    def _session(self, language: str, action: str, otherwise: str) -> Session | None:
        """The language's server. Either way, the reviewer is told which engine did the work."""
        server = SERVERS[language]
        if session := self.sessions.get(language):
            self.draft.notes.append(f"{action} with {server.name}.")
            return session
        self.draft.flags.add(NAME_MATCH)
        self.draft.notes.append(
            f"{action} by name only, because {server.name} is not installed. {otherwise} "
            f"To install the language server, run `{server.install}`."
        )
        return None

    def _rename(self, operation: RefactorOperation) -> None:
        symbol = _required(operation.symbol, "symbol", "the name to change").replace("::", ".")
        old, new = symbol.rpartition(".")[2], _required(operation.to_path, "to", "the new name")
        new = new.replace("::", ".").removeprefix(symbol.removesuffix(old))
        match = str(operation.match or "scope").lower()
        if match not in _MATCHES:
            raise errors.ArtifactSchemaError(f"`match` is {operation.match!r}, but must be scope or text.")
        if new == old or not old:
            raise InvalidNameError(
                f"Cannot rename {symbol} to {new}: give the old name and a different new one."
            )
        path: str | None
        if operation.from_path:
            path = self._source(operation, "the defining file")
        else:
            path = None if match == "text" else declarations.defining_file(self.draft, symbol)
        language = language_of(path or "")
        if language or match != "text":
            self.registry.require(operation.type, language or f"files like {path}")
        action = f"Renamed {symbol} to {new}"
        if path and language == "python" and match != "text":
            self.draft.notes.append(f"{action} with {BUILT_IN}.")
            python_rename.rename(self.draft, path, symbol, new)
        elif path and language in SERVERS and match != "text":
            self._rename_with_server(language, path, symbol, new, action)
        else:
            if language == "python":
                safety.check_name(new)
            self.draft.notes.append(f"{action} as text: every whole word, in strings and comments too.")
            for file in matching.rename_words(self.draft, path, old, new):
                if touched := language_of(file):
                    self.registry.require(operation.type, touched)
        self._retire([old], [new])

    def _retire(self, old: list[str], new: list[str]) -> None:
        """Keep track of the names to list mentions of. One that the plan brings back is no leftover."""
        self.retired = [name for name in self.retired if name not in new] + old

    def _rename_with_server(self, language: str, path: str, symbol: str, new: str, action: str) -> None:
        nodes = declarations.find_symbol(self.draft, path, symbol, new)
        declarations.check_name(language, nodes[0], new)
        old = text_of(nodes[0])
        fallback = (
            f"tree-sitter matched every whole identifier {old}, so unrelated ones may have changed too."
        )
        if session := self._session(language, action, fallback):
            ServerRename(session, path, old, new).run(nodes)
        else:
            matching.rename_identifiers(self.draft, path, old, new)

    def _move(self, batch: list[RefactorOperation]) -> None:
        moves = {
            source: target for operation in batch for source, target in self._files_moved(operation).items()
        }
        action = "Moved " + ", ".join(f"{step.from_path} to {step.to_path}" for step in batch)
        groups: dict[str | None, dict[str, str]] = {}
        for source, target in moves.items():
            if language := language_of(source):
                self.registry.require("move_file", language)
            if language in ("python", "go", "rust") and language_of(target) != language:
                raise InvalidNameError(f"{target} is not the name of a {language} file, as {source} is.")
            groups.setdefault("typescript" if language == "javascript" else language, {})[source] = target
        for language, files in groups.items():
            if language == "python":
                self.draft.notes.append(f"{action} with {BUILT_IN}.")
                python_move.move(self.draft, files)
            elif language in _MOVERS:
                session = self._session(
                    language, action, "Imports were matched with tree-sitter, and not checked."
                )
                _MOVERS[language](self.draft, session, files)
            else:
                self.draft.flags.update([NAME_MATCH] if language else [])
                self.draft.notes.append(
                    f"{action}. Only JavaScript and TypeScript imports of it are followed."
                )
                scripts.move(
                    self.draft,
                    None,
                    {old: new for old, new in files.items() if self.draft.exists(old)},
                )
        for source, target in moves.items():
            self._retire(spellings(source, target), spellings(target, source))

    def _files_moved(self, operation: RefactorOperation) -> dict[str, str]:
        """The one file of a move, or all the files of a folder."""
        tree, to = self.draft.tree, _required(operation.to_path, "to", "the new path")
        source = tree.real_path(_required(operation.from_path, "from", "the file to move"))
        target = tree.real_path(to)
        paths = self.draft.paths()
        if self.draft.exists(source):
            moves = {
                source: posixpath.join(target, posixpath.basename(source)) if to.endswith("/") else target
            }
        else:
            moves = {path: target + path[len(source) :] for path in paths if path.startswith(f"{source}/")}
        if not moves:
            raise errors.FileNotFoundError(f"There is no file {source} in the repository.")
        for new in moves.values():
            if self.draft.exists(new) or any(path.startswith(f"{new}/") for path in paths):
                raise errors.FileAlreadyExistsError(f"Cannot move {source} to {new}, which already exists.")
        return moves

    def _enforce(self, operation: RefactorOperation) -> None:
        source = _required(operation.from_path, "from", "the part of the repository that the rule is about")
        forbidden = _required(operation.to_path or operation.symbol, "to", "what that part must not import")
        inside = [path for path in self.draft.paths() if f"{path}/".startswith(f"{source.rstrip('/')}/")]
        languages = [language for path in inside if (language := language_of(path))]
        self._require_python(operation, "python" if not languages or "python" in languages else languages[0])
        dependency.enforce_dependency(self.draft, source, forbidden)
