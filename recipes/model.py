"""What a recipe says, once its files have been read."""

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from executor.browser.plan import BrowserPlan

Level = Literal["MUST", "SHOULD", "MAY"]


def digest_of(*values: object) -> str:
    """A SHA-256 of values that JSON can hold."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


@dataclass(frozen=True)
class Requirement:
    """One thing that the code must, should or may do."""

    id: str
    level: Level
    text: str

    def __str__(self) -> str:
        return f"{self.id} ({self.level}): {self.text}"


@dataclass(frozen=True)
class Component:
    """A module that the recipe promises, with the names it defines."""

    name: str
    path: str = ""
    exports: tuple[str, ...] = ()


@dataclass(frozen=True)
class Dependency:
    """A mention of another recipe, and where it was made."""

    name: str
    file: Path
    line: int
    required: bool = True


@dataclass(frozen=True)
class Acceptance:
    """A BrowserPlan that must pass against the built application, and the command that serves it."""

    serve: tuple[str, ...]
    plan: "BrowserPlan"


@dataclass(frozen=True)
class Recipe:
    """A specification of one Python package, or of a change to existing code."""

    name: str
    folder: Path
    documents: dict[str, str]  # Every file that was read, by name.
    requirements: tuple[Requirement, ...]
    functional_areas: tuple[str, ...] = ()
    components: tuple[Component, ...] = ()
    mentions: tuple[Dependency, ...] = ()
    dependencies: tuple[str, ...] = ()  # The mentions, resolved to the names of sibling recipes.
    python_packages: tuple[str, ...] = ()
    acceptance: Acceptance | None = None
    part_of: str | None = None  # The recipe that this one was split from.
    changes_code: bool = False  # It changes the repository's existing code, and is no package of its own.
    notices: tuple[str, ...] = field(default=(), compare=False)

    @property
    def digest(self) -> str:
        """Changes when, and only when, what the recipe asks for changes."""
        return digest_of(self.name, self.documents, [requirement.id for requirement in self.requirements])
