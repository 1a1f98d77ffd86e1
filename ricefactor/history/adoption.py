"""Importing log lines that the library or an older project wrote into the audit chain."""

import hashlib
import json
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from django.db import transaction
from django.utils import timezone

from executor.text import storable, storable_json
from ricefactor.audit import chain
from ricefactor.audit.models import AuditEntry
from ricefactor.repos.models import Repository

ADOPTED = "history.adopted"
_KEPT_KEYS = ("executor", "artifact", "mode", "diff")


def parse_line(line: bytes) -> dict[str, Any]:
    """Return a log line's fields, or {} if it is not a JSON object."""
    try:
        fields = json.loads(line)
    except (ValueError, RecursionError):
        return {}
    return fields if isinstance(fields, dict) else {}


@transaction.atomic
def adopt(repository: Repository, lines: Iterable[bytes]) -> int:
    """Append each line that is not in the chain yet, marked as unverified. Return how many were added."""
    added = 0
    for line in filter(None, map(bytes.strip, lines)):
        fingerprint = hashlib.sha256(line).hexdigest()
        if not repository.audit_entries.filter(subject_id=fingerprint).exists():
            chain.append(_as_entry(repository, line, fingerprint))
            added += 1
    return added


def _as_entry(repository: Repository, line: bytes, fingerprint: str) -> AuditEntry:
    fields = parse_line(line)
    details: dict[str, object] = {key: fields[key] for key in _KEPT_KEYS if isinstance(fields.get(key), str)}
    if isinstance(files := fields.get("files_affected"), list):
        details["files_affected"] = [str(path) for path in files]
    if isinstance(duration := fields.get("duration_ms"), int):
        details["duration_ms"] = duration
    what = fields.get("summary") or " ".join(str(fields[key]) for key in _KEPT_KEYS[:3] if fields.get(key))
    succeeded = fields.get("status") == AuditEntry.Status.SUCCESS
    return AuditEntry(
        repository=repository,
        timestamp=_moment(fields.get("timestamp")),
        actor="(history)",
        action=ADOPTED,
        status=AuditEntry.Status.SUCCESS if succeeded else AuditEntry.Status.FAILURE,
        subject_type="log line",
        subject_id=fingerprint,
        summary=storable(f"Found in the log file, not verified: {what or 'an unreadable line'}", 2000),
        details=storable_json(
            {**details, "adopted": True, "original": line.decode(errors="backslashreplace")}
        ),
    )


def _moment(written: object) -> datetime:
    try:
        moment = datetime.fromisoformat(str(written))
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        return timezone.now()
