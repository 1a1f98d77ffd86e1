"""A person at a session's mouse and keyboard, and the frames that people watch."""

import asyncio
import contextlib
import copy
import itertools
import math
from collections.abc import Coroutine
from typing import Any

from playwright.async_api import Dialog, Error, Page

from executor.browser import masking
from executor.browser.commands import Gesture
from executor.browser.entries import Entries
from executor.browser.fields import read_form
from executor.browser.passwords import names_secret, names_user
from executor.browser.questions import DropDown, Question, drop_down_at, focused_drop_down
from executor.browser.redaction import Redactor
from executor.browser.scripts import script
from executor.browser.session import Session
from executor.browser.variables import escape

_SECONDS = 5
_QUALITY = 70
# A pointer that moves further than this between press and release makes a drag, not a click.
_DRAG_PIXELS = 8
# The gestures that open a drop-down which has the focus.
_OPENING = {
    ("text", " "),
    *(("key", key) for key in ("Space", "Enter", "F4", "Alt+ArrowDown", "Alt+ArrowUp")),
}


async def glance(session: Session, hidden: Redactor) -> bytes | None:
    """The window as a JPEG with the secrets of `hidden` painted over, or None if there is none now."""
    with contextlib.suppress(Error, TimeoutError):
        async with asyncio.timeout(1):
            if not (tab := session.tabs.active):
                return None
            boxes = await masking.secret_boxes(tab.page, hidden, in_document=False) if hidden else []
            async with session.picturing:
                if tab.camera:
                    data = await tab.camera.capture(format="jpeg", quality=_QUALITY, optimizeForSpeed=True)
                else:
                    data = await tab.page.screenshot(type="jpeg", quality=_QUALITY, caret="initial")
            if hidden and boxes != await masking.secret_boxes(tab.page, hidden, in_document=False):
                return None
            return await asyncio.to_thread(masking.paint, data, boxes) if boxes else data
    return None


