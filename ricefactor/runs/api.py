"""API routes for runs."""

from typing import Annotated, Any
from uuid import UUID

from ninja import Query, Router

from ricefactor.lib.schemas import Page
from ricefactor.runs.actions import await_run, cancel_run, find_run
from ricefactor.runs.models import Run
from ricefactor.runs.schemas import LogOut, RunOut
from ricefactor.runs.tail import read_lines
from ricefactor.web.api import MAX_WAIT, ApiRequest, Limit, Wait, paginate

router = Router(tags=["Runs"])


@router.get("/runs", response=Page[RunOut])
def list_runs(
    request: ApiRequest,
    limit: Limit,
    status: Run.Status | None = None,
    subject_id: UUID | None = None,
    cursor: str = "",
) -> dict[str, Any]:
    """Newest first, without their logs."""
    wanted = {"status": status, "subject_id": subject_id}
    runs = Run.objects.visible_to(request.auth).filter(**{k: v for k, v in wanted.items() if v})
    return paginate(runs.select_related("repository"), lambda r: RunOut.of(r, with_logs=False), cursor, limit)


@router.get("/runs/{id}", response=RunOut)
def get_run(request: ApiRequest, id: str, wait: Wait) -> RunOut:
    """With `wait`, the reply is held while the run is queued or running."""
    return RunOut.of(await_run(find_run(request.auth, id), min(wait, MAX_WAIT)))


@router.get("/runs/{id}/logs", response=LogOut)
def get_run_log(
    request: ApiRequest, id: str, after: Annotated[int, Query(0, ge=0, lt=2**31)]
) -> dict[str, Any]:
    """Up to 2,000 lines after line `after`. The WebSocket `/ws/runs/{id}?after=SEQ` streams the same."""
    run = find_run(request.auth, id)
    return {"lines": read_lines(run.pk, after), "line_count": run.line_count, "status": run.status}


@router.post("/runs/{id}/cancel", response=RunOut)
def cancel(request: ApiRequest, id: str) -> RunOut:
    """Fail a queued run, or ask a running one to stop."""
    run = find_run(request.auth, id)
    cancel_run(request.auth, run)
    return RunOut.of(run)
