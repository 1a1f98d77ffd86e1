"""Running the cheat detectors over a change. Imports no Django, since it is also run as a program."""

import json
import os
import sys

from executor.cheats import ChangedFile, scan_change
from executor.code import Change, FileState
from executor.text import decode_bytes

MAX_NOTES = 100


def _text(state: FileState | None) -> str | None:
    return decode_bytes(state.data) if state else None


def changed_files(change: Change) -> list[ChangedFile]:
    """A change, as the detectors take it."""
    return [
        ChangedFile(file.old_path, file.new_path, _text(file.before), _text(file.after))
        for file in change.files
        if not file.is_binary
    ]


def examine(files: list[ChangedFile]) -> tuple[list[str], list[str]]:
    """The kinds of thing found, and a note for the reviewer on each place."""
    findings = scan_change(files)
    notes = [str(finding) for finding in findings[:MAX_NOTES]]
    if len(findings) > MAX_NOTES:
        notes.append(f"{len(findings) - MAX_NOTES} more places are flagged.")
    return list(dict.fromkeys(finding.kind for finding in findings)), notes


if __name__ == "__main__":
    os.nice(10)
    json.dump(examine(changed_files(Change.from_bytes(sys.stdin.buffer.read()))), sys.stdout)
