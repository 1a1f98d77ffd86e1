"""Preparing a stored source. Imports no Django, since it is also the program that `isolation` runs."""

import pickle
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from executor.code.artifacts import load_envelope
from executor.code.change import Prepared
from executor.code.errors import ExecutorError
from executor.code.guards import check_change
from executor.code.prepare import prepare, prepare_patch
from ricefactor.errors import Refusal


def prepare_source(
    root: Path,
    source: bytes,
    is_patch: bool,
    declared: Sequence[str],
    log: Callable[[str], None] = lambda line: None,
) -> Prepared | Refusal:
    """The change that a revision's source makes to the tree at `root`, or why it cannot."""
    try:
        if is_patch:
            return prepare_patch(root, source, declared)
        result = prepare(root, load_envelope(source), log=log)
        if declared:
            check_change(root, result.change, declared)
    except ExecutorError as error:
        return Refusal(error.code, str(error))
    except OSError as error:
        return Refusal("IO_ERROR", f"The repository could not be read: {error}")
    return result


if __name__ == "__main__":
    _root, _source, _is_patch, _declared = pickle.load(sys.stdin.buffer)
    _outcome = prepare_source(_root, _source, _is_patch, _declared, partial(print, flush=True))
    Path(sys.argv[1]).write_bytes(pickle.dumps(_outcome))
