"""Which refactor operations are supported for which language, with a project's own override."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, ValidationError, field_validator, model_validator

from executor.code.artifacts import RefactorOperation, describe_problems
from executor.code.documents import load_document
from executor.code.errors import ExecutorCapabilityError, ExecutorError, UnsupportedOperationError
from executor.code.languages import SUFFIXES
from executor.code.paths import OVERRIDE_PATH

Support = bool | Literal["partial"]
Table = dict[str, dict[str, Support]]


class _Language(BaseModel):
    model_config = ConfigDict(extra="allow")

    operations: dict[str, Support]

    @model_validator(mode="after")
    def _nothing_misplaced(self) -> Self:
        for name, value in (self.model_extra or {}).items():
            if isinstance(value, bool) and "_" in name.replace("-", "_"):
                raise ValueError(f"{name} must be indented under operations")
        return self

    @field_validator("operations", mode="before")
    @classmethod
    def _three_values(cls, operations: object) -> object:
        for name, value in operations.items() if isinstance(operations, dict) else ():
            if not isinstance(value, bool) and value not in ("partial", "yes", "no", "on", "off"):
                raise ValueError(f"{name} must be true, false or partial")
        return operations


class _Registry(BaseModel):
    languages: dict[str, _Language]


class CapabilityRegistry:
    """The bundled table, with each entry that the project's override names replaced."""

    def __init__(self, project_root: Path | None = None) -> None:
        self._table = {language: dict(operations) for language, operations in _bundled().items()}
        override = Path(project_root) / OVERRIDE_PATH if project_root else None
        self.overridden = bool(override and override.exists())
        if override and self.overridden:
            for language, operations in _read(override, OVERRIDE_PATH).items():
                _require_known(language, {*SUFFIXES, *_bundled()}, "language")
                for operation in operations:
                    _require_known(operation, _bundled()["python"], "operation")
                self._table.setdefault(language, {}).update(operations)

    def table(self) -> Table:
        """Every language's operations."""
        return {language: dict(operations) for language, operations in self._table.items()}

    def support(self, operation: str, language: str) -> Support:
        """What the registry says: true, false or "partial". What it does not list is false."""
        return self._table.get(language.lower(), {}).get(operation, False)

    def check_capability(self, operation: str, language: str) -> bool:
        """Whether the operation is fully supported. Partial support counts as none."""
        return self.support(operation, language) is True

    def require(self, operation: str, language: str) -> None:
        """Refuse an operation that is not fully supported, naming those that are."""
        if self.check_capability(operation, language):
            return
        known = self._table.get(language.lower(), {})
        supported = ", ".join(name for name, value in known.items() if value is True) or "nothing"
        partial = " (partial support counts as none)" if self.support(operation, language) else ""
        source = f" The project overrides the registry in {OVERRIDE_PATH}." if self.overridden else ""
        raise UnsupportedOperationError(
            f"{operation} is not supported for {language}{partial}. Supported: {supported}.{source}"
        )


def check_all_capabilities(
    operations: Iterable[RefactorOperation], language: str, registry: CapabilityRegistry
) -> list[str]:
    """A sentence for each operation that is not fully supported for the language."""
    refused = (step for step in operations if not registry.check_capability(step.type, language))
    return [f"{step.type} not supported for {language}" for step in refused]


def _require_known(name: str, known: Collection[str], kind: str) -> None:
    """Refuse an unknown name, since a misspelling would leave allowed what was meant to be forbidden."""
    if name not in known:
        close = get_close_matches(name, known, n=1)
        advice = f"Did you mean {close[0]}?" if close else f"Use one of: {', '.join(sorted(known))}."
        raise ExecutorCapabilityError(f"{OVERRIDE_PATH} names the unknown {kind} {name[:80]}. {advice}")


@cache
def _bundled() -> Table:
    return _read(Path(__file__).with_name("capability_registry.yaml"), "the bundled capability registry")


def _read(path: Path, name: str) -> Table:
    try:
        registry = _Registry.model_validate(load_document(path.read_bytes(), name) or {"languages": {}})
    except ValidationError as error:
        raise ExecutorCapabilityError(f"{name} is not valid. {describe_problems(error)}") from None
    except (ExecutorError, OSError) as error:
        raise ExecutorCapabilityError(str(error)) from error
    return {language.lower(): entry.operations for language, entry in registry.languages.items()}
