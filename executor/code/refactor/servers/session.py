"""A language server working on a private copy of the draft, addressed by path and byte offset."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import unquote, urlparse

from executor.code.languages import language_of
from executor.code.refactor.draft import Draft, Edit, line_number, line_start
from executor.code.refactor.errors import UnsafeRefactorError
from executor.code.refactor.servers.catalog import RUST_ANALYZER, SERVERS, TYPESCRIPT, Server, locate
from executor.code.refactor.servers.client import Client, RequestRefused
from executor.code.refactor.servers.setups import setup_for

Place = tuple[str, int]
"""A path, and a byte offset in its text."""

_CAPABILITIES = {
    "general": {"positionEncodings": ["utf-8"]},
    "workspace": {
        "configuration": True,
        "didChangeWatchedFiles": {"dynamicRegistration": True},
        "workspaceEdit": {"documentChanges": True, "resourceOperations": ["rename"]},
        "fileOperations": {"willRename": True},
    },
    "textDocument": {"diagnostic": {}, "rename": {}},
    "experimental": {"serverStatusNotification": True},
}
_CREATED, _CHANGED, _DELETED = 1, 2, 3


class Session:
    """One server, kept in step with the draft for the length of a plan."""

    def __init__(self, server: Server, program: Path, draft: Draft, cleanup: ExitStack) -> None:
        self.server = server
        self.draft = draft
        scratch = Path(
            cleanup.enter_context(TemporaryDirectory(prefix="refactor-", ignore_cleanup_errors=True))
        )
        self._copy = scratch.resolve() / "copy"
        self._copy.mkdir()
        self._setup = setup_for(server, program, draft, self._copy)
        self._copied: dict[str, bytes] = {}
        self._open: set[str] = set()
        self._idle = server is not RUST_ANALYZER
        self._write_changes()
        environment = {"HOME": str(scratch), "TMPDIR": str(scratch), **self._setup.environment}
        self._client = Client(
            [str(program), *server.arguments], self._copy, environment, scratch / "log", self._answer
        )
        cleanup.callback(self._client.close)
        self._codec = self._initialize()

    def _initialize(self) -> str:
        uri = self._copy.as_uri()
        params = {"processId": None, "rootUri": uri, "workspaceFolders": [{"uri": uri, "name": "copy"}]}
        options = {"capabilities": _CAPABILITIES, "initializationOptions": self._setup.settings}
        reply = self._client.request("initialize", params | options)
        self._client.notify("initialized", {})
        self._client.wait_until(lambda: self._idle)
        return "utf-8" if reply["capabilities"].get("positionEncoding") == "utf-8" else "utf-16-le"

    def _answer(self, method: str, params: Any) -> Any:
        if method == "experimental/serverStatus":
            self._idle = params["quiescent"]
        return (
            [self._setup.settings for _ in params["items"]] if method == "workspace/configuration" else None
        )

    def _write_changes(self) -> dict[str, int]:
        # Servers differ on whether a lone CR ends a line. Its stand-in means the same, at the same offset.
        same = b"\n" if self.server is TYPESCRIPT else b" "
        paths = self.draft.paths(self._setup.suffixes)
        texts = {path: re.sub(rb"\r(?!\n)", same, self.draft.text(path)) for path in paths}
        changes = {path: _DELETED for path in self._copied if path not in texts}
        for path in changes:
            (self._copy / path).unlink()
        for path, text in texts.items():
            if self._copied.get(path) != text:
                changes[path] = _CHANGED if path in self._copied else _CREATED
                (self._copy / path).parent.mkdir(parents=True, exist_ok=True)
                (self._copy / path).write_bytes(text)
        self._copied = texts
        return changes

    def sync(self) -> None:
        """Tell the server what has changed in the draft."""
        changes = self._write_changes()
        for path in sorted(self._open.intersection(changes)):
            self._open.remove(path)
            self._client.notify("textDocument/didClose", {"textDocument": {"uri": self._uri(path)}})
        if changes:
            events = [{"uri": self._uri(path), "type": kind} for path, kind in changes.items()]
            self._client.notify("workspace/didChangeWatchedFiles", {"changes": events})
            self.open(path for path in changes if path in self._copied and language_of(path))

    @contextmanager
    def trying(self, edits: list[Edit]) -> Iterator[None]:
        """Show the server these edits for the length of the block."""
        before = {edit.path: self.draft.text(edit.path) for edit in edits}
        self.draft.apply(edits)
        self.sync()
        yield
        for path, text in before.items():
            self.draft.write(path, text)
        self.sync()

    def open(self, paths: Iterable[str]) -> None:
        """Make the server load these files, even those that no project file includes."""
        for path in paths:
            if path not in self._open:
                self._open.add(path)
                language = f"{language_of(path)}{'react' if path.endswith('sx') else ''}"
                text = self._copied[path].decode()
                document = {"uri": self._uri(path), "languageId": language, "version": 1, "text": text}
                self._client.notify("textDocument/didOpen", {"textDocument": document})

    def _uri(self, path: str) -> str:
        return (self._copy / path).as_uri()

    def _path(self, uri: str) -> str:
        """The repository's path for a URI in the copy; any other stays a URI."""
        path = Path(unquote(urlparse(uri).path))
        inside = path.relative_to(self._copy).as_posix() if path.is_relative_to(self._copy) else ""
        return inside if inside in self._copied else uri

    def _offset(self, path: str, position: dict[str, int]) -> int:
        text = self._copied[path]
        start = _line_starts(text)[position["line"]]
        if self._codec == "utf-8":
            return start + position["character"]
        units = text[start : start + 4 * position["character"]].decode(errors="ignore").encode(self._codec)
        return start + len(units[: 2 * position["character"]].decode(self._codec).encode())

    def _ask(self, method: str, place: Place, **params: Any) -> Any:
        path, offset = place
        self.open([path])
        text = self._copied[path]
        width = len(text[line_start(text, offset) : offset].decode().encode(self._codec))
        position = {"line": text.count(b"\n", 0, offset), "character": width // len("a".encode(self._codec))}
        return self._client.request(
            method, {"textDocument": {"uri": self._uri(path)}, "position": position, **params}
        )

    def locations(self, place: Place, kind: str = "definition") -> list[Place]:
        """Where the name at a place is defined or implemented. Outside the repository: a URI and a line."""
        try:
            reply = self._ask(f"textDocument/{kind}", place) or []
        except RequestRefused:
            return []
        starts = [
            (self._path(at["uri"]), at["range"]["start"])
            for at in (reply if isinstance(reply, list) else [reply])
        ]
        return [(path, self._offset(path, at) if path in self._copied else at["line"]) for path, at in starts]

    def lines(self, places: Iterable[Place]) -> set[Place]:
        """Places as lines, which a rename does not shift."""
        return {
            (path, at if "://" in path else line_number(self.draft.text(path), at)) for path, at in places
        }

    def rename(self, place: Place, name: str) -> list[Edit]:
        """The server's edits for a rename."""
        return list(self._edits(self._ask("textDocument/rename", place, newName=name)))

    def will_move(self, moves: dict[str, str]) -> list[Edit]:
        """The server's edits for moving files."""
        files = [{"oldUri": self._uri(old), "newUri": self._uri(new)} for old, new in moves.items()]
        return list(self._edits(self._client.request("workspace/willRenameFiles", {"files": files})))

    def _edits(self, reply: dict[str, Any] | None) -> Iterator[Edit]:
        documents = list(((reply or {}).get("changes") or {}).items())
        for change in (reply or {}).get("documentChanges") or []:
            if "kind" in change:
                raise UnsafeRefactorError(
                    "That name is a module's, which comes from its file. Use move_file."
                )
            documents.append((change["textDocument"]["uri"], change["edits"]))
        for uri, edits in documents:
            if (path := self._path(uri)) not in self._copied:
                raise UnsafeRefactorError(
                    f"That would also change {unquote(uri)}, which is not in the repository."
                )
            for edit in edits:
                start, end = (self._offset(path, edit["range"][side]) for side in ("start", "end"))
                yield Edit(path, start, end, edit["newText"])

    def errors(self, paths: Iterable[str]) -> Counter[str]:
        """The compiler's errors in these files. rust-analyzer has none to give without running cargo."""
        found: Counter[str] = Counter()
        for path in paths if self.server is not RUST_ANALYZER else ():
            self.open([path])
            try:
                report = self._client.request(
                    "textDocument/diagnostic", {"textDocument": {"uri": self._uri(path)}}
                )
            except RequestRefused:
                continue
            problems = [item for item in report.get("items") or [] if item.get("severity") == 1]
            found.update(
                {f"{path}:{item['range']['start']['line'] + 1}: {item['message']}" for item in problems}
            )
        return found


@lru_cache(maxsize=64)
def _line_starts(text: bytes) -> list[int]:
    return [0, *(match.end() for match in re.finditer(b"\n", text)), len(text)]


class Sessions(ExitStack):
    """Starts each server when a plan first needs it, and ends them all with the plan."""

    def __init__(self, draft: Draft) -> None:
        super().__init__()
        self._draft = draft
        self._running: dict[Server, Session] = {}

    def get(self, language: str) -> Session | None:
        """The language's server, up to date with the draft; None if it is not installed."""
        server = SERVERS[language]
        if server not in self._running:
            if not (program := locate(server, self._draft.tree.root)):
                return None
            self._running[server] = Session(server, program, self._draft, self)
        self._running[server].sync()
        return self._running[server]
