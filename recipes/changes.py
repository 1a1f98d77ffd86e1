"""Combines changes, and converts between a change and a set of text files."""

import functools

from executor.code.change import Change, FileState, States
from executor.code.files import REGULAR
from executor.text import decode_bytes
from recipes.files import Files

NOTHING = Change(())


def step_between(earlier: Change, later: Change) -> Change:
    """Return what turns the result of one change into that of another. Both start from the same files."""
    base = {**earlier.before, **later.before}
    return Change.between({**base, **earlier.after}, {**base, **later.after})


def combined(*changes: Change) -> Change:
    """Return one change that does all of these, in their order."""
    return functools.reduce(_followed_by, changes)


def _followed_by(first: Change, second: Change) -> Change:
    before = {**second.before, **first.before}
    moves = {file.path: file.old_path for file in (*first.files, *second.files) if file.old_path}
    return Change.between(before, {**first.after, **second.after}, moves)


def creating(files: Files) -> Change:
    """Return the change that creates these files."""
    after = {path: FileState(text.encode(errors="surrogateescape"), REGULAR) for path, text in files.items()}
    return Change.between(dict.fromkeys(after), after)


def files_of(change: Change) -> Files:
    """Return the files that a change writes, as text that `creating` turns back into the same bytes."""
    return {path: new.data.decode(errors="surrogateescape") for path, new in change.after.items() if new}


def readable(states: States) -> Files:
    """Return the text of each file in its own encoding, for detectors and prompts to read."""
    return {path: decode_bytes(state.data) for path, state in states.items() if state}
