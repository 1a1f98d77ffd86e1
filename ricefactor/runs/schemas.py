"""Runs as the API, the command line and MCP show them."""

from datetime import datetime
from typing import Any, Self
from uuid import UUID

from pydantic import BaseModel, Field

from ricefactor.lib.schemas import ErrorDetail
from ricefactor.runs.models import Run
from ricefactor.runs.tail import read_lines

_LOG_TAIL = 1_000


class RunOut(BaseModel):
    id: UUID
    kind: str
    title: str
    status: str = Field(description="queued, running, success or failure")
    outcome: str = Field(description="`status`, with cancelled and asked_a_question told apart from failure.")
    diffs: list[str]
    errors: list[str]
    error: ErrorDetail | None
    logs: list[str] = Field(description=f"The last {_LOG_TAIL} lines; /runs/{{id}}/logs has them all.")
    line_count: int
    waiting_reason: str = Field("", description="Why it cannot start or finish as things are.")
    result: dict[str, Any]
    repo: str | None
    subject_id: UUID | None
    created_at: datetime
    finished_at: datetime | None

    @classmethod
    def of(cls, run: Run, *, with_logs: bool = True) -> Self:
        lines = (
            read_lines(run.pk, run.line_count - _LOG_TAIL, _LOG_TAIL) if with_logs and run.line_count else []
        )
        return cls(
            id=run.id,
            kind=run.kind,
            title=run.title,
            status=run.status,
            outcome=run.outcome,
            diffs=run.diffs,
            errors=run.errors,
            error=ErrorDetail(code=run.error_code, message="\n".join(run.errors)) if run.errors else None,
            logs=[line["text"] for line in lines],
            line_count=run.line_count,
            waiting_reason=run.waiting_reason if with_logs else "",
            result=run.result,
            repo=run.repository.name if run.repository else None,
            subject_id=run.subject_id,
            created_at=run.created_at,
            finished_at=run.finished_at,
        )


class LogLineOut(BaseModel):
    seq: int
    level: str
    text: str


class LogOut(BaseModel):
    lines: list[LogLineOut]
    line_count: int
    status: str
