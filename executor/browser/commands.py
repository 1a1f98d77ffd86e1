"""The commands a session takes, and the check that one is well formed."""

from __future__ import annotations

import base64
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any, Literal, Self

from pydantic import Field, ValidationError, field_validator, model_validator

from executor.browser.actions import Action
from executor.browser.config import MAX_DOM_LENGTH, DialogPolicy, VariableName
from executor.browser.errors import BrowserError, Code
from executor.browser.schema import Document, explain

__all__ = ["Action", "Command", "Gesture", "Parameters", "parse_command"]

MAX_NESTED_STEPS = 100
MAX_UPLOAD_BYTES = 10 * 1024 * 1024


CONDITIONS = (Action.ASSERT_TEXT, Action.ASSERT_URL, Action.ASSERT_VISIBLE, Action.ASSERT_HIDDEN)
_SYNONYMS = {
    "OPEN": Action.OPEN_PAGE,
    "GOTO": Action.OPEN_PAGE,
    "NAVIGATE": Action.OPEN_PAGE,
    "CLICK": Action.CLICK_ELEMENT,
    "FILL": Action.INPUT_TEXT,
    "TYPE": Action.INPUT_TEXT,
    "SNAPSHOT": Action.GET_SNAPSHOT,
    "PRESS": Action.PRESS_KEY,
    "HOVER_ELEMENT": Action.HOVER,
    "SELECT": Action.SELECT_OPTION,
    "UPLOAD": Action.UPLOAD_FILE,
    "WAIT_FOR": Action.WAIT,
    "BACK": Action.GO_BACK,
    "FORWARD": Action.GO_FORWARD,
}


class Upload(Document):
    """A file for a page's file input. Its bytes come with the command, never from the worker's disk."""

    name: str = Field(pattern=r"^[^/\\\x00]{1,255}$")
    content: str | None = None
    content_base64: str | None = None
    mime_type: str | None = None

    @property
    def data(self) -> bytes:
        """The file's bytes."""
        if self.content is not None:
            return self.content.encode()
        return base64.b64decode("".join((self.content_base64 or "").split()), validate=True)

    @model_validator(mode="after")
    def _has_content(self) -> Self:
        if (self.content is None) == (self.content_base64 is None):
            raise ValueError("give either content or contentBase64")
        if len(self.data) > MAX_UPLOAD_BYTES:
            raise ValueError(f"a file may have at most {MAX_UPLOAD_BYTES:,} bytes")
        return self


class Parameters(Document):
    """The parameters of every action; each action reads those that it needs."""

    url: str | None = Field(None, min_length=1, max_length=32_768)
    selector: str | None = Field(None, min_length=1, max_length=8192)
    frame: str | None = Field(None, min_length=1, max_length=8192)
    text: str | None = None
    exact: bool | None = None
    variable_name: VariableName | None = None
    attribute: str | None = None
    value: str | None = None
    values: list[str] | None = None
    key: str | None = None
    files: list[Upload] | None = Field(None, max_length=20)
    x: int | None = Field(None, ge=-(10**7), le=10**7)
    y: int | None = Field(None, ge=-(10**7), le=10**7)
    button: Literal["left", "middle", "right"] | None = None
    click_count: int | None = Field(None, ge=1, le=3)
    to: str | None = Field(None, min_length=1, max_length=8192)
    width: int | None = Field(None, ge=200, le=3840)
    height: int | None = Field(None, ge=200, le=2160)
    script: str | None = Field(None, min_length=1, max_length=20_000)
    message: str | None = Field(None, min_length=1, max_length=500)
    duration: int | None = Field(None, ge=0, le=25_000)
    tab: int | None = None
    baseline: str | None = Field(None, min_length=1, max_length=200)
    threshold: float | None = Field(None, ge=0, le=1)
    condition: Command | None = None
    then: list[Command] | None = None
    otherwise: list[Command] | None = Field(None, alias="else")
    steps: list[Command] | None = Field(None, min_length=1)
    timeout: int | None = Field(None, ge=0, le=10**9)
    dialog: DialogPolicy | None = None
    prompt_text: str | None = None
    include_dom: bool | None = None
    max_dom_length: int | None = Field(None, ge=0, le=MAX_DOM_LENGTH)
    snapshot: bool | None = None

    @model_validator(mode="before")
    @classmethod
    def _reference_is_a_selector(cls, data: Any) -> Any:
        if isinstance(data, dict) and data.get("ref") and not data.get("selector"):
            data = {**data, "selector": f"ref={data['ref']}"}
            del data["ref"]
        return {} if data is None else data


