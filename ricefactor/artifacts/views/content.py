"""What the review page shows of a revision, apart from its own diff."""

import json
from dataclasses import dataclass
from typing import Any

from executor.code import Change, FileChange, FileState, States
from executor.repositories import find_renames
from executor.text import decode_bytes, storable
from ricefactor.artifacts.carrying import rebase
from ricefactor.artifacts.models import Revision

_TABLES = {"ScaffoldPlan": "files", "RefactorPlan": "operations", "TestPlan": "tests"}
_SOURCE_SHOWN = 50_000


@dataclass(frozen=True)
class Plan:
    """A payload laid out for reading: its main list as a table, and every other field as facts."""

    facts: dict[str, Any]
    columns: list[str]
    rows: list[list[Any]]


def plan_of(revision: Revision) -> Plan | None:
    """The revision's payload, unless that is only a patch."""
    envelope = revision.envelope
    if envelope is None or envelope.artifact_type == "Diff":
        return None
    facts = envelope.to_dict()["payload"]
    if envelope.depends_on:
        facts["depends on"] = envelope.depends_on
    items = facts.pop(_TABLES.get(envelope.artifact_type), [])
    columns = list(dict.fromkeys(key for item in items for key in item))
    return Plan(facts, columns, [[item.get(column, "") for column in columns] for item in items])


def source_of(revision: Revision) -> str:
    """The start of what was submitted, where that differs from the diff or stands in for it."""
    if revision.diff and revision.change is None:  # Imported history, which was never prepared.
        return storable(revision.diff, _SOURCE_SHOWN)
    if not revision.error_code and not revision.repairs:
        return ""
    return storable(decode_bytes(bytes(revision.source)[: _SOURCE_SHOWN * 4]), _SOURCE_SHOWN)


def interdiff(earlier: Revision, later: Revision) -> Change:
    """What the author changed from one revision to another. Documents are compared as JSON."""
    old, new = earlier.change, later.change
    if old is None or new is None:
        before, after = _as_file(earlier), _as_file(later)
        return Change(() if before == after else (FileChange("submitted", "submitted", before, after),))
    old = rebase(earlier, later) or old  # So that what happened on the branch between them does not show.
    # A file that only one of them touches is, for the other, as it was found.
    left: States = {**new.before, **old.after}
    right: States = {**old.before, **new.after}
    return Change.between(left, right, find_renames(left, right) | _stated_renames(old, new))


def _stated_renames(old: Change, new: Change) -> dict[str, str]:
    """Map new names to old ones, for each file of the base that the two changes leave under other names."""
    earlier, later = (
        {file.old_path: file.new_path for file in change.files if file.old_path} for change in (old, new)
    )
    names = ((later.get(path, path), earlier.get(path, path)) for path in earlier | later)
    return {now: before for now, before in names if now and before and now != before}


def _as_file(revision: Revision) -> FileState:
    if revision.envelope is None:
        return FileState(bytes(revision.source))
    return FileState(f"{json.dumps(revision.envelope.to_dict(), indent=2, ensure_ascii=False)}\n".encode())
