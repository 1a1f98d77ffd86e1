"""The audit trail in the repository: a hash-chained log, and the diffs that it points to."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, suppress
from datetime import UTC, datetime
from itertools import dropwhile
from pathlib import Path
from typing import Any

from executor.code.errors import file_errors
from executor.code.files import FileState, create_file, share
from executor.code.git import common_dir, is_repository
from executor.code.locking import named_lock
from executor.code.paths import DIFFS_PATH, LOG_PATH, own_path, state_dir

Entry = dict[str, Any]

_EXCLUDED = (f"/{LOG_PATH}".encode(), f"/{DIFFS_PATH}/".encode())
# The file that holds the last entry's number and hash. It is kept apart, to reveal a truncated log.
_HEAD = "audit-head"


def timestamp(moment: datetime | None = None) -> str:
    """ISO 8601 in UTC, with milliseconds."""
    moment = (moment or datetime.now(UTC)).astimezone(UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def seal(entry: Mapping[str, Any], seq: int, prev: str) -> Entry:
    """Return `entry` with its number `seq` (from 1), the previous entry's hash `prev`, and its own hash."""
    sealed = {key: value for key, value in entry.items() if key != "hash"} | {"seq": seq, "prev": prev}
    canonical = json.dumps(sealed, sort_keys=True, separators=(",", ":"))
    return sealed | {"hash": hashlib.sha256(canonical.encode()).hexdigest()}


def first_break(entries: Iterable[Entry | None]) -> tuple[int, str] | None:
    """The number of the first entry that breaks the chain, and what happened to it."""
    prev = ""
    for seq, entry in enumerate(entries, 1):
        if entry is None:
            return seq, "is damaged and cannot be read"
        if seal(entry, entry.get("seq", 0), entry.get("prev", "")) != entry:
            return seq, "was edited"
        if entry["seq"] != seq:
            later = isinstance(entry["seq"], int) and entry["seq"] > seq
            return seq, "was removed" if later else "was displaced by a repeat of an earlier entry"
        if entry["prev"] != prev:
            return max(seq - 1, 1), "was edited and hashed again"
        prev = entry["hash"]
    return None


def encode(entry: Mapping[str, Any]) -> bytes:
    """One line of the log."""
    return json.dumps(entry, sort_keys=True).encode() + b"\n"


def log_lock(root: Path) -> AbstractContextManager[None]:
    """Hold this from reading the log's end until writing to it."""
    return named_lock(root, "audit-lock", "a writer of the audit log", 30.0)


def ensure_excluded(root: Path) -> None:
    """Have git ignore the log and the diffs, and nothing else in a folder called audit."""
    if not is_repository(root):
        return
    exclude = common_dir(root) / "info" / "exclude"
    lines = exclude.read_bytes().splitlines() if exclude.exists() else []
    if missing := [pattern for pattern in _EXCLUDED if pattern not in lines]:
        exclude.parent.mkdir(exist_ok=True)
        _append(exclude, b"\n".join(missing) + b"\n")


def save_diff(root: Path, name: str, diff: bytes) -> Path:
    """Store a diff as audit/diffs/<name>.diff."""
    name = re.sub(r"[^\w.-]", "_", name.removesuffix(".diff"), flags=re.ASCII)[:200]
    with file_errors("save the diff"):
        path = _writable(root, f"{DIFFS_PATH}/{name}.diff")
        path.unlink(missing_ok=True)
        create_file(path, FileState(diff))
    return path


def read_entries(root: Path) -> Iterator[Entry | None]:
    """Each line of the log, with None for one that is not a JSON object."""
    with suppress(FileNotFoundError, NotADirectoryError), own_path(root, LOG_PATH).open("rb") as log:
        yield from (_decode(line) for line in log if line.strip())


