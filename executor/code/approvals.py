"""The approval check for library use, from a project's own files. The server never trusts those."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from executor.code.artifacts import Envelope
from executor.code.documents import load_document
from executor.code.errors import ArtifactNotApprovedError, ExecutorError
from executor.code.git import git, git_text
from executor.code.paths import APPROVALS_PATH, DIFFS_PATH

_INDEX_PATH = f"{DIFFS_PATH}/_index.json"
_APPROVED = ("approved", "locked")


def check_recorded_approval(envelope: Envelope, root: Path) -> None:
    """Refuse unless the project's records approve the artifact. Its own `status` can refuse, not approve."""
    if envelope.status and envelope.status.lower() not in _APPROVED:
        raise ArtifactNotApprovedError(f"Artifact {envelope.id} is {envelope.status}, not approved.")
    if _approvals_of(envelope, _records(root, APPROVALS_PATH)):
        return
    stored = _records(root, _INDEX_PATH).get(envelope.id or "")
    if not (
        envelope.artifact_type == "Diff" and isinstance(stored, dict) and stored.get("status") in _APPROVED
    ):
        raise ArtifactNotApprovedError(f"Artifact {envelope.id} has no approval in {APPROVALS_PATH}.")


def check_unedited(envelope: Envelope, root: Path, path: Path, data: bytes) -> None:
    """Refuse if the artifact's file, which holds `data`, has changed since its latest approval."""
    approvals = _approvals_of(envelope, _records(root, APPROVALS_PATH))
    if not approvals:
        return
    if "sha256" in approvals[-1]:
        is_edited = str(approvals[-1]["sha256"]).lower() != hashlib.sha256(data).hexdigest()
    else:
        commit = _commit_of(approvals[-1], envelope, root)
        is_edited = bool(commit) and _differs_from(commit, root, path, data)
    if is_edited:
        raise ArtifactNotApprovedError(
            f"{path.name} has changed since it was approved. Add a new approval to {APPROVALS_PATH}."
        )


def _approvals_of(envelope: Envelope, records: dict[str, Any]) -> list[dict[str, Any]]:
    approvals = records.get("approvals")
    listed = approvals if isinstance(approvals, list) else []
    return [each for each in listed if isinstance(each, dict) and each.get("artifact_id") == envelope.id]


def _commit_of(approval: dict[str, Any], envelope: Envelope, root: Path) -> str:
    """Return the commit that added this approval, or "" if it has not been committed."""
    found = ""
    with suppress(ExecutorError):  # There is no repository or commit, or the file was absent or damaged.
        for commit in git_text(root, "rev-list", "HEAD", "--", APPROVALS_PATH).split():
            then = load_document(git(root, "show", f"{commit}:{APPROVALS_PATH}"), APPROVALS_PATH)
            if not (isinstance(then, dict) and approval in _approvals_of(envelope, then)):
                break
            found = commit
    return found


def _differs_from(commit: str, root: Path, path: Path, data: bytes) -> bool:
    """Return whether `commit` holds the file with other contents. A file that it lacks cannot be compared."""
    name = os.path.relpath(path.resolve(), root.resolve())
    try:
        approved = git_text(root, "rev-parse", "--verify", f"{commit}:{name}")
    except ExecutorError:
        return False
    return approved != git_text(root, "hash-object", "--stdin", f"--path={name}", input=data)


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
