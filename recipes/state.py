"""What earlier builds left behind: decisions, results, and work that can be resumed."""

import fcntl
import os
import time
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, PlainSerializer, PlainValidator, ValidationError

from executor.code.change import Change
from recipes.errors import RecipeError
from recipes.files import Files
from recipes.layout import package_name
from recipes.model import digest_of
from recipes.report import RecipeReport

PackedChange = Annotated[
    Change,
    PlainValidator(lambda value: value if isinstance(value, Change) else Change.from_bytes(b64decode(value))),
    PlainSerializer(lambda change: b64encode(change.to_bytes()).decode()),
]


class Part(BaseModel):
    """A share of a recipe's requirements that is built as a recipe of its own."""

    name: str
    requirements: list[str]
    dependencies: list[str] = []


class Decomposition(BaseModel):
    """How a recipe was split. With no parts, the decision was to keep it whole."""

    digest: str
    parts: list[Part]


class Result(BaseModel):
    """The last output of a recipe that passed every stage."""

    digest: str
    inputs: dict[str, str]  # The stamp of each dependency's result.
    built_by: str
    delivered_by: str  # The latest build whose diff carried it.
    files: Files
    obsolete: list[str]  # Paths that it removes.
    feedback: list[str]  # Why earlier results were rejected.
    report: RecipeReport
    change: PackedChange | None = None  # In place of `files`, for a recipe that changes existing code.

    @property
    def stamp(self) -> str:
        """A digest of the result. When it changes, the recipes that depend on it are built again."""
        return digest_of(self.digest, self.change.digest if self.change else self.files)


class FrozenTests(BaseModel):
    """The tests as they stood after the red phase."""

    visible: Files
    held_out: Files
    ids: list[str]
    passed_early: list[str]  # They passed with no implementation, so they prove nothing.


class Checkpoint(BaseModel):
    """An unfinished recipe, as of its last completed agent call."""

    key: str
    build: str
    tests: FrozenTests
    report: RecipeReport
    #: Whether its rounds were used up. Only the same build then goes on from it.
    refused: bool = False
    #: Its visible tests, and its code.
    changes: list[PackedChange] = []
    #: A package's checkpoint from an earlier release has no `changes`. It has this, and `tests.visible`.
    source: Files | None = None


class RecipeState(BaseModel):
    """All that is remembered of one recipe in one repository."""

    version: Literal[1] = 1
    decomposition: Decomposition | None = None
    part_names: list[str] = []  # Of this split and of all earlier ones.
    result: Result | None = None
    checkpoint: Checkpoint | None = None
    last_failure: RecipeReport | None = None


class State:
    """One repository's store, under the data folder, where no agent can read it."""

    def __init__(self, home: Path, repo: Path) -> None:
        self.key = digest_of(str(repo.resolve()))[:16]
        self.folder = home / "recipes" / self.key

    def read(self, name: str) -> RecipeState:
        """Return what is stored of a recipe, which is an empty state for a new one."""
        path = self._path(name)
        try:
            return RecipeState.model_validate_json(path.read_bytes())
        except FileNotFoundError:
            return RecipeState()
        except ValidationError as error:
            problem = f"is damaged or from a later release; move it away to build {name} afresh"
            raise RecipeError(f"{path}: {problem}") from error

    @contextmanager
    def edit(self, name: str) -> Iterator[RecipeState]:
        """Store the changes made in the block, whole or not at all. Call it under `lock`."""
        state = self.read(name)
        yield state
        draft = self._path(name).with_suffix(".draft")
        with draft.open("w", encoding="utf-8") as file:
            file.write(state.model_dump_json())
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self._path(name))

    @contextmanager
    def lock(self, while_waiting: Callable[[], None]) -> Iterator[None]:
        """Hold the repository's build lock. `while_waiting` may raise to give up."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with (self.folder / "lock").open("w") as file:
            while True:
                try:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                except BlockingIOError:
                    while_waiting()
                    time.sleep(0.2)
            yield

    def _path(self, name: str) -> Path:
        return self.folder / f"{package_name(name)}.json"