def last_entry(root: Path) -> Entry | None:
    """The log's last line, if it is an entry. Reads only the end of the file."""
    with suppress(FileNotFoundError, NotADirectoryError), own_path(root, LOG_PATH).open("rb") as log:
        size, span = log.seek(0, os.SEEK_END), 4096
        while True:
            log.seek(max(0, size - span))
            _, found, line = log.read().rstrip().rpartition(b"\n")
            if found or span >= size:
                return _decode(line)
            span *= 8
    return None


def forget_log_end(root: Path) -> None:
    """Forget the recorded end of the log, after a legitimate rewrite. Call it under `log_lock`."""
    (state_dir(root) / _HEAD).unlink(missing_ok=True)


class AuditLogger:
    """Records executions, refusals included, when the executors are used as a library."""

    def __init__(self, project_root: Path) -> None:
        self.root = Path(project_root)

    def record(
        self,
        *,
        executor: str,
        artifact: str,
        status: str,
        mode: str,
        diff: str | None = None,
        files_affected: Iterable[str] = (),
        duration_ms: int = 0,
        **extra: Any,
    ) -> Entry:
        """Append one entry to the chain, and return it."""
        entry = {"timestamp": timestamp(), "executor": executor, "artifact": artifact, "status": status}
        details = {
            "mode": mode,
            "diff": diff,
            "files_affected": [*files_affected],
            "duration_ms": duration_ms,
        }
        with log_lock(self.root):
            # If the log was cut, go on from where it really ended, so that the gap stays visible.
            seq, prev = max(_position(last_entry(self.root)), self._head())
            sealed = seal(entry | details | extra, seq + 1, prev)
            with file_errors("write the audit log"):
                _append(_writable(self.root, LOG_PATH), encode(sealed))
                _remember(self.root, sealed)
        return sealed

    def entries(self) -> list[Entry]:
        """Every readable entry, oldest first."""
        return [entry for entry in read_entries(self.root) if entry]

    def verify(self) -> tuple[int, str] | None:
        """The first entry that was edited, removed or cut off, and which of these; None if all is well."""
        with log_lock(self.root):
            # An older project's entries come first, and were never chained.
            chain = list(dropwhile(lambda entry: entry and "seq" not in entry, read_entries(self.root)))
            seq, head = self._head()
        if found := first_break(chain):
            return found
        if len(chain) < seq:
            return len(chain) + 1, "was cut off"
        if seq and _position(chain[seq - 1]) != (seq, head):
            return seq, "was edited and hashed again"
        return None

    def _head(self) -> tuple[int, str]:
        path = state_dir(self.root) / _HEAD
        return _position(_decode(path.read_bytes()) if path.exists() else None)


def _position(entry: Entry | None) -> tuple[int, str]:
    if entry and isinstance(entry.get("seq"), int) and isinstance(entry.get("hash"), str):
        return entry["seq"], entry["hash"]
    return 0, ""


def _remember(root: Path, last: Entry) -> None:
    seq, digest = _position(last)
    descriptor = os.open(state_dir(root) / _HEAD, os.O_WRONLY | os.O_CREAT, 0o666)
    share(state_dir(root) / _HEAD)
    with open(descriptor, "wb") as file:  # overwritten in place, which needs no free space
        file.write(encode({"version": 1, "seq": seq, "hash": digest}).ljust(160))


def _decode(line: bytes) -> Entry | None:
    try:
        entry = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return entry if isinstance(entry, dict) else None


def _writable(root: Path, path: str) -> Path:
    ensure_excluded(root)
    place = own_path(root, path)
    place.parent.mkdir(parents=True, exist_ok=True)
    return place


def _append(path: Path, lines: bytes) -> None:
    """Append whole lines. If the disk is full, leave the file as it was."""
    with path.open("a+b", buffering=0) as file:
        size = file.seek(0, os.SEEK_END)
        if size and os.pread(file.fileno(), 1, size - 1) != b"\n":
            lines = b"\n" + lines
        try:
            while lines:
                lines = lines[file.write(lines) :]
        except OSError:
            file.truncate(size)
            raise
