"""Reads the text fields of the frame that has the keyboard's focus."""

import asyncio
import contextlib
from dataclasses import dataclass, field

from playwright.async_api import Error, Frame, Page

from executor.browser.passwords import names_secret, names_user
from executor.browser.schema import Document
from executor.browser.scripts import script

#: How long a frame may take to answer, in seconds.
_TIMEOUT_SECONDS = 5


class Field(Document):
    """A text field. `head` and `tail` are its text before and after the selection, where those are known."""

    number: int
    type: str
    label: str
    max_length: int
    value: str
    focused: bool
    head: str | None
    tail: str | None

    @property
    def is_secret(self) -> bool:
        """Whether it evidently takes a password, a PIN, a one-time code or the like."""
        return self.type == "password" or names_secret(self.label)

    @property
    def is_public(self) -> bool:
        """Whether it evidently takes a user name or a search, which pages repeat in links and headings."""
        return not self.is_secret and (self.type in ("email", "search") or names_user(self.label))

    def after_typing(self, text: str) -> list[str]:
        """Return what it may hold once `text` is typed. A number field does not tell where its caret is."""
        if self.max_length == len(text):
            return [text]
        if self.head is not None and self.tail is not None:
            return [self.head + text + self.tail]
        places = range(len(self.value) + 1) if self.type == "number" else [len(self.value)]
        return [self.value[:place] + text + self.value[place:] for place in places]


@dataclass(frozen=True)
class Form:
    """All the fields of one document. A form without a `document` could not be read."""

    document: str = ""
    fields: list[Field] = field(default_factory=list)

    @property
    def focused(self) -> Field | None:
        """The field that keys go to."""
        return next((each for each in self.fields if each.focused), None)


async def read_form(page: Page) -> Form:
    """Return the fields of the focused frame. Never raises."""
    with contextlib.suppress(Error, TimeoutError, ValueError):
        async with asyncio.timeout(_TIMEOUT_SECONDS):
            return await _read(page.main_frame)
    return Form()


async def _read(frame: Frame) -> Form:
    found = await frame.evaluate(script("fields"), False)
    if not found["inFrame"]:
        return Form(found["document"], [Field.model_validate(each) for each in found["fields"]])
    element = (await frame.evaluate_handle(script("fields"), True)).as_element()
    inner = await element.content_frame() if element else None
    return await _read(inner) if inner else Form()
