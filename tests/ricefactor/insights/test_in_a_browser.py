"""The Insights pages in Chromium: on a phone and a wide screen, in light and dark."""

from urllib.parse import urlsplit

from axe_playwright_python.sync_playwright import Axe
from django.contrib.staticfiles import finders
from playwright.sync_api import sync_playwright

from tests.ricefactor.insights.history import PERIOD, make_history
from tests.ricefactor.pages.site import launch


def test_the_pages_fit_a_phone_and_can_be_read_aloud(owner, teammate, agent, repo, signed_in):
    make_history(owner, teammate, agent, repo)
    paths = ("/insights/", "/insights/changes/", "/insights/waits/", "/insights/charges/")
    pages = {path: signed_in.get(path, PERIOD).text for path in paths}

    def serve(route):
        path = urlsplit(route.request.url).path
        if path in pages:
            return route.fulfill(body=pages[path], content_type="text/html")
        is_style = path.endswith(".css")
        return route.fulfill(path=finders.find(path.removeprefix("/static/"))) if is_style else route.abort()

    with sync_playwright() as playwright:
        page = launch(playwright).new_page()
        page.route("**/*", serve)
        for path in paths:
            page.goto(f"http://localhost{path}")
            for width, scheme in ((1280, "light"), (360, "dark")):
                page.set_viewport_size({"width": width, "height": 800})
                page.emulate_media(color_scheme=scheme)
                clipped = (
                    "[...document.querySelectorAll('html, .card')].filter(e => e.scrollWidth > e.clientWidth)"
                )
                assert page.evaluate(f"{clipped}.map(e => e.innerText)") == [], (path, width)
                if path == "/insights/":
                    found = Axe().run(page).response["violations"]
                    assert [each for each in found if each["impact"] in ("serious", "critical")] == []
