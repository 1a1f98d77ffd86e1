"""What each role answers, and how that is found in an agent's output."""

import json
import re
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ValidationError

from executor.text import storable
from recipes.state import Part

_MAX_TRIES = 500


def _severity(value: object) -> str:
    """A word that we do not know is never taken to mean that all is well."""
    word = str(value).strip().lower()
    return "suggestion" if word in ("suggestion", "minor", "nit", "low", "info", "warning") else "critical"


class Split(BaseModel):
    """The decomposer's answer."""

    recipes: list[Part]


class Issue(BaseModel):
    """One finding of the reviewer."""

    severity: Annotated[Literal["critical", "suggestion"], BeforeValidator(_severity)]
    file: str | None = None
    line: int | None = None
    message: str

    def __str__(self) -> str:
        place = ":".join(str(each) for each in (self.file, self.line) if each)
        return f"{place}: {self.message}" if place else self.message


class Review(BaseModel):
    """The reviewer's answer."""

    issues: list[Issue]


class Claim(BaseModel):
    """What the validator says of one requirement."""

    id: str
    satisfied: bool
    evidence: Annotated[list[str], BeforeValidator(lambda v: [v] if isinstance(v, str) else v or [])] = []


class Validation(BaseModel):
    """The validator's answer."""

    requirements: list[Claim]


class Work(BaseModel):
    """The answer of a role that writes files."""

    summary: str = ""
    give_up: str | None = None


Answer = TypeVar("Answer", bound=BaseModel)


def find_object(output: str, key: str) -> dict[str, Any] | None:
    """The last JSON object with this key, whatever chatter or code fences surround it."""
    if f'"{key}"' not in output:
        return None
    found, position = None, 0
    starts = [match.start() for match in re.finditer(r'\{\s*"', output)]
    failures = 0
    for start in starts:
        if start < position or failures > _MAX_TRIES:
            continue
        try:
            value, position = json.JSONDecoder().raw_decode(output, start)
        except (ValueError, RecursionError):
            failures += 1
            continue
        found = value if key in value else found
    return found


def read_answer(output: str, kind: type[Answer]) -> Answer:
    """Raises ValueError, with words for the agent and the user, when there is no usable answer."""
    if kind is Work:
        summary = (find_object(output, "summary") or {}).get("summary")
        return kind.model_validate({"summary": storable(str(summary or ""))})
    key = next(iter(kind.model_fields))
    found = find_object(output, key)
    if found is None:
        raise ValueError(f'its output holds no JSON object with "{key}"')
    try:
        return kind.model_validate(found)
    except ValidationError as error:
        first = error.errors()[0]
        raise ValueError(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from error


def reason_to_give_up(output: str) -> str | None:
    """Why the agent will not go on, if it said so."""
    reason = (find_object(output, "give_up") or {}).get("give_up")
    return str(reason).strip() or None if reason else None
