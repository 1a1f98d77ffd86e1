"""API routes for repositories."""

from typing import Any

from ninja import Router
from pydantic import BaseModel

from ricefactor.repos import actions
from ricefactor.repos.models import Repository
from ricefactor.repos.schemas import LockOut, RepositoryOut
from ricefactor.schemas import Page
from ricefactor.web.api import ApiRequest, Limit, paginate

router = Router(tags=["Repositories"])


class RepositoryIn(BaseModel):
    name: str
    path: str


class UnlockIn(BaseModel):
    reason: str


@router.get("/repos", response=Page[RepositoryOut])
def list_repositories(request: ApiRequest, limit: Limit, cursor: str = "") -> dict[str, Any]:
    """Those that the token can reach."""
    return paginate(Repository.objects.visible_to(request.auth), RepositoryOut.of, cursor, limit)


@router.post("/repos", response=RepositoryOut)
def add_repository(request: ApiRequest, body: RepositoryIn) -> RepositoryOut:
    """Register a git working tree on the server. Admins only."""
    return RepositoryOut.of(actions.add_repository(request.auth, body.name, body.path))


@router.get("/repos/{name}", response=RepositoryOut)
def get_repository(request: ApiRequest, name: str) -> RepositoryOut:
    """One repository."""
    return RepositoryOut.of(actions.find_repository(request.auth, name))


@router.post("/repos/{name}/lock", response=LockOut)
def lock_tests(request: ApiRequest, name: str) -> LockOut:
    """Refuse changes to test files from now on. Reviewers and admins."""
    return LockOut.of(actions.lock_tests(request.auth, actions.find_repository(request.auth, name)))


@router.post("/repos/{name}/unlock", response=LockOut)
def unlock_tests(request: ApiRequest, name: str, body: UnlockIn) -> LockOut:
    """Lift the test lock. Admins only."""
    actions.unlock_tests(request.auth, actions.find_repository(request.auth, name), body.reason)
    return LockOut(locked=False)
