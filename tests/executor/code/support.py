"""Small work trees for the code engine's tests.

A tree is a dict from path to text or bytes. `Link` and `Script` stand for a symbolic link and an executable.
"""

import os
from dataclasses import dataclass

from executor.code.apply import apply_change
from executor.code.change import Change, FileState
from executor.code.files import EXECUTABLE, SYMLINK, read_state
from executor.code.journal import finish
from executor.code.locking import repository_lock
from tests.support.repos import git


@dataclass
class Link:
    target: str


@dataclass
class Script:
    text: str


def encoded(text):
    return text if isinstance(text, bytes) else text.encode()


def states(files):
    def state(value):
        if isinstance(value, Link):
            return FileState(encoded(value.target), SYMLINK)
        return (
            FileState(encoded(value.text), EXECUTABLE)
            if isinstance(value, Script)
            else FileState(encoded(value))
        )

    return {path: state(value) for path, value in files.items()}


def change_of(before, after, moves=None):
    nothing = dict.fromkeys([*before, *after])
    return Change.between(nothing | states(before), nothing | states(after), moves)


def write(root, files):
    root.mkdir(exist_ok=True)
    change_of({}, files).write_to(root)
    return root


def snapshot(root):
    found = {}
    for folder, folders, names in os.walk(root):
        folders[:] = [name for name in folders if name != ".git"]
        for name in [*folders, *names]:
            path = os.path.relpath(os.path.join(folder, name), root)
            if path != ".git" and (state := read_state(root, path)):
                found[path] = state
    return found


def repository(root, files, *options):
    write(root, files)
    git(root, "init", "-q", "--template=", "-b", "main", *options)
    if files:
        git(root, "add", "-A")
        git(root, "commit", "-q", "-m", "Start")
    return root


def land(root, change, commit=None):
    with repository_lock(root, "a test"):
        applied = apply_change(root, change, apply_id="one", commit=commit)
        finish(root, "one")
    return applied
