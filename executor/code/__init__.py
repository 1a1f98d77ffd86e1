"""The code executors: prepare a patch or a plan into one change, and apply it exactly."""

from importlib import import_module
from typing import TYPE_CHECKING

from executor.code.errors import (
    AlreadyAppliedError,
    AmbiguousContextError,
    ArtifactNotApprovedError,
    ArtifactSchemaError,
    ArtifactTypeError,
    BinaryFileError,
    ContextNotFoundError,
    ExecutorApplyError,
    ExecutorArtifactError,
    ExecutorCapabilityError,
    ExecutorError,
    ExecutorPreconditionError,
    FileAlreadyExistsError,
    FileNotFoundError,
    FileWriteError,
    GitApplyError,
    InvalidPathError,
    LimitExceededError,
    MalformedPatchError,
    NoChangesError,
    NotARepositoryError,
    PathEscapesRepoError,
    ProtectedPathError,
    RepositoryBusyError,
    StaleChangeError,
    TestsLockedError,
    UncommittedChangesError,
    UndeclaredFileError,
    UnsupportedOperationError,
)
from executor.code.port import ExecutionMode, ExecutionResult, ExecutorPort

if TYPE_CHECKING:
    from executor.code.audit import AuditLogger
    from executor.code.capabilities import CapabilityRegistry, check_all_capabilities
    from executor.code.pipeline import DiffExecutor, ScaffoldExecutor
    from executor.code.refactor import RefactorExecutor

__all__ = [
    "AlreadyAppliedError",
    "AmbiguousContextError",
    "ArtifactNotApprovedError",
    "ArtifactSchemaError",
    "ArtifactTypeError",
    "AuditLogger",
    "BinaryFileError",
    "CapabilityRegistry",
    "ContextNotFoundError",
    "DiffExecutor",
    "ExecutionMode",
    "ExecutionResult",
    "ExecutorApplyError",
    "ExecutorArtifactError",
    "ExecutorCapabilityError",
    "ExecutorError",
    "ExecutorPort",
    "ExecutorPreconditionError",
    "FileAlreadyExistsError",
    "FileNotFoundError",
    "FileWriteError",
    "GitApplyError",
    "InvalidPathError",
    "LimitExceededError",
    "MalformedPatchError",
    "NoChangesError",
    "NotARepositoryError",
    "PathEscapesRepoError",
    "ProtectedPathError",
    "RefactorExecutor",
    "RepositoryBusyError",
    "ScaffoldExecutor",
    "StaleChangeError",
    "TestsLockedError",
    "UncommittedChangesError",
    "UndeclaredFileError",
    "UnsupportedOperationError",
    "check_all_capabilities",
]

# These load on first use, so that importing an error costs next to nothing.
_LAZY = {
    "AuditLogger": "audit",
    "CapabilityRegistry": "capabilities",
    "check_all_capabilities": "capabilities",
    "DiffExecutor": "pipeline",
    "ScaffoldExecutor": "pipeline",
    "RefactorExecutor": "refactor",
}


def __getattr__(name: str) -> object:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)
