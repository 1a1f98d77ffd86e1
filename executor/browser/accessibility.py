"""A page's accessibility violations, as axe-core finds them."""

from importlib.resources import files

from playwright.async_api import Error

from executor.browser.tabs import Tab

# The package's own module reads this file in the locale's encoding, which fails where that is ASCII.
_AXE = files("axe_playwright_python").joinpath("axe.min.js").read_text(encoding="utf-8")
_RUN = """axe.run({resultTypes: ["violations"], iframes: false, preload: false,
                  runOnly: ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa"]})
  .then(({violations}) => violations.map((v) => [`${v.help} (${v.id}, ${v.impact})`, v.nodes.length]))"""


async def violations(tab: Tab) -> dict[str, int]:
    """How many elements break each WCAG A or AA rule. Only Chromium can tell.

    axe runs beside the page's scripts and apart from them, so neither they nor a paused clock can stop it.
    """
    if tab.devtools is None:
        raise Error("only Chromium can check it")
    world = await tab.devtools.send("Page.createIsolatedWorld", {"frameId": tab.main_frame_id})
    request = {"contextId": world["executionContextId"], "awaitPromise": True, "returnByValue": True}
    reply = await tab.devtools.send("Runtime.evaluate", {**request, "expression": f"{_AXE};{_RUN}"})
    if fault := reply.get("exceptionDetails"):
        raise Error(fault.get("exception", {}).get("description", fault["text"]))
    return dict(reply["result"]["value"])
