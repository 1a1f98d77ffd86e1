"""Reads patches as they really arrive. What is certain is repaired and listed; nothing is guessed.

`transport` undoes what happened on the way, `parse` and `hunks` find the diff in the text, `names`
decides which files it means, `locate` where each hunk goes, and `edit` and `sections` work out the result.
"""

from collections.abc import Sequence
from pathlib import Path

from executor.code import limits
from executor.code.change import Prepared
from executor.code.errors import AlreadyAppliedError
from executor.code.patch.model import Report
from executor.code.patch.parse import parse_patch
from executor.code.patch.sections import apply_sections
from executor.code.patch.transport import restore_text
from executor.code.sources import Source
from executor.code.tree import Tree


def read_patch(root: Path | Source, patch: bytes, declared: Sequence[str] | None) -> Prepared:
    """The change that `patch` makes to the work tree. The caller still has to run the guards on it."""
    limits.enforce(len(patch), limits.MAX_PATCH_BYTES, "bytes in one patch")
    report, tree = Report(), Tree(root)
    apply_sections(tree, parse_patch(restore_text(patch, report), report), declared, report)
    change = tree.change()
    if not change.files:
        raise AlreadyAppliedError("The patch leaves every file as it is now, so there is nothing to apply.")
    return Prepared(change, report.repairs(), report.notes())
