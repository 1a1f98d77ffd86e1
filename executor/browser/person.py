"""A person at a session's mouse and keyboard, and the frames that people watch."""

import asyncio
import contextlib
import math
from typing import Any

from playwright.async_api import Error, Page

from executor.browser import masking
from executor.browser.commands import Gesture
from executor.browser.scripts import script
from executor.browser.session import Session
from executor.browser.variables import escape

_SECONDS = 5
_QUALITY = 70
#: A hand moves this much during a click.
_DRAG_PIXELS = 8
#: Hiding anything shorter would garble every page.
_SHORTEST_SECRET = 4


async def glance(session: Session) -> bytes | None:
    """The window as a JPEG, or None if it cannot be had just now."""
    with contextlib.suppress(Error, TimeoutError):
        async with asyncio.timeout(1):
            if not (tab := session.tabs.active):
                return None
            hidden = session.redactor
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
    """One turn at the controls. If it is `private`, what is typed becomes a secret of the session."""

    def __init__(self, session: Session, *, private: bool) -> None:
        self._session, self._private = session, private
        self._typed = [""]
        self._pressed: tuple[Gesture, str | None] | None = None
        self._tabs = len(session.tabs.listing())
        session.events.muted = private

    async def act(self, gesture: Gesture) -> dict[str, Any] | None:
        """Pass a gesture to the page. Returns the command that repeats it, if it completes one."""
        self._session.touch()
        with contextlib.suppress(Error, TimeoutError):  # Such as a key that Playwright does not know.
            async with asyncio.timeout(_SECONDS):
                return await self._give(gesture)
        return None

    async def follow_tabs(self) -> None:
        """A person sees only the active tab, so a pop-up becomes that."""
        tabs = self._session.tabs
        if (count := len(tabs.listing())) > self._tabs:
            tabs.active = await tabs.get(-1)
        self._tabs = count

    def leave(self) -> None:
        """From now on pages are reported again, without what was typed."""
        if self._private:
            texts = {*self._typed, "".join(self._typed)}
            self._session.redactor.learn(text for text in texts if len(text.strip()) >= _SHORTEST_SECRET)
        self._session.events.muted = False

    async def _give(self, gesture: Gesture) -> dict[str, Any] | None:
        page, text = (await self._session.tabs.get()).page, gesture.text
        match gesture.kind:
            case "text":
                self._typed[-1] += text
                await page.keyboard.type(text)
                return _command("TYPE_TEXT", text=escape(text))
            case "key":
                self._typed += [self._typed[-1][:-1] if text == "Backspace" else ""]
                await page.keyboard.press(text)
                return _command("PRESS_KEY", key=escape(text))
            case "wheel":
                await page.mouse.wheel(gesture.x, gesture.y)
                return _command("SCROLL", x=gesture.x, y=gesture.y)
        await page.mouse.move(gesture.x, gesture.y)
        if gesture.kind == "down":
            self._typed.append("")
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
        return None if self._private else await page.evaluate(script("pointed"), [gesture.x, gesture.y])


def _command(action: str, **parameters: object) -> dict[str, Any]:
    return {"action": action, "parameters": parameters}
