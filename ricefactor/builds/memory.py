"""The engine's state, kept in the database."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.conf import settings

from recipes import RecipeState, State, package_name
from ricefactor.builds.models import Build, RecipeMemory
from ricefactor.lib.db import release_connection
from ricefactor.repos.models import Repository


class SharedState(State):
    """A recipe that has no row yet is read from this machine's files, where format 1 kept it."""

    def __init__(self, repository: Repository) -> None:
        super().__init__(Path(settings.RICEFACTOR_HOME), repository.root)
        self._repository = repository

    def read(self, name: str) -> RecipeState:
        row = RecipeMemory.objects.filter(repository=self._repository, name=package_name(name)).first()
        release_connection()
        return RecipeState.model_validate_json(row.state) if row else super().read(name)

    @contextmanager
    def edit(self, name: str) -> Iterator[RecipeState]:
        state = self.read(name)
        yield state
        values = {"state": state.model_dump_json()}
        RecipeMemory.objects.update_or_create(values, repository=self._repository, name=package_name(name))
        release_connection()


def sessions_path() -> Path:
    """Where this machine keeps the sessions of tasks' agents. A task can go on without its own."""
    return Path(settings.RICEFACTOR_HOME) / "cache" / "agents"


def session_folder(build: Build) -> Path:
    """The folder of one task's session, marked as just used."""
    (folder := sessions_path() / str(build.pk)).mkdir(parents=True, exist_ok=True, mode=0o700)
    folder.touch()
    return folder