class Command(Document):
    """One step: `{action, parameters}`, with an optional note for the reviewer."""

    action: Action
    parameters: Parameters = Field(default_factory=lambda: Parameters())
    description: str | None = Field(None, max_length=500)

    @field_validator("action", mode="before")
    @classmethod
    def _known_action(cls, value: object) -> Action:
        name = re.sub(r"(?<=[a-z])(?=[A-Z])|[ -]", "_", str(value).strip()).upper()
        if name not in Action.__members__ and name not in _SYNONYMS:
            raise ValueError(f"unknown action {str(value)[:40]!r}; use one of {', '.join(Action)}")
        return _SYNONYMS.get(name) or Action(name)

    @model_validator(mode="after")
    def _has_what_it_needs(self) -> Self:
        given = self._given()
        for need in self.action.needs:
            if given.isdisjoint(need):
                raise ValueError(f"{self.action} needs the parameter {' or '.join(need)}")
        if self.action is Action.CLICK_ELEMENT and len(given & {"x", "y"}) == 1:
            raise ValueError("a click at a position needs both x and y")
        if self.children and not self.action.holds_steps:
            raise ValueError(f"{self.action} takes no steps; use IF, BATCH or PARALLEL")
        if (condition := self.parameters.condition) and condition.action not in CONDITIONS:
            raise ValueError(f"a condition is one of {', '.join(CONDITIONS)}")
        if sum(1 for _ in self.walk()) > MAX_NESTED_STEPS + 1:
            raise ValueError(f"a command may hold at most {MAX_NESTED_STEPS} steps")
        return self

    def _given(self) -> set[str]:
        fields = Parameters.model_fields
        return {str(fields[name].alias) for name, value in self.parameters if value is not None}

    @property
    def warnings(self) -> list[str]:
        """One for each parameter that has no effect."""
        given = self._given()
        unused = given - self.action.takes
        if self.action is not Action.SCROLL and given.isdisjoint({"selector", "text"}):
            unused |= given & {"frame"}
        if "values" in given:
            unused |= given & {"value"}
        return [f"{self.action} does not use the parameter {name}" for name in sorted(unused)]

    @property
    def children(self) -> list[Command]:
        """The steps directly inside this one."""
        parameters = self.parameters
        return [*(parameters.steps or []), *(parameters.then or []), *(parameters.otherwise or [])]

    def walk(self) -> Iterator[Command]:
        """Yield this command and every step inside it."""
        yield self
        for child in self.children:
            yield from child.walk()


Parameters.model_rebuild()  # It refers to Command, so its fields are complete only now.


class Gesture(Document):
    """One input of a person. `x` and `y` are pixels of the window or, for `wheel`, the distance.

    `accept` and `dismiss` answer the `Question` with the number `question`. `text` is then what a prompt
    gets, and `option` the place of a drop-down's option in the question's list.
    """

    kind: Literal["down", "move", "up", "wheel", "text", "key", "accept", "dismiss"]
    question: int = 0
    option: int = Field(0, ge=0)
    x: int = Field(0, ge=-(10**5), le=10**5)
    y: int = Field(0, ge=-(10**5), le=10**5)
    button: Literal["left", "middle", "right"] = "left"
    count: int = Field(1, ge=1, le=3)
    text: str = Field("", max_length=8192, repr=False)


def parse_command(data: object, session_ids: Collection[object] = ()) -> Command:
    """Check `{action, parameters}`. Raise BrowserError, naming the field, if it is malformed.

    It may have a `sessionId` too, which must be one of `session_ids`.
    """
    if isinstance(data, Mapping) and "sessionId" in data and session_ids:
        if data["sessionId"] not in session_ids:
            raise BrowserError(Code.INVALID_COMMAND, "sessionId: it names another session than this one")
        data = {key: value for key, value in data.items() if key != "sessionId"}
    try:
        return Command.model_validate(data)
    except ValidationError as error:
        raise BrowserError(Code.INVALID_COMMAND, explain(error)) from None
