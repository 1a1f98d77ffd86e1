"""A screenshot shows the page as the action left it, whether or not the tab has rested in between."""

import io
import time

import pytest
from PIL import Image

from executor.browser import camera


def corner(result):
    return Image.open(io.BytesIO(result.screenshot.data)).convert("RGB").getpixel((600, 600))


def test_every_screenshot_shows_its_own_step(browser):
    browser.show("<input oninput='document.documentElement.style.background = `rgb(${value} 0 0)`'>")

    for red in range(1, 30):
        assert corner(browser.run("INPUT_TEXT", selector="input", text=str(red))) == (red, 0, 0)


@pytest.mark.parametrize(("scheme", "colour"), [("light", (255, 255, 255)), ("dark", (18, 18, 18))])
def test_the_redraw_at_rest_never_shows(start, monkeypatch, scheme, colour):
    monkeypatch.setattr(camera, "_REST_SECONDS", 0)
    browser = start(color_scheme=scheme)
    browser.show("<meta name=color-scheme content='light dark'><p>No background of its own")

    for pause in range(12):
        time.sleep(pause / 500)
        assert corner(browser.run("GET_DOM")) == colour
