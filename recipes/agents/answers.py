"""What each role answers, and how that is found in an agent's output."""

from typing import Annotated, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ValidationError

from executor.agents.base import find_object
from executor.text import storable
from recipes.state import Part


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
