"""Reads an existing project's files. Nothing here writes, and one damaged file does not hide the others."""

import difflib
import hashlib
import posixpath
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, TypeAdapter, ValidationError

from executor.code import (
    PAYLOADS,
    SYMLINK,
    ArtifactSchemaError,
    Envelope,
    ExecutorError,
    describe_problems,
    load_document,
    parse_envelope,
    read_state,
)
from executor.code.paths import APPROVALS_PATH, DIFFS_PATH, LOCK_PATH
from executor.code.testlock import TestLock, read_lock

INDEX_PATH = f"{DIFFS_PATH}/_index.json"

Moment = Annotated[datetime, AfterValidator(lambda time: time if time.tzinfo else time.replace(tzinfo=UTC))]


class Approval(BaseModel):
    """Someone's approval of an id. It does not say what the artifact held at the time."""

    artifact_id: str
    approved_by: str = "someone"
    approved_at: Moment | None = None


class _Approvals(BaseModel):
    approvals: list[Any]


class _StoredDiff(BaseModel):
    target_file: str | None = None
    content: str | None = None
    status: Annotated[
        Literal["pending", "approved", "rejected", "applied"], BeforeValidator(lambda s: str(s).lower())
    ]
    created_at: Moment | None = None
    plan_id: str | None = None
    path: str | None = None


@dataclass(frozen=True)
class Item:
    """An artifact or a stored diff. Its envelope always has an id."""

    path: str
    envelope: Envelope
    created_at: datetime | None
    title: str = ""


@dataclass(frozen=True)
class Problem:
    """A file, or an entry in one, that could not be used."""

    path: str
    message: str


@dataclass
class OldProject:
    """Everything that was read from the project, and the problems that were found."""

    items: list[Item] = field(default_factory=list)
    approvals: list[Approval] = field(default_factory=list)
    lock: TestLock | None = None
    problems: list[Problem] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @contextmanager
    def noting_damage(self, path: str, entry: str = "") -> Iterator[None]:
        """Turn a failure in the block into a problem with this file."""
        try:
            yield
        except ValidationError as error:
            self.problems.append(Problem(path, entry + describe_problems(error)))
        except (ExecutorError, OSError) as error:
            self.problems.append(Problem(path, entry + str(error)))


def read_project(root: Path) -> OldProject:
    """The project's artifacts, diffs, approvals and lock."""
    project = OldProject()
    for path in sorted(file.relative_to(root).as_posix() for file in root.glob("artifacts/*/*.json")):
        if not path.startswith("artifacts/_meta/"):
            with project.noting_damage(path):
                document = _document(root, path)
                if kind := _foreign_type(document):
                    project.warnings.append(f"{path} was left out, since a {kind} is not used here.")
                else:
                    project.items.append(_artifact(document, path))
    if (root / INDEX_PATH).exists():
        with project.noting_damage(INDEX_PATH):
            for key, entry in _document(root, INDEX_PATH).items():
                with project.noting_damage(INDEX_PATH, f"Diff {key}: "):
                    project.items.append(_diff(root, key, _StoredDiff.model_validate(entry)))
    if (root / APPROVALS_PATH).exists():
        with project.noting_damage(APPROVALS_PATH):
            for number, entry in enumerate(
                _Approvals.model_validate(_document(root, APPROVALS_PATH)).approvals, 1
            ):
                with project.noting_damage(APPROVALS_PATH, f"Approval {number}: "):
                    project.approvals.append(Approval.model_validate(entry))
    with project.noting_damage(LOCK_PATH):
        project.lock = read_lock(root)
    return project


def _read(root: Path, path: str) -> bytes:
    state = read_state(root, path)
    if state is None or state.mode == SYMLINK:
        raise ArtifactSchemaError(f"{path} is missing or is not a plain file. Links are not followed.")
    return state.data


def _document(root: Path, path: str) -> dict[str, Any]:
    document = load_document(_read(root, path), path)
    if not isinstance(document, dict):
        raise ArtifactSchemaError("It is empty, or is not a JSON object.")
    return document


def _foreign_type(document: dict[str, Any]) -> str:
    """Return the type of a valid artifact that we do not support. A misspelling of one of ours gives ""."""
    kind = document.get("artifact_type")
    if not isinstance(kind, str) or not re.fullmatch(r"[A-Za-z]{1,80}", kind):
        return ""
    close = difflib.get_close_matches(kind.lower(), [name.lower() for name in PAYLOADS], cutoff=0.75)
    return kind if not close and isinstance(document.get("payload"), dict) else ""


def _artifact(document: dict[str, Any], path: str) -> Item:
    envelope = parse_envelope(document)
    envelope.id = envelope.id or hashlib.sha256(path.encode(errors="surrogateescape")).hexdigest()[:32]
    try:
        return Item(path, envelope, TypeAdapter(Moment).validate_python(envelope.created_at))
    except ValidationError:
        return Item(path, envelope, None)


def _diff(root: Path, key: str, stored: _StoredDiff) -> Item:
    file = posixpath.join(DIFFS_PATH, posixpath.basename((stored.path or "").replace("\\", "/")))
    content = stored.content or _read(root, file).decode(errors="surrogateescape")
    target = (stored.target_file or "").replace("\\", "/").removeprefix(f"{root}/").removeprefix("./")
    envelope = {
        "artifact_type": "Diff",
        "id": key,
        "status": stored.status,
        "depends_on": [stored.plan_id] if stored.plan_id else [],
        "payload": {"patch": content, "files": [target] if target else []},
    }
    return Item(INDEX_PATH, parse_envelope(envelope), stored.created_at, f"Change {target}" if target else "")
