"""What each role answers, and how that is found in an agent's output."""

import json
import re
from contextlib import suppress
from typing import Annotated, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ValidationError

from executor.agents.base import find_object
from executor.text import storable
from recipes.state import Part

_TASK_ANSWER = re.compile(r'\{\s*"(?:title|summary|question|reply|give_up|cost_usd)"')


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
    unmet_criteria: list[str] = []


class Work(BaseModel):
    """The answer of a role that writes files."""

    summary: str = ""
    give_up: str | None = None


class TaskAnswer(BaseModel):
    """The answer to a task. An agent that gives no JSON has its last words taken as the summary."""

    title: str = ""
    summary: str = ""
    question: str = ""
    #: What it says to reviewers who commented. Unlike the summary, it stays out of the commit message.
    reply: str = ""

    def after(self, earlier: "TaskAnswer") -> "TaskAnswer":
        """This answer, with the earlier one's words where it has none."""
        words = {
            name: getattr(self, name) or getattr(earlier, name) for name in ("title", "summary", "reply")
        }
        return self.model_copy(update=words)


Answer = TypeVar("Answer", bound=BaseModel)


def read_answer(output: str, kind: type[Answer]) -> Answer:
    """Raises ValueError, with words for the agent and the user, when there is no usable answer."""
    if kind is Work:
        summary = (find_object(output, "summary") or {}).get("summary")
        return kind.model_validate({"summary": storable(str(summary or ""))})
    if kind is TaskAnswer:
        said = (
            find_object(output, "question")
            or find_object(output, "summary")
            or find_object(output, "reply")
            or {"summary": output[-4000:]}
        )
        return kind.model_validate(
            {key: storable(str(said.get(key) or "").strip(), 10_000) for key in kind.model_fields}
        )
    key = next(iter(kind.model_fields))
    found = find_object(output, key)
    if found is None:
        raise ValueError(f'its output holds no JSON object with "{key}"')
    try:
        return kind.model_validate(found)
    except ValidationError as error:
        first = error.errors()[0]
        raise ValueError(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from error


def without_answer(message: str) -> str:
    """Return a message of a task's agent without the JSON object that is its answer."""
    for start in reversed([each.start() for each in _TASK_ANSWER.finditer(message)][-5:]):
        with suppress(ValueError, RecursionError):
            end = json.JSONDecoder().raw_decode(message, start)[1]
            before, after = message[:start].rstrip(), message[end:].lstrip()
            if before.endswith(("```", "```json")) and before.count("```") % 2:
                before, after = before.rpartition("```")[0], after.removeprefix("```")
            return f"{before.rstrip()}\n\n{after.lstrip()}".strip()
    return message


def reason_to_give_up(output: str) -> str | None:
    """Why the agent will not go on, if it said so."""
    reason = (find_object(output, "give_up") or {}).get("give_up")
    return str(reason).strip() or None if reason else None
