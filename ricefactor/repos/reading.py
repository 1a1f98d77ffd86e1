"""Reading, listing and searching a repository's files.

What git ignores, such as a .env, is not among them.
"""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate, takewhile
from typing import Any

from executor import processes
from executor.code import Source, Tree, matches
from executor.code.git import Position, git_command, git_environment
from executor.text import decode_bytes, storable
from ricefactor.lib.errors import Invalid, NotFound, Refusal
from ricefactor.repos.models import READ_SECONDS, Repository
from ricefactor.repos.remotes import fetch_if_possible
from ricefactor.repos.worker_calls import at_working_tree

_PAGE_CHARACTERS = 12_000
_PAGE_PATHS = 150
_MOST_MATCHES = 60


@contextmanager
def _files(repository: Repository, branch: str) -> Iterator[tuple[Source, Position]]:
    if not branch.isprintable():
        raise Invalid("INVALID_REQUEST", "branch: give a branch's name.")
    fetch_if_possible(repository, read_seconds=READ_SECONDS)
    codebase = repository.codebase()
    at = codebase.position(branch)
    with codebase.read(at.commit) as files:
        yield files, at


def _source(repository: Repository, at: Position) -> dict[str, str]:
    """Return the reply's fields that say which files were read, with a warning if they may be old."""
    warning = f"The remote is out of reach, so these files may be out of date. {repository.fetch_error}"
    return at._asdict() | ({"warning": warning} if repository.fetch_error else {})


@at_working_tree
def read_file(repository: Repository, branch: str, path: str, line: int) -> dict[str, Any]:
    """A page of a file's text, from `line` on."""
    with _files(repository, branch) as (files, at):
        path = Tree(files).real_path(path, follow_last=True)
        state = files.read(path) if path in files.paths() else None
    if state is None:
        raise NotFound(f"There is no file {storable(path, 300)} on {at.branch}.")
    if b"\0" in state.data:
        raise Refusal("BINARY_FILE", f"{path} is a binary file of {len(state.data):,} bytes.")
    lines = re.findall(r"[^\n]*\n|[^\n]+", decode_bytes(state.data))
    sizes = accumulate(len(json.dumps(text, ensure_ascii=False)) for text in lines[line - 1 :])
    page = lines[line - 1 :][: sum(1 for _ in takewhile(_PAGE_CHARACTERS.__ge__, sizes)) or 1]
    following = {"next_line": line + len(page)} if line + len(page) <= len(lines) else {}
    return {
        "path": path,
        **_source(repository, at),
        "text": "".join(page),
        "line": line,
        "lines": len(lines),
        **following,
    }


@at_working_tree
def list_files(repository: Repository, branch: str, pattern: str, offset: int) -> dict[str, Any]:
    """A page of the paths that match the glob, or that are in the folder."""
    with _files(repository, branch) as (files, at):
        paths = [path for path in files.paths() if not pattern or matches(path, [pattern])]
    following = {"next_offset": offset + _PAGE_PATHS} if offset + _PAGE_PATHS < len(paths) else {}
    return {
        **_source(repository, at),
        "files": paths[offset : offset + _PAGE_PATHS],
        "total": len(paths),
        **following,
    }


@at_working_tree
def search_files(repository: Repository, branch: str, text: str, regex: bool, pattern: str) -> dict[str, Any]:
    """The first lines that hold `text`."""
    if not text.isprintable():
        raise Invalid("INVALID_REQUEST", "text: give one line, with no control characters.")
    with _files(repository, branch) as (files, at):
        paths = {path for path in files.paths() if not pattern or matches(path, [pattern])}
        options = (
            "--no-color",
            "--no-column",
            "--no-recurse-submodules",
            "-I",
            "-n",
            "-z",
            "-E" if regex else "-F",
        )
        command = git_command(
            files.root, "grep", *options, "-e", text, repository.codebase().grep_scope(at.commit)
        )
    found: list[dict[str, object]] = []

    def keep(stream: str, line: str) -> None:
        path, number, content = [*line.removeprefix(f"{at.commit}:").split("\0", 2), "", ""][:3]
        if path in paths and number.isdigit() and len(found) <= _MOST_MATCHES:
            found.append({"path": path, "line": int(number), "text": storable(content, 200)})

    result = processes.run(
        command,
        env=git_environment({}),
        timeout=30,
        on_line=keep,
        cancelled=lambda: len(found) > _MOST_MATCHES,
    )
    if result.ending == "timeout" or result.returncode > 1:
        raise Invalid("INVALID_REQUEST", f"The search failed ({result.ending}). {result.stderr[-300:]}")
    return {**_source(repository, at), "matches": found[:_MOST_MATCHES], "more": len(found) > _MOST_MATCHES}
