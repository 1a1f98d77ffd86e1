"""move_file for JavaScript and TypeScript, and for the styles and data that they import."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace

from executor.code.languages import SCRIPTS
from executor.code.refactor.draft import Draft, Edit
from executor.code.refactor.servers.rename import check_no_new_errors
from executor.code.refactor.servers.session import Session
from executor.code.refactor.syntax import has_grammar, node_at

_IMPORTERS = (*SCRIPTS, ".vue", ".svelte", ".astro")
_SPECIFIER = re.compile(
    rb"""(?P<lead>\b(?:from|import)|<reference\s+path=|\b(?:import|require(?:\.resolve)?|new\s+URL"""
    rb"""|(?:jest|vi)\.\w+|mock\.module)\s*(?:<[^\n]*>)?\((?:\s*/\*.*?\*/)?)"""
    rb"""\s*(["'`])(?P<path>\.\.?(?:/[^"'`\n$]*)?)\2"""
)
_SETTING = re.compile(rb'"(?P<path>[^"\n]+\.\w+)"')
# TypeScript imports a source file by the name of the JavaScript that it compiles to.
_COMPILED = {".d.ts": ".js", ".ts": ".js", ".tsx": ".js", ".jsx": ".js", ".mts": ".mjs", ".cts": ".cjs"}
_IMPLIED = (".ts", ".tsx", ".d.ts", ".js", ".jsx", ".mjs", ".cjs", ".mts", ".cts", ".json")


def move(draft: Draft, session: Session | None, moves: dict[str, str]) -> None:
    """Move files. Relative specifiers are rewritten here, in their own style; aliases by the server."""
    moves = moves | _declaration_files(draft, moves)
    edits = [*_relative_edits(draft, moves), *_setting_edits(draft, moves)]
    checked: list[str] = []
    if session:
        stems = [_imported_as(source).encode() for source in moves]
        checked = [
            path
            for path in draft.paths(SCRIPTS)
            if path in moves or any(stem in draft.text(path) for stem in stems)
        ]
        session.open(checked)
        errors = session.errors(checked)
        edits += [_in_style(draft, e) for e in session.will_move(moves) if not _overlaps(e, edits)]
    draft.apply(edits)
    for source, target in moves.items():
        draft.move(source, target)
    if session:
        session.sync()
        paths = [moves.get(path, path) for path in checked]
        check_no_new_errors(errors, session.errors(path for path in paths if path.endswith(SCRIPTS)))


def _overlaps(edit: Edit, edits: list[Edit]) -> bool:
    return any(
        other.path == edit.path and other.start <= edit.end and edit.start <= other.end for other in edits
    )


def _in_style(draft: Draft, edit: Edit) -> Edit:
    """The server may add an extension to a specifier that had none."""
    written = draft.text(edit.path)[edit.start : edit.end]
    return edit if written.endswith(b".js") else replace(edit, text=edit.text.removesuffix(".js"))


def _split(path: str) -> tuple[str, str]:
    return (path[:-5], ".d.ts") if path.endswith(".d.ts") else posixpath.splitext(path)


def _imported_as(path: str) -> str:
    """The word that any specifier of this file contains."""
    folder, name = posixpath.split(_split(path)[0])
    return posixpath.basename(folder) if name == "index" else name


def _declaration_files(draft: Draft, moves: dict[str, str]) -> dict[str, str]:
    twins = {
        f"{old[:-3]}.d.ts": f"{new[:-3]}.d.ts" for old, new in moves.items() if old[-3:] == new[-3:] == ".js"
    }
    return {old: new for old, new in twins.items() if draft.exists(old)}


def _relative_edits(draft: Draft, moves: dict[str, str]) -> Iterator[Edit]:
    files = set(draft.paths())
    for path in draft.paths(_IMPORTERS):
        for match in _SPECIFIER.finditer(draft.text(path)):
            written = match["path"].decode()
            specifier, mark, query = written.partition("?")
            target = posixpath.normpath(posixpath.join(posixpath.dirname(path), specifier))
            moved = _moved_target(target, specifier.endswith(("/", ".")), files, moves)
            if (moved != target or path in moves) and _is_code(draft, path, match):
                updated = _relative(moves.get(path, path), moved) + (
                    "/" if specifier.endswith("/") and moved == target else ""
                )
                yield Edit(path, *match.span("path"), updated + mark + query)


def _is_code(draft: Draft, path: str, match: re.Match[bytes]) -> bool:
    """Whether the match is a real import, and not one quoted in a string or in prose."""
    kind = node_at(draft.parsed(path), match.start()).type if has_grammar(path) else ""
    if kind == "comment":
        is_tag = draft.text(path).rfind(b"@", 0, match.start()) > draft.text(path).rfind(
            b"\n", 0, match.start()
        )
        return is_tag or match["lead"].startswith(b"<")
    return kind not in ("string_fragment", "jsx_text")


def _moved_target(target: str, is_folder: bool, files: set[str], moves: dict[str, str]) -> str:
    """What a specifier that led to `target` must lead to afterwards, spelled the same way."""
    stem, suffix = posixpath.splitext(target)
    if not is_folder:
        if target in files:
            return moves.get(target, target)
        for source in (stem + ending for ending, compiled in _COMPILED.items() if compiled == suffix):
            if source in files:
                new_stem, ending = _split(moves.get(source, source))
                return new_stem + _COMPILED.get(ending, ending)
        if found := next((target + ending for ending in _IMPLIED if target + ending in files), None):
            return _split(moves.get(found, found))[0]
    index = posixpath.normpath(f"{target}/index")
    if found := next((index + ending for ending in _IMPLIED if index + ending in files), None):
        new_stem = _split(moves.get(found, found))[0]
        return posixpath.dirname(new_stem) or "." if posixpath.basename(new_stem) == "index" else new_stem
    return target


def _relative(importer: str, target: str) -> str:
    # Both are placed deep in an imaginary folder, so that the real working directory plays no part.
    deep = "/_" * 32
    path = posixpath.relpath(f"{deep}/{target}", posixpath.dirname(f"{deep}/{importer}"))
    return path if path.split("/")[0] in (".", "..") else f"./{path}"


def _setting_edits(draft: Draft, moves: dict[str, str]) -> Iterator[Edit]:
    """`main`, `bin`, `exports` and the like in a package's manifest."""
    for path in draft.paths(("package.json",)):
        text = draft.text(path)
        for match in _SETTING.finditer(text):
            written = match["path"].decode()
            target = moves.get(posixpath.normpath(posixpath.join(posixpath.dirname(path), written)))
            if target and not text[match.end() :].lstrip().startswith(b":"):
                updated = _relative(path, target)
                yield Edit(
                    path,
                    *match.span("path"),
                    updated if written.startswith(".") else updated.removeprefix("./"),
                )
