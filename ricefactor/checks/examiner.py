"""Running the cheat detectors over a change. Imports no Django, since it is also run as a program."""

import json
import os
import sys

from executor.cheats import ChangedFile, changed_files, scan_change
from executor.code import Change

MAX_NOTES = 100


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
