"""Prepares a ScaffoldPlan: new files that hold a header comment and nothing more."""

import re
from pathlib import Path, PurePosixPath

from executor.code import limits
from executor.code.artifacts import ScaffoldFile, ScaffoldPlan
from executor.code.change import Prepared
from executor.code.comments import header_for
from executor.code.errors import FileAlreadyExistsError
from executor.code.paths import check_unprotected
from executor.code.sources import Source
from executor.code.tree import Tree

_GO_KEYWORD = re.compile(
    "break|case|chan|const|continue|default|defer|else|fallthrough|for|func|go|goto|if|import|interface"
    "|map|package|range|return|select|struct|switch|type|var"
)


def prepare_scaffold(root: Path | Source, plan: ScaffoldPlan) -> Prepared:
    """The change that creates the plan's files. One that exists is skipped with a note, never overwritten."""
    limits.enforce(len(plan.files), limits.MAX_FILES, "files in one plan")
    tree, notes = Tree(root), []
    for file in plan.files:
        path = tree.real_path(file.path.strip().replace("\\", "/"))
        check_unprotected(tree.real_path(path, follow_last=True))
        if tree.source.mode(path):
            if plan.strict:
                raise FileAlreadyExistsError(
                    f"{path} already exists. Remove it from the plan, or drop strict."
                )
            notes.append(f"skipped: {path} already exists")
        elif tree.read(path):
            notes.append(f"skipped: {path} is listed twice")
        elif file.path.strip().endswith(("/", "\\")):
            tree.write(f"{path}/.gitkeep", b"")
            notes.append(f"{path} is a folder, so it gets a .gitkeep")
        else:
            contents = _contents(tree, path, file)
            if contents is None:
                notes.append(f"{path} is left empty: no comment syntax is known for it")
            tree.write(path, (contents or "").encode())
    return Prepared(tree.change(), notes=notes)


def _contents(tree: Tree, path: str, file: ScaffoldFile) -> str | None:
    header = header_for(path, file.description, file.kind)
    if path.endswith(".go"):
        return f"{header}\npackage {_go_package(tree, PurePosixPath(path).parent)}\n"
    return header


def _go_package(tree: Tree, folder: PurePosixPath) -> str:
    """Return the package name for a new Go file, which must match the other files in its folder."""
    for neighbour in tree.source.names_in("/".join(folder.parts)):
        state = tree.read(str(folder / neighbour)) if neighbour.endswith(".go") else None
        if state and (found := re.search(rb"(?m)^package (\w+)", state.data)):
            return found[1].decode().removesuffix("_test")
    name = re.sub(r"[^a-z0-9]", "", folder.name.lower()).lstrip("0123456789")
    if not name or folder.parent.name == "cmd":
        return "main"
    return f"{name}pkg" if _GO_KEYWORD.fullmatch(name) else name
