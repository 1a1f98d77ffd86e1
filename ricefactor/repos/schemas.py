"""Repositories as the API, the command line and MCP show them."""

from datetime import datetime
from typing import Any, Self

from pydantic import BaseModel, Field

from executor.code.testlock import TestLock
from ricefactor.repos.models import Repository

_REMOTES_ONLY: dict[str, Any] = {"exclude_if": lambda value: value is None}


class RepositoryOut(BaseModel):
    name: str
    path: str = Field(description="Empty for a remote.")
    url: str | None = Field(None, **_REMOTES_ONLY)
    branch: str | None = Field(None, description="Where its proposals go by default.", **_REMOTES_ONLY)
    git_url: str | None = Field(None, description="Where to clone it from us, and to push.", **_REMOTES_ONLY)
    fetch_error: str | None = Field(None, description="Why it could not be read last time.", **_REMOTES_ONLY)
    failing_since: datetime | None = Field(
        None, description="When the fetches began to fail.", **_REMOTES_ONLY
    )

    @classmethod
    def of(cls, repository: Repository) -> Self:
        remote = {"url": repository.url, "branch": repository.branch, "fetch_error": repository.fetch_error}
        known = {name: value or None for name, value in {**remote, "git_url": repository.git_url}.items()}
        return cls(
            name=repository.name, path=repository.path, failing_since=repository.failing_since, **known
        )


class LockOut(BaseModel):
    locked: bool
    test_plan_id: str | None = None
    files: list[str] = []

    @classmethod
    def of(cls, lock: TestLock) -> Self:
        return cls(locked=True, test_plan_id=lock.test_plan_id, files=sorted(lock.files))
