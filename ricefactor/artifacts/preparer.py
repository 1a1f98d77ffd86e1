"""Preparing a stored source. Imports no Django, since heavy work runs this module as a child process."""

import json
import pickle
import sys
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from executor.code import Edit, ExecutorError, Log, Prepared, apply_edits, check_change, load_envelope, no_log
from executor.code.prepare import prepare, prepare_change, prepare_patch
from executor.repositories import Codebase
from ricefactor.lib.errors import Refusal


@dataclass(frozen=True)
class Work:
    """A revision's source, and the files to prepare it against."""

    codebase: Codebase
    at: str
    source: bytes
    is_patch: bool
    has_edits: bool
    declared: list[str]


def prepare_source(work: Work, log: Log = no_log) -> Prepared | Refusal:
    """The change that the source makes, or why it cannot."""
    try:
        return work.codebase.as_stored(work.at, _prepare(work, log))
    except ExecutorError as error:
        return Refusal(error.code, str(error))
    except OSError as error:
        return Refusal("IO_ERROR", f"The repository could not be read: {error}")


def _prepare(work: Work, log: Log) -> Prepared:
    envelope = None if work.is_patch else load_envelope(work.source)
    is_refactor = envelope and envelope.artifact_type == "RefactorPlan"
    with (work.codebase.checkout if is_refactor else work.codebase.read)(work.at) as files:
        if work.has_edits:
            edits = [Edit(**edit) for edit in json.loads(work.source)]
            return prepare_change(files, apply_edits(files, edits), work.declared)
        if envelope is None:
            return prepare_patch(files, work.source, work.declared)
        result = prepare(files, envelope, log=log)
        if work.declared:
            check_change(files, result.change, work.declared)
    is_copy = result.tree and files.root != work.codebase.root
    return replace(result, tree=work.codebase.fingerprint(work.at)) if is_copy else result


if __name__ == "__main__":
    _outcome = prepare_source(pickle.load(sys.stdin.buffer), partial(print, flush=True))
    Path(sys.argv[1]).write_bytes(pickle.dumps(_outcome))
