"""How fast a browser step is: `python -m benchmarks.browser_steps [--mcp PROGRAM]`.

A step is an action, the page's DOM and a PNG of the viewport. Three sides take the same steps in turn, on
the same Chromium and the same page (a form above a 200-row table), and each result is checked:

- ours: one request to a running server's HTTP API, which also stores the step, its image and its log;
- plain Playwright in this process on its default settings: the action, `content()` and `screenshot()`;
- @playwright/mcp over stdio with its settle wait and snapshots off: the action, an evaluation that returns
  the DOM, and a screenshot. It is fetched with npx unless `--mcp` names the program.

A round opens the page, then types and clicks three times each. The figure is the sum of each action's
median time, weighted as in a round; the medians are printed too.
"""

import argparse
import itertools
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from playwright.sync_api import sync_playwright

from benchmarks.browser_page import PAGE
from executor.browser.discovery import find_browser, install_hint
from tests.executor.browser.site import Site
from tests.support.installation import Installation

ROUNDS = 15
ROUND = ["open", *["type", "click"] * 3]
#: Between sides, so that what one tidies up afterwards does not slow the next.
PAUSE_SECONDS = 0.5
TARGETS = {"Playwright": 1.3, "@playwright/mcp": 2.0}
MCP_PACKAGE = "@playwright/mcp@0.0.86"

#: Takes an action and its URL or text, and returns the DOM.
Side = Callable[[str, str], str]


@contextmanager
def ours(folder: Path, site: Site) -> Iterator[Side]:
    """A session on a real server."""
    installation = Installation(folder / "home")
    try:
        installation.up()
        api = installation.client(installation.token("bench", "reviewer"))
        opened = api.post("/sessions", json={"hosts": [site.host], "screenshots": {"fullPage": False}})
        path = f"/sessions/{opened.raise_for_status().json()['sessionId']}/commands"

        def step(action: str, value: str) -> str:
            name, parameters = {
                "open": ("OPEN_PAGE", {"url": value}),
                "type": ("INPUT_TEXT", {"selector": "#note", "text": value}),
                "click": ("CLICK_ELEMENT", {"selector": "#save"}),
            }[action]
            reply = api.post(path, json={"action": name, "parameters": parameters}).json()
            assert reply["success"] and reply["screenshotId"], reply.get("error")
            return str(reply["dom"])

        yield step
    finally:
        installation.stop()


@contextmanager
def plain(browser: str) -> Iterator[Side]:
    """Playwright as its documentation uses it."""
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=browser).new_page()

        def step(action: str, value: str) -> str:
            if action == "open":
                page.goto(value)
            elif action == "type":
                page.locator("#note").fill(value)
            else:
                page.locator("#save").click()
            dom = page.content()
            assert page.screenshot()
            return dom

        yield step


@contextmanager
def mcp(program: list[str], browser: str, folder: Path) -> Iterator[Side]:
    """The MCP server, spoken to in bare JSON-RPC so that no client library slows it down."""
    options = (
        "--headless --isolated --no-sandbox --snapshot-mode none --timeout-settle 0 --viewport-size 1280x720"
    )
    command = [*program, *options.split(), "--executable-path", browser, "--output-dir", str(folder / "mcp")]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, cwd=folder
    ) as server:
        numbers = itertools.count()

        def request(method: str, **params: object) -> Any:
            assert server.stdin and server.stdout
            message = {"jsonrpc": "2.0", "id": next(numbers), "method": method, "params": params}
            print(json.dumps(message), file=server.stdin, flush=True)
            result = next(reply for reply in map(json.loads, server.stdout) if "result" in reply)["result"]
            assert not result.get("isError"), result
            return result

        def call(tool: str, **arguments: object) -> Any:
            return request("tools/call", name=f"browser_{tool}", arguments=arguments)["content"]

        def step(action: str, value: str) -> str:
            if action == "open":
                call("navigate", url=value)
            elif action == "type":
                call("type", target="#note", text=value)
            else:
                call("click", target="#save")
            dom = call("evaluate", function="() => document.documentElement.outerHTML")[0]["text"]
            assert call("take_screenshot", type="png", scale="css")[-1]["type"] == "image"
            return str(dom)

        request(
            "initialize",
            protocolVersion="2025-06-18",
            capabilities={},
            clientInfo={"name": "bench", "version": "1"},
        )
        yield step


def measure(sides: dict[str, Side], url: str) -> dict[str, dict[str, float]]:
    """Each side's median milliseconds for each action. The first round warms up and does not count."""
    times: dict[str, dict[str, list[float]]] = {name: defaultdict(list) for name in sides}
    for number in range(ROUNDS + 1):
        for name, step in sides.items():
            time.sleep(PAUSE_SECONDS)
            for position, action in enumerate(ROUND):
                start = time.perf_counter()
                dom = step(action, url if action == "open" else f"note {number}.{position}")
                if number:
                    times[name][action].append(1000 * (time.perf_counter() - start))
                assert (f"Saved note {number}.{position - 1}" if action == "click" else "Green tea") in dom
    return {
        name: {action: statistics.median(ms) for action, ms in own.items()} for name, own in times.items()
    }


def main() -> int:
    """Print the figures; 1 if a target is missed."""
    parser = argparse.ArgumentParser(description="How fast a browser step is.")
    parser.add_argument("--mcp", help="an installed playwright-mcp program")
    chosen = parser.parse_args().mcp
    if not (browser := find_browser()):
        sys.exit(install_hint())
    with ExitStack() as stack:
        folder, site = Path(stack.enter_context(tempfile.TemporaryDirectory())), stack.enter_context(Site())
        program = [chosen] if chosen else ["npx", "--yes", MCP_PACKAGE]
        sides = {
            "Playwright": stack.enter_context(plain(browser.path)),
            "@playwright/mcp": stack.enter_context(mcp(program, browser.path, folder)),
            "ours": stack.enter_context(ours(folder, site)),
        }
        medians = measure(sides, site.page(PAGE))
    steps = {name: statistics.mean(own[action] for action in ROUND) for name, own in medians.items()}
    for name, own in medians.items():
        print(
            f"{name:16}{steps[name]:6.1f} ms a step  ({', '.join(f'{a} {ms:.1f}' for a, ms in own.items())})"
        )
    for name, target in TARGETS.items():
        print(f"{steps[name] / steps['ours']:.2f} times as fast as {name} (target {target})")
    return int(any(steps[name] / steps["ours"] < target for name, target in TARGETS.items()))


if __name__ == "__main__":
    sys.exit(main())
