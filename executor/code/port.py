"""What every executor offers its caller."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from typing import Any, Literal, Protocol, runtime_checkable

Log = Callable[[str], None]


def no_log(line: str) -> None:
    """The `Log` of a caller who does not follow progress."""


class ExecutionMode(Enum):
    """Whether to produce the diff only, or also write it."""

    DRY_RUN = "dry_run"
    APPLY = "apply"


@dataclass
class ExecutionResult:
    """How an execution ended, with the diff files it saved and what it logged."""

    status: Literal["success", "failure"]
    diffs: list[Path] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    logs: list[str] = field(default_factory=list)

    @property
    def success(self) -> bool:
        """Whether the execution succeeded."""
        return self.status == "success"

    def to_dict(self) -> dict[str, Any]:
        """The result as JSON values."""
        diffs = [str(path) for path in self.diffs]
        return {"status": self.status, "diffs": diffs, "errors": self.errors, "logs": self.logs}


@runtime_checkable
class ExecutorPort(Protocol):
    """A stateless, deterministic tool that runs one kind of approved artifact."""

    def execute(self, artifact_path: Path, repo_root: Path, mode: ExecutionMode) -> ExecutionResult:
        """Run the artifact against the repository. Raises an `ExecutorError` to refuse."""
