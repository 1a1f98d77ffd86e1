"""The nine steps that every executor follows when it is used as a library."""

import base64
import time
import uuid
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, ClassVar

from executor.code import limits
from executor.code.apply import LIBRARY_PREFIX, apply_change, describe, recover
from executor.code.approvals import check_recorded_approval, check_unedited, identify_patch
from executor.code.artifacts import Diff, Envelope, ScaffoldPlan, load_envelope, looks_like_envelope
from executor.code.audit import AuditLogger, save_diff
from executor.code.change import Prepared
from executor.code.errors import (
    ArtifactNotApprovedError,
    ArtifactTypeError,
    ExecutorArtifactError,
    ExecutorError,
    RepositoryBusyError,
)
from executor.code.journal import finish
from executor.code.locking import repository_lock
from executor.code.port import ExecutionMode, ExecutionResult, Log, no_log
from executor.code.prepare import prepare

ApprovalCheck = Callable[[Envelope, Path], object]


class Executor:
    """Runs approved artifacts of one type. A subclass names itself and that type.

    `approval_check` gets the artifact and the repository, and raises or returns False to refuse. By
    default it reads the project's approvals.json.
    """

    name: ClassVar[str]
    artifact_type: ClassVar[str]

    def __init__(self, approval_check: ApprovalCheck | None = None) -> None:
        self._approval_check = approval_check or check_recorded_approval

    def execute(self, artifact_path: Path, repo_root: Path, mode: ExecutionMode) -> ExecutionResult:
        """Run the artifact, audit the outcome, and return the result or raise an `ExecutorError`."""
        root, mode, started = Path(repo_root).absolute(), ExecutionMode(mode), time.monotonic()
        path = _locate(artifact_path, root)
        apply_id = f"{LIBRARY_PREFIX}{uuid.uuid4().hex}"
        result = ExecutionResult("success")
        entry: dict[str, Any] = {"artifact": _relative(path, root), "mode": mode.value, "apply_id": apply_id}

        def audit(status: str, **extra: str) -> None:
            duration_ms = round((time.monotonic() - started) * 1000)
            AuditLogger(root).record(
                executor=self.name, status=status, duration_ms=duration_ms, **entry, **extra
            )

        with repository_lock(root, f"{self.name} running {path.name}"):
            try:
                self._recover(root)
                data = _read(path)
                envelope = self._load(path, data, root)  # 1 and 2: load and validate
                if self._approval_check(envelope, root) is False:  # 3: approval
                    raise ArtifactNotApprovedError(f"Artifact {envelope.id} is not approved.")
                if self._approval_check is check_recorded_approval:
                    check_unedited(envelope, root, path, data)
                prepared = self._prepare(root, envelope, result.logs.append)  # 4 and 5: capability, guards
                change = prepared.change
                result.logs += [*(f"repaired: {repair}" for repair in prepared.repairs), *prepared.notes]
                name = f"{datetime.now(UTC):%Y%m%d_%H%M%S_%f}_{self.name.removesuffix('_executor')}"
                result.diffs.append(save_diff(root, name, change.diff))  # 6: the diff
                entry |= {"diff": _relative(result.diffs[0], root), "files_affected": change.paths}
                if mode is ExecutionMode.APPLY:  # 7: apply
                    apply_change(root, change, apply_id=apply_id, log=result.logs.append)
                else:
                    result.logs += [f"would have {describe(file)}" for file in change.files]
            except ExecutorError as error:
                audit("failure", code=error.code, error=str(error))
                raise
            audit("success")  # 8: audit
            finish(root, apply_id)
        return result  # 9: the result

    def preview(self, artifact_path: Path, repo_root: Path) -> Prepared:
        """What the artifact would change. Needs no approval, and writes nothing."""
        root = Path(repo_root).absolute()
        path = _locate(artifact_path, root)
        return self._prepare(root, self._load(path, _read(path), root), no_log)

    def _prepare(self, root: Path, envelope: Envelope, log: Log) -> Prepared:
        return prepare(root, envelope, log)

    def _load(self, path: Path, data: bytes, root: Path) -> Envelope:
        if self.artifact_type == "Diff" and not looks_like_envelope(data):
            diff_id, declared = identify_patch(root, path)
            payload = Diff(patch_base64=base64.b64encode(data).decode(), files=declared)
            return Envelope(artifact_type="Diff", id=diff_id, payload=payload)
        envelope = load_envelope(data)
        if envelope.artifact_type != self.artifact_type:
            raise ArtifactTypeError(
                f"{path.name} is a {envelope.artifact_type}, but {self.name} runs a {self.artifact_type}."
            )
        envelope.id = envelope.id or path.stem
        return envelope

    def _recover(self, root: Path) -> None:
        """Recover from an apply that a crash interrupted, and add its audit entry if that is missing."""
        if not (found := recover(root)):
            return
        if found.landed and not found.apply_id.startswith(LIBRARY_PREFIX):
            raise RepositoryBusyError("The server has yet to record its last apply. Run `rice-factor up`.")
        logger = AuditLogger(root)
        if not any(entry.get("apply_id") == found.apply_id for entry in logger.entries()):
            status = "success" if found.landed else "failure"
            logger.record(
                executor="recovery", artifact="", status=status, mode="apply", apply_id=found.apply_id
            )
        finish(root, found.apply_id)


class DiffExecutor(Executor):
    """Applies an approved Diff artifact, or a bare patch file."""

    name = "diff_executor"
    artifact_type = "Diff"


class ScaffoldExecutor(Executor):
    """Creates the files of an approved ScaffoldPlan. With `strict`, one that exists is an error."""

    name = "scaffold_executor"
    artifact_type = "ScaffoldPlan"

    def __init__(self, approval_check: ApprovalCheck | None = None, *, strict: bool = False) -> None:
        super().__init__(approval_check)
        self._strict = strict

    def _prepare(self, root: Path, envelope: Envelope, log: Log) -> Prepared:
        if self._strict and isinstance(envelope.payload, ScaffoldPlan):
            envelope.payload.strict = True
        return super()._prepare(root, envelope, log)


class RefactorExecutor(Executor):
    """Runs an approved RefactorPlan."""

    name = "refactor_executor"
    artifact_type = "RefactorPlan"


def _read(path: Path) -> bytes:
    try:
        limits.enforce(path.stat().st_size, limits.MAX_DOCUMENT_BYTES, f"bytes in {path.name}")
        return path.read_bytes()
    except OSError as error:
        raise ExecutorArtifactError(f"Cannot read the artifact {path}: {error.strerror}.") from error


def _locate(artifact_path: Path, root: Path) -> Path:
    """Resolve a relative path against the current folder, or else against the repository."""
    path = Path(artifact_path)
    return path.absolute() if path.exists() else root / path


def _relative(path: Path, root: Path) -> str:
    return str(path.relative_to(root) if path.is_relative_to(root) else path)
