"""Repositories as the API, the command line and MCP show them."""

from typing import Self

from pydantic import BaseModel

from executor.code.testlock import TestLock
from ricefactor.repos.models import Repository


class RepositoryOut(BaseModel):
    name: str
    path: str

    @classmethod
    def of(cls, repository: Repository) -> Self:
        return cls(name=repository.name, path=repository.path)


class LockOut(BaseModel):
    locked: bool
    test_plan_id: str | None = None
    files: list[str] = []

    @classmethod
    def of(cls, lock: TestLock) -> Self:
        return cls(locked=True, test_plan_id=lock.test_plan_id, files=sorted(lock.files))
