"""The approval check for library use, from a project's own files. The server never trusts those."""

from pathlib import Path
from typing import Any

from executor.code.artifacts import Envelope
from executor.code.documents import load_document
from executor.code.errors import ArtifactNotApprovedError, ExecutorError
from executor.code.paths import APPROVALS_PATH, DIFFS_PATH

_INDEX_PATH = f"{DIFFS_PATH}/_index.json"
_APPROVED = ("approved", "locked")


def check_recorded_approval(envelope: Envelope, root: Path) -> None:
    """Refuse unless the project's records approve the artifact. Its own status can only forbid."""
    if envelope.status and envelope.status.lower() not in _APPROVED:
        raise ArtifactNotApprovedError(f"Artifact {envelope.id} is {envelope.status}, not approved.")
    approvals = _records(root, APPROVALS_PATH).get("approvals")
    for approval in approvals if isinstance(approvals, list) else ():
        if isinstance(approval, dict) and approval.get("artifact_id") == envelope.id:
            return
    stored = _records(root, _INDEX_PATH).get(envelope.id or "")
    if not (
        envelope.artifact_type == "Diff" and isinstance(stored, dict) and stored.get("status") in _APPROVED
    ):
        raise ArtifactNotApprovedError(f"Artifact {envelope.id} has no approval in {APPROVALS_PATH}.")


def identify_patch(root: Path, path: Path) -> tuple[str, list[str]]:
    """A bare patch file's id and declared files: from the project's index of diffs, or just its name."""
    for diff_id, stored in _records(root, _INDEX_PATH).items():
        if isinstance(stored, dict) and (root / str(stored.get("path"))).resolve() == path.resolve():
            return diff_id, [stored["target_file"]] if stored.get("target_file") else []
    return path.stem, []


def _records(root: Path, name: str) -> dict[str, Any]:
    if not (root / name).exists():
        return {}
    try:
        records = load_document((root / name).read_bytes(), name)
    except (ExecutorError, OSError) as error:
        raise ArtifactNotApprovedError(f"No approval counts while {name} is unreadable. {error}") from error
    return records if isinstance(records, dict) else {}
