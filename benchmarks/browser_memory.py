"""How much memory sessions take: `python -m benchmarks.browser_memory`. Linux only.

Memory is the proportional set size (PSS) of a process tree, which counts shared pages once.

Ten sessions. A real server opens ten sessions, each on the same page with a screenshot taken; the figure
is all that its tree has grown by. Beside it, plain Playwright launches ten browsers of the same Chromium
build with one such page each, weighed the same way. With the headless shell, which is the lightest build,
this is the hardest comparison; set RICEFACTOR_BROWSER_PATH to try a full Chromium.

Flatness. The server opens, uses and closes 200 sessions. Its tree is weighed after the 50th, when caches
are warm, and after every 50 more. Flat means that it has grown by at most 10% since the 50th. This part adds
up resident sizes, since a PSS moves whenever another program starts to share the browser's libraries.
"""

import sys
import tempfile
from contextlib import suppress

import httpx
import psutil

from benchmarks.browser_page import PAGE
from executor.browser.discovery import find_browser, install_hint
from tests.executor.browser.site import Site
from tests.support.installation import Installation

SESSIONS = 10
CYCLES = 200
WORST_SHARE = 0.5
WORST_GROWTH = 1.1


def megabytes(root: psutil.Process, measure: str = "pss") -> float:
    """The memory of a process and its descendants."""
    total = 0
    for process in [root, *root.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            total += getattr(process.memory_full_info(), measure)
    return total / 2**20


def ten_browsers(path: str, url: str) -> float:
    """What ten separately launched browsers take."""
    before = megabytes(psutil.Process())
    from playwright.sync_api import sync_playwright  # Loading it counts, as it does for the server.

    with sync_playwright() as playwright:
        for _ in range(SESSIONS):
            page = playwright.chromium.launch(executable_path=path).new_page()
            page.goto(url)
            page.screenshot()
        return megabytes(psutil.Process()) - before


def visit(api: httpx.Client, site: Site, url: str) -> str:
    """Open a session on the page, and return the session's path."""
    opened = api.post("/sessions", json={"hosts": [site.host], "screenshots": {"fullPage": False}})
    path = f"/sessions/{opened.raise_for_status().json()['sessionId']}"
    assert api.post(f"{path}/commands", json={"action": "OPEN_PAGE", "parameters": {"url": url}}).json()[
        "success"
    ]
    return path


def main() -> int:
    """Print the figures; 1 if a target is missed."""
    if not (browser := find_browser()):
        sys.exit(install_hint())
    with tempfile.TemporaryDirectory() as home, Site() as site:
        # OCR is off, since a Tesseract process that happens to run would be weighed too.
        url, installation = site.page(PAGE), Installation(home, RICEFACTOR_OCR="false")
        separate = ten_browsers(browser.path, url)
        try:
            server = psutil.Process(installation.up().pid)
            api = installation.client(installation.token("bench", "reviewer"))
            api.get("/sessions").raise_for_status()
            idle = megabytes(server)
            paths = [visit(api, site, url) for _ in range(SESSIONS)]
            shared = megabytes(server) - idle
            print(f"Ten sessions {shared:.0f} MB, ten browsers {separate:.0f} MB: ", end="")
            print(f"{shared / separate:.2f} of it (target {WORST_SHARE})", flush=True)
            for path in paths:
                api.delete(path).raise_for_status()
            weights = []
            for cycle in range(1, CYCLES + 1):
                api.delete(visit(api, site, url)).raise_for_status()
                if cycle % 50 == 0:
                    weights.append(megabytes(server, "rss"))
        finally:
            installation.stop()
    growth = weights[-1] / weights[0]
    print(f"After 50 to {CYCLES} sessions: {', '.join(f'{mb:.0f}' for mb in weights)} MB: ", end="")
    print(f"{growth:.2f} times (target {WORST_GROWTH})")
    return int(shared / separate > WORST_SHARE or growth > WORST_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
