"""A person at a session's mouse and keyboard, and the frames that people watch."""

import asyncio
import contextlib
import copy
import math
from typing import Any

from playwright.async_api import Error, Page

from executor.browser import masking
from executor.browser.commands import Gesture
from executor.browser.entries import Entries
from executor.browser.fields import read_form
from executor.browser.redaction import Redactor
from executor.browser.scripts import script
from executor.browser.session import Session
from executor.browser.variables import escape

_SECONDS = 5
_QUALITY = 70
# A pointer that moves further than this between press and release makes a drag, not a click.
_DRAG_PIXELS = 8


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
        self._tabs = len(session.tabs.listing())
        session.events.muted = private

    @property
    def entered(self) -> set[str]:
        """The values that are hidden because this person entered them."""
        return self._entries.values

    async def act(self, gesture: Gesture) -> dict[str, Any] | None:
        """Pass a gesture to the page. Returns the command that repeats it, if it completes one.

        A command that types a password has `"secret": True`, and its caller must not store it as it is.
        """
        self._session.touch()
        command = None
        with contextlib.suppress(Error, TimeoutError):  # Such as a key that Playwright does not know.
            page = (await self._session.tabs.get()).page
            if gesture.kind == "key" and len(gesture.text) == 1:
                gesture = gesture.replace(kind="text")
            is_secret = gesture.kind in ("text", "key", "down") and await self._anticipate(page, gesture)
            async with asyncio.timeout(_SECONDS):
                command = await self._give(page, gesture)
            if command and is_secret:
                command["secret"] = True
            if gesture.kind in ("text", "key", "up"):
                self._entries.see(await read_form(page))
                self._hide_at_once()
        return command

    async def follow_tabs(self) -> None:
        """Make a new pop-up the active tab, since a person sees only that one."""
        tabs = self._session.tabs
        if (count := len(tabs.listing())) > self._tabs:
            tabs.active = await tabs.get(-1)
        self._tabs = count

    async def leave(self) -> None:
        """From now on pages are reported again, without what was entered."""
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
