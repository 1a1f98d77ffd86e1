"""Checks a stored tree out as a fresh clone would, under the attribute files of that tree."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from executor.code.attributes import (
    ATTRIBUTES,
    CONVERSIONS,
    Contents,
    temporary_repository,
    write_checked_out,
)
from executor.code.change import Change
from executor.code.files import EXECUTABLE, REGULAR
from executor.code.git import git, index_entries, object_reader
from executor.code.objects import tree_entries, write_tree

_EMPTY_TREES = {
    40: "4b825dc642cb6eb9a060e54bf8d69288fbee4904",
    64: "6ef19b41225c5369f1c104d45d8d85efa9b057b53b14b4b9b939dd74decc5321",
}


def stored_attribute_files(root: Path, at: str) -> Contents:
    """Return all attribute files of the commit or tree with the id `at`. Git ignores linked ones."""
    command = ("diff-tree", "-r", "-z", _EMPTY_TREES[len(at)], at, "--", f":(glob)**/{ATTRIBUTES}")
    fields = os.fsdecode(git(root, *command, env={"GIT_LITERAL_PATHSPECS": "0"})).split("\0")[:-1]
    blobs = {
        path: facts.split()[3]
        for facts, path in zip(fields[::2], fields[1::2], strict=True)
        if int(facts.split()[1], 8) in (REGULAR, EXECUTABLE)
    }
    if not blobs:
        return {}
    with object_reader(root) as objects:
        return {path: found.data for path, blob in blobs.items() if (found := objects.read(blob))}


def check_out(root: Path, tree: str, target: Path, only: Iterable[str] | None = None) -> list[str]:
    """Write a tree of the bare repository at `root`, or `only` some of its files. Returns all its paths."""
    with temporary_repository({}, tree, root / "objects") as temporary:
        env = {**temporary.env, "GIT_WORK_TREE": str(target.absolute())}
        repository = replace(temporary, root=target, env=env)
        if only is None:
            repository.git("read-tree", "--reset", "-u", tree)
        else:
            repository.git("read-tree", tree)
            repository.git("checkout-index", "--force", "-z", "--stdin", paths=only)
        return list(index_entries(target, env=env))


def write_change(root: Path, commit: str, change: Change, target: Path) -> None:
    """Write a change into a checkout of `commit`. If it edits attributes, the files they cover follow."""
    write_checked_out(change, target, commit)
    if not any(path.rpartition("/")[2] == ATTRIBUTES for path in change.paths):
        return
    tree = write_tree(root, commit, change.after)
    entries = tree_entries(root, tree, "-r")
    paths = [
        path
        for path, entry in entries.items()
        if entry.mode in (REGULAR, EXECUTABLE) and path not in change.after
    ]
    sides = []
    for at in (commit, tree):
        with temporary_repository(stored_attribute_files(root, at)) as repository:
            sides.append(repository.values(paths, *CONVERSIONS))
    check_out(root, tree, target, [path for path in paths if sides[0][path] != sides[1][path]])