class Person:
    """One period in which a person controls the browser.

    If it is `private`, pages report nothing meanwhile, and all that is entered is hidden afterwards, apart
    from user names and searches. If not, only passwords and the like are hidden, from the first key on.
    """

    def __init__(self, session: Session, *, private: bool) -> None:
        self._session, self._private = session, private
        self._entries = Entries(everything=private)
        #: The secrets from before this turn. The live view hides only those, so the person sees their typing.
        self.earlier_secrets = copy.copy(session.redactor)
        self._pressed: tuple[Gesture, str | None] | None = None
        #: A button's release that came while the dialog of its press was open.
        self._release: Gesture | None = None
        self._tabs = len(session.tabs.listing())
        #: What the page waits to be told. Until it is answered, other gestures do nothing.
        self.question: Question | None = None
        self._numbers, self._has_dialog = itertools.count(1), asyncio.Event()
        #: The gesture that a dialog holds up.
        self._held: asyncio.Task[None] | None = None
        #: Its command, once the page has had the gesture.
        self._command: dict[str, Any] | None = None
        #: The parameters with which its command gives the same answer.
        self._answers: dict[str, str] = {}
        session.events.muted, session.events.hold_dialog = private, self._hold

    @property
    def entered(self) -> set[str]:
        """The values that are hidden because this person entered them."""
        return self._entries.values

    async def act(self, gesture: Gesture) -> dict[str, Any] | None:
        """Pass a gesture to the page. Returns the command that repeats it, if it completes one.

        A command that types a password has `"secret": True`, and its caller must not store it as it is.
        """
        self._session.touch()
        question, is_answer = self.question, gesture.kind in ("accept", "dismiss")
        if question and is_answer and gesture.question == question.number:
            self.question = None
            if isinstance(question.source, DropDown):
                return await self._until_dialog(self._choose(question.source, gesture))
            await self._answer(question.source, gesture)
            command = await self._until_dialog()
            if self._pressed and self._release and not self.question:
                return await self._until_dialog(self._pass_on(self._release), self._answers)
            return command
        if question and gesture.kind == "up":
            self._release = gesture
        return None if question or is_answer else await self._until_dialog(self._pass_on(gesture))

    async def dismiss_questions(self) -> None:
        """Leave no dialog open, since it would hold up a command or the next person."""
        self._session.events.hold_dialog = None
        if self.question:
            await self.act(Gesture(kind="dismiss", question=self.question.number))
        self._session.events.hold_dialog = self._hold

    def _hold(self, dialog: Dialog) -> bool:
        """Keep a dialog for the person, unless a command is running or they have one to answer already."""
        if self._session.lock.locked() or self._has_dialog.is_set():
            return False
        self.question = Question(next(self._numbers), dialog)
        self._has_dialog.set()
        return True

    async def _until_dialog(
        self,
        work: Coroutine[Any, Any, dict[str, Any] | None] | None = None,
        answers: dict[str, str] | None = None,
    ) -> dict[str, Any] | None:
        """Start `work`, or go on with what was held up. Return its command, or None if a dialog opens."""
        if work:
            self._command, self._answers = None, answers or {}
            self._held = asyncio.create_task(self._complete(work))
        if not (held := self._held):
            return None
        opened = asyncio.create_task(self._has_dialog.wait())
        await asyncio.wait([held, opened], timeout=_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        opened.cancel()
        if self._has_dialog.is_set():
            return None
        self._held = None
        if not held.cancel():
            held.result()  # Raises what went wrong in it.
        if self._command:
            self._command["parameters"] |= self._answers
        return self._command

    async def _complete(self, work: Coroutine[Any, Any, dict[str, Any] | None]) -> None:
        """Give a gesture, and read what it entered. A dialog that opens just after it holds this up."""
        self._command = await work
        if self._command:
            with contextlib.suppress(Error):
                page = (await self._session.tabs.get()).page
                self._entries.see(await read_form(page))
                self._hide_at_once()
                if self._command["action"] == "CLICK_ELEMENT":  # Timers that the click set for now run first.
                    await page.evaluate("new Promise((resume) => setTimeout(resume))")

    async def _answer(self, dialog: Dialog, gesture: Gesture) -> None:
        self._has_dialog.clear()
        if dialog.type != "alert":
            self._answers["dialog"] = gesture.kind
        if dialog.type == "prompt" and gesture.kind == "accept":
            if (is_secret := names_secret(dialog.message)) or not names_user(dialog.message):
                self._entries.answer(gesture.text, is_secret=is_secret)
                self._hide_at_once()
            if not is_secret:
                self._answers["promptText"] = escape(gesture.text)
        with contextlib.suppress(Error):  # The page may have gone meanwhile.
            await (dialog.accept(gesture.text) if gesture.kind == "accept" else dialog.dismiss())

    async def _choose(self, drop_down: DropDown, gesture: Gesture) -> dict[str, Any] | None:
        if gesture.kind == "dismiss" or gesture.option >= len(drop_down.options):
            return None
        option = drop_down.options[gesture.option]
        with contextlib.suppress(Error):
            await drop_down.element.select_option(index=option["index"], force=True)
            command = _command("SELECT_OPTION", **drop_down.place, value=escape(option["value"]))
            words = (*drop_down.place.values(), option["value"])
            return None if any(any(self._session.redactor.spans(each)) for each in words) else command
        return None

    async def _pass_on(self, gesture: Gesture) -> dict[str, Any] | None:
        with contextlib.suppress(Error, TimeoutError):  # Such as a key that Playwright does not know.
            page = (await self._session.tabs.get()).page
            if gesture.kind == "key" and len(gesture.text) == 1:
                gesture = gesture.replace(kind="text")
            if await self._opens_drop_down(page, gesture):
                return None
            is_secret = gesture.kind in ("text", "key", "down") and await self._anticipate(page, gesture)
            if (command := await self._give(page, gesture)) and is_secret:
                command["secret"] = True
            return command
        return None

    async def _opens_drop_down(self, page: Page, gesture: Gesture) -> bool:
        """Ask the person to choose, if this key would open a drop-down."""
        with contextlib.suppress(Error):  # A frame may have gone, and the key must still reach the page.
            if (gesture.kind, gesture.text) in _OPENING and (drop_down := await focused_drop_down(page)):
                self.question = Question(next(self._numbers), drop_down)
                return True
        return False

    async def follow_tabs(self) -> None:
        """Make a new pop-up the active tab, since a person sees only that one."""
        tabs = self._session.tabs
        if (count := len(tabs.listing())) > self._tabs:
            tabs.active = await tabs.get(-1)
        self._tabs = count

    async def leave(self) -> None:
        """From now on pages are reported again, without what was entered."""
        await self.dismiss_questions()
        self._session.events.hold_dialog = None
        if tab := self._session.tabs.active:
            self._entries.see(await read_form(tab.page))
        self._session.redactor.learn_typed(self.entered)
        self._session.events.muted = False

    async def _anticipate(self, page: Page, gesture: Gesture) -> bool:
        """Note what a gesture is about to enter. Returns whether it types a secret."""
        entries, form = self._entries, await read_form(page)
        entries.see(form)
        if gesture.kind == "text":
            entries.expect(form, gesture.text)
        elif gesture.text == "Backspace":
            entries.erase()
        else:
            entries.interrupt(may_submit=gesture.kind == "down" or gesture.text.endswith(("Enter", "Tab")))
        self._hide_at_once()
        return gesture.kind == "text" and entries.counts(form)

    def _hide_at_once(self) -> None:
        if not self._private:
            self._session.redactor.set_unfinished(self.entered)

    async def _give(self, page: Page, gesture: Gesture) -> dict[str, Any] | None:
        match gesture.kind:
            case "text":
                await page.keyboard.type(gesture.text)
                return _command("TYPE_TEXT", text=escape(gesture.text))
            case "key":
                await page.keyboard.press(gesture.text)
                return _command("PRESS_KEY", key=escape(gesture.text))
            case "wheel":
                await page.mouse.wheel(gesture.x, gesture.y)
                return _command("SCROLL", x=gesture.x, y=gesture.y)
        await page.mouse.move(gesture.x, gesture.y)
        if gesture.kind == "down":
            self._release = None
            if gesture.button == "left" and (drop_down := await drop_down_at(page, gesture.x, gesture.y)):
                self.question = Question(next(self._numbers), drop_down)
                return None
            self._pressed = gesture, await self._pointed(page, gesture)
            await page.mouse.down(button=gesture.button, click_count=gesture.count)
        elif gesture.kind == "up" and self._pressed:
            (down, selector), self._pressed = self._pressed, None
            moved = math.dist((down.x, down.y), (gesture.x, gesture.y)) > _DRAG_PIXELS
            target = await self._pointed(page, gesture) if moved else None
            await page.mouse.up(button=down.button, click_count=down.count)
            if selector and target and target != selector:
                return _command("DRAG", selector=escape(selector), to=escape(target))
            where = {"selector": escape(selector)} if selector else {"x": down.x, "y": down.y}
            how = down.model_dump(include={"button"}, exclude_defaults=True)
            return _command(
                "CLICK_ELEMENT", **where, **how, **({"clickCount": down.count} if down.count > 1 else {})
            )
        return None

    async def _pointed(self, page: Page, gesture: Gesture) -> str | None:
        if self._private:
            return None
        selector: str | None = await page.evaluate(script("pointed"), [gesture.x, gesture.y])
        return None if any(self._session.redactor.spans(selector or "")) else selector


def _command(action: str, **parameters: object) -> dict[str, Any]:
    return {"action": action, "parameters": parameters}
