"""Listing and writing git trees along the touched paths only, so that a large repository costs no more."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

from executor.code.files import SUBMODULE, FileState
from executor.code.git import MOST_NAMED_PATHS, git_paths, git_text

# fast-import works on a named branch. Ending on no commit leaves that branch unwritten.
_SCRATCH_REF = b"refs/rice-factor/scratch"


class Entry(NamedTuple):
    """The mode and object id of an entry in a git tree."""

    mode: int
    id: str


def tree_entries(root: Path, tree: str, *arguments: str) -> dict[str, Entry]:
    """What `git ls-tree` lists of a tree or a commit, by path."""
    lines = (line.split("\t", 1) for line in git_paths(root, "ls-tree", "-z", tree, *arguments))
    return {path: Entry(int(facts.split()[0], 8), facts.split()[2]) for facts, path in lines}


def entries_at(root: Path, commit: str, paths: Collection[str]) -> dict[str, Entry]:
    """Return at least the files at, below and above `paths`. With an empty `commit`, return none."""
    if not commit:
        return {}
    named = paths if len(paths) <= MOST_NAMED_PATHS else ()
    return tree_entries(root, commit, "-r", "--", *named)


def write_tree(root: Path, commit: str, files: Mapping[str, Entry | FileState | None], *options: str) -> str:
    """Store the tree of `commit`, or an empty one, with `files` put in or taken out. Returns its id."""
    stream = [b"commit %s\nmark :1\ncommitter - <> 0 +0000\ndata 0\n\n" % _SCRATCH_REF]
    stream += [b"from %s\n" % commit.encode()] if commit else []
    stream += [b"D %s\n" % _quoted(path) for path, file in files.items() if file is None]
    for path, file in files.items():
        if isinstance(file, Entry):
            stream.append(b"M %o %s %s\n" % (file.mode, file.id.encode(), _quoted(path)))
        elif file and file.mode == SUBMODULE:
            stream.append(b"M %o %s %s\n" % (file.mode, file.data, _quoted(path)))
        elif file:
            stream.append(b"M %o inline %s\ndata %d\n" % (file.mode, _quoted(path), len(file.data)))
            stream += [file.data, b"\n"]
    stream.append(b'\nls :1 ""\nreset %s\n\ndone\n' % _SCRATCH_REF)
    return git_text(root, *options, "fast-import", "--quiet", "--done", input=b"".join(stream)).split()[2]


def _quoted(path: str) -> bytes:
    return b'"%s"' % b"".join(b"\\%03o" % byte for byte in os.fsencode(path))
