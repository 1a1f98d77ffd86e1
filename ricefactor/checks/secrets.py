"""Finding the secrets that a proposal adds, for the flag `secret`. Imports no Django."""

import os
import time
from collections import Counter
from contextlib import suppress

from executor.cheats import Finding
from executor.code import Change, FileState
from executor.secret_scan import UNEXAMINED, ScanError, Secret, find_secrets, load_scanner, masked_kinds

SECRET = "secret"
#: How long a run may scan its change for the values to mask, in seconds.
_LEARN_SECONDS = 30


class _Scan:
    """Scans several files within one time limit. Loading the rules does not count against it."""

    def __init__(self, seconds: float) -> None:
        load_scanner()
        self._deadline = time.monotonic() + seconds

    def data(self, data: bytes) -> list[Secret]:
        if (left := self._deadline - time.monotonic()) <= 0:
            raise ScanError("it took too long")
        return find_secrets(data, left)

    def file(self, state: FileState | None) -> list[Secret]:
        return self.data(state.data) if state else []


def find_added_secrets(change: Change, seconds: float) -> list[Finding]:
    """Return a finding for each secret that the change adds. Raises ScanError.

    A secret that stays in its file, or moves to another, is not added. A further copy of one is.
    """
    scan = _Scan(seconds)
    findings = [
        Finding(SECRET, file.path, 1, f"the file's name holds a secret ({secret.kind})")
        for file in change.files
        if file.new_path and file.new_path != file.old_path
        for secret in scan.data(os.fsencode(file.new_path))
    ]
    after = [scan.file(file.after) for file in change.files]
    if not any(after):
        return findings
    removed: Counter[str] = Counter()
    arrived = []
    for file, secrets in zip(change.files, after, strict=True):
        before = Counter(map(_identity, scan.file(file.before)))
        arrived += [(file.path, secret) for secret in secrets if not _take(before, secret)]
        removed += before
    return findings + [
        Finding(SECRET, path, secret.line, f"a secret is added ({secret.kind})")
        for path, secret in arrived
        if not _take(removed, secret)
    ]


def _identity(secret: Secret) -> str:
    """A key is the same key after its lines are indented or given other endings."""
    return "".join(secret.value.split())


def _take(counts: Counter[str], secret: Secret) -> bool:
    """Count off one occurrence of the secret, if any is left."""
    if counts[_identity(secret)] <= 0:
        return False
    counts[_identity(secret)] -= 1
    return True


def values_in(change: Change) -> dict[str, str]:
    """Map each secret in the changed files to its kind, so that a run can mask it with nothing around it."""
    values: dict[str, str] = {}
    # If this fails, the run's output is still scanned as it is written.
    with suppress(ScanError):
        scan = _Scan(_LEARN_SECONDS)
        for file in change.files:
            values |= {each.value: each.kind for each in scan.file(file.after) + scan.file(file.before)}
    return values


def in_words(**texts: str) -> tuple[list[str], list[str]]:
    """Return flags and notes for the secrets that were masked in these texts. Each keyword names its text."""
    flags, notes = [], []
    for name, text in texts.items():
        for kind in masked_kinds(text):
            if kind == UNEXAMINED:
                flags.append(UNEXAMINED)
                notes.append(f"The {name} was not examined for secrets, so its long words were masked.")
            else:
                flags.append(SECRET)
                notes.append(f"The {name} held a secret ({kind}), which was masked.")
    return flags, notes


def in_document(source: bytes, seconds: float) -> tuple[list[str], list[str]]:
    """Return flags and notes for the secrets in a plan that changes no file."""
    try:
        kinds = dict.fromkeys(secret.kind for secret in _Scan(seconds).data(source))
    except ScanError as error:
        return [UNEXAMINED], [f"The document was not examined for secrets: {error}"]
    return [SECRET] if kinds else [], [f"The document holds a secret ({kind})." for kind in kinds]
