"""Thresholds and limits of a build: the defaults, then recipes.toml, then the caller's overrides."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from recipes.errors import RecipeError
from recipes.parse.documents import line_at, read_document

FILE_NAME = "recipes.toml"

_Folder = Annotated[str, Field(pattern=r"^\w[\w-]*(/\w[\w-]*)*$")]


class Config(BaseModel):
    """What a repository may decide about its builds. The agent and the sandbox are not among it."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    max_components: int = Field(default=10, ge=1)
    max_requirements: int = Field(default=20, ge=1)
    max_functional_areas: int = Field(default=3, ge=1)
    max_test_fix_iterations: int = Field(default=5, ge=0)
    max_review_iterations: int = Field(default=3, ge=1)
    max_test_repairs: int = Field(default=2, ge=0)
    refactor: bool = False
    min_coverage: float = Field(default=80, ge=0, le=100)
    required_quality_gates: tuple[Literal["pyright", "ruff", "pytest"], ...] = ("pyright", "ruff", "pytest")

    source_root: _Folder = "src"
    tests_root: _Folder = "tests"
    parallel: int = Field(default=4, ge=1, le=64)

    max_build_seconds: float = Field(default=4 * 3600, gt=0)
    max_cost_usd: float = Field(default=25, gt=0)
    agent_seconds: float = Field(default=1200, gt=0)
    agent_retries: int = Field(default=3, ge=0)
    retry_seconds: float = Field(default=1, ge=0)
    gate_seconds: float = Field(default=300, gt=0)
    test_seconds: float = Field(default=30, gt=0)
    memory_mb: int = Field(default=4096, ge=256)
    mutants: int = Field(default=12, ge=0)
    mutation_seconds: float = Field(default=20, ge=0)


def load_config(root: Path, overrides: Mapping[str, object] | None = None) -> Config:
    """The settings for the recipes in `root`."""
    path = root / FILE_NAME
    text = read_document(path) if path.is_file() else ""
    try:
        return Config.model_validate({**tomllib.loads(text), **(overrides or {})})
    except tomllib.TOMLDecodeError as error:
        raise RecipeError(f"{path}: is not valid TOML: {error}") from error
    except ValidationError as error:
        first = error.errors()[0]
        key = str(first["loc"][0])
        unknown = f"is no setting; choose from {', '.join(Config.model_fields)}"
        problem = f"{key} {unknown}" if first["type"] == "extra_forbidden" else f"{key}: {first['msg']}"
        written = re.search(rf"^\W?{re.escape(key)}\b", text, re.MULTILINE)
        if written and key not in (overrides or {}):
            raise RecipeError.at(path, line_at(text, written.start()), problem) from error
        raise RecipeError(problem) from error
