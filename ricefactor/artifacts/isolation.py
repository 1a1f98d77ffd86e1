"""Preparing in a child process, where heavy work cannot slow the server's requests."""

import pickle
import sys
import tempfile
from pathlib import Path

from executor import processes
from executor.code.change import Prepared
from ricefactor.artifacts import isolated
from ricefactor.artifacts.models import Revision
from ricefactor.errors import Refusal
from ricefactor.runs.log import RunLog

_TIMEOUT_SECONDS = 15 * 60


def prepare_in_subprocess(root: Path, revision: Revision, log: RunLog) -> Prepared:
    """Prepare the revision against the tree at `root`, or raise why that cannot be done."""
    with tempfile.TemporaryDirectory(prefix="ricefactor-") as folder:
        answer = Path(folder) / "answer"
        result = processes.run(
            [sys.executable, "-P", "-m", isolated.__name__, str(answer)],
            stdin=pickle.dumps((root, bytes(revision.source), revision.is_patch, revision.declared)),
            timeout=_TIMEOUT_SECONDS,
            on_line=lambda stream, line: log(line, "INFO" if stream == "stdout" else "WARN"),
            cancelled=log.cancelled.is_set,
        )
        if result.ending == "cancelled":
            raise Refusal("CANCELLED", "Preparing was cancelled.")
        if result.ending == "timeout":
            raise Refusal("TIMEOUT", f"Preparing took more than {_TIMEOUT_SECONDS // 60} minutes.")
        if not result.ok:
            raise Refusal("PREPARE_FAILED", f"Preparing stopped unexpectedly: {result.stderr[-500:]}")
        outcome: Prepared | Refusal = pickle.loads(answer.read_bytes())
    if isinstance(outcome, Refusal):
        raise outcome
    return outcome
