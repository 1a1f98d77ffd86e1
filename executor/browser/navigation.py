"""Actions that move between pages and tabs, and the wait until a page is usable."""

import asyncio
import contextlib
import re
import time
from collections.abc import Awaitable
from http import HTTPStatus
from urllib.parse import unquote, urljoin, urlsplit

from playwright.async_api import Error, Request, Response, TimeoutError as PlaywrightTimeout

from executor.browser.errors import BrowserError, Code
from executor.browser.events import UNSAFE_REDIRECT
from executor.browser.hosts import NO_HOSTS, HostPolicy, endpoint
from executor.browser.proxy import VERDICT_HEADER
from executor.browser.step import StepContext

_SLOW_SECONDS = 5
_LEAVE_MS = 2000
_NEWS_POLLS = 40
_SUPERSEDED = re.compile(
    r"interrupted by another navigation|ABORTED|Download is starting|navigation canceled"
)
DOCUMENT_ID = '(document[Symbol.for("ricefactor.id")] ??= Math.random())'
_STATE = f"""[document.readyState === "complete", {DOCUMENT_ID},
  document.readyState !== "loading" || Boolean(document.body?.innerText.trim())]"""


async def open_page(step: StepContext) -> None:
    """Go to a URL. A path is taken from the current page, or else from the session's first host."""
    url = _absolute(step, step.expand(step.given.url).strip())
    if url != "about:blank" and not step.session.policy.allows_url(url):
        raise _not_allowed(step, url)
    if step.tab.restless:
        await _leave(step)
    step.tab.departures.clear()
    step.tab.arrivals.clear()
    if not await _arrives(step, step.page.goto(url, wait_until="commit", timeout=_load_ms(step)), url):
        await _recover(step, url)


async def go_back(step: StepContext) -> None:
    """Go one page back in the tab's history."""
    await _navigate(step, step.page.go_back(wait_until="commit", timeout=_load_ms(step)), "the page before")


async def go_forward(step: StepContext) -> None:
    """Go one page forward in the tab's history."""
    await _navigate(step, step.page.go_forward(wait_until="commit", timeout=_load_ms(step)), "the next page")


async def reload(step: StepContext) -> None:
    """Load the current page again."""
    await _navigate(step, step.page.reload(wait_until="commit", timeout=_load_ms(step)), step.page.url)


async def new_tab(step: StepContext) -> None:
    """Open a tab, make it the active one, and go to the URL if there is one."""
    step.tab = step.session.tabs.active = await step.session.tabs.open()
    if step.given.url:
        await open_page(step)


async def switch_tab(step: StepContext) -> None:
    """Make the step's tab the active one."""
    step.session.tabs.active = step.tab
    await step.page.bring_to_front()


async def close_tab(step: StepContext) -> None:
    """Close the step's tab. The reply shows the tab that is active afterwards."""
    await step.page.close()


async def settle(step: StepContext) -> None:
    """Wait until the tab's document is usable. Images and fonts get a few seconds, and then a warning."""
    tab = step.tab
    if not tab.busy:
        return
    try:
        await asyncio.wait_for(tab.arrived.wait(), step.remaining_ms() / 1000)
    except TimeoutError:
        raise await _timed_out(step, "The next page") from None
    navigations = tab.navigations
    try:
        await _await_document(step)
    except Error:
        if tab.gone:
            raise
        return  # The document was replaced meanwhile, and the tab is still busy.
    tab.settled_at = navigations


async def _await_document(step: StepContext) -> None:
    grace = max(1, step.session.config.timeouts.resources)
    while True:
        complete, document, usable = await step.page.evaluate(_STATE)
        if complete or document == step.tab.stalled_document:
            return
        with contextlib.suppress(PlaywrightTimeout):
            await step.page.wait_for_load_state("load", timeout=min(grace, step.remaining_ms()))
            return
        # Judge by the state before the wait: a document that has only just appeared gets its own.
        if usable:
            step.tab.stalled_document = document
            step.session.events.warn(f"Parts of {step.page.url} are still loading; went on without them")
            return
        if step.remaining_ms() <= 1:
            raise await _timed_out(step, step.page.url)


async def _recover(step: StepContext, url: str) -> None:
    """Find out what became of a navigation that was cut short, and go again if the old page cancelled it."""
    tab = step.tab
    for _ in range(_NEWS_POLLS):  # The events that tell can come a moment after Playwright's error.
        request = _outcome(step, url)
        response = request.existing_response if request else None
        if request and not step.session.policy.allows_url(request.url):
            raise _not_allowed(step, request.url)
        if response and _address(response.url) in map(_address, tab.arrivals):
            _note_answer(step, response)
            return await settle(step)
        if response and response.status == HTTPStatus.NO_CONTENT:
            break
        if request and request.failure and len(tab.departures) > 1:
            break
        await step.session.pause(0.05)
    if len(tab.departures) <= (1 if request else 0):
        return await _cut_short(step, url)
    url = urljoin(request.url, f"#{urlsplit(url).fragment}") if request else url
    await _leave(step)
    return await _navigate(step, step.page.goto(url, wait_until="commit", timeout=_load_ms(step)), url)


async def _leave(step: StepContext) -> None:
    """Go to a blank page, where no script can start a navigation that would replace the step's."""
    async with step.tab.scripts_off():
        while step.page.url != "about:blank":
            try:
                await step.page.goto("about:blank", timeout=min(_LEAVE_MS, step.remaining_ms()))
            except Error as error:
                if step.remaining_ms() <= 1:
                    raise await _timed_out(step, "The next page") from error
                if not (isinstance(error, PlaywrightTimeout) or _SUPERSEDED.search(str(error))):
                    raise


def _outcome(step: StepContext, url: str) -> Request | None:
    """The last request, after redirects, of the tab's navigation to `url`."""
    request = next((one for one in step.tab.departures if _address(one.url) == _address(url)), None)
    while request and request.redirected_to:
        request = request.redirected_to
    return request


def _address(url: str) -> object:
    """Return the parts of a URL that stay the same when a browser normalises it."""
    parts = urlsplit(url)
    return endpoint(url), unquote(urljoin("/", parts.path)), unquote(parts.query)


async def _navigate(step: StepContext, navigation: Awaitable[Response | None], where: str) -> None:
    if not await _arrives(step, navigation, where):
        await _cut_short(step, where)


async def _cut_short(step: StepContext, where: str) -> None:
    step.session.events.warn(f"Going to {where} was cut short; check which page the tab shows")
    await settle(step)


async def _arrives(step: StepContext, navigation: Awaitable[Response | None], where: str) -> bool:
    """Wait for the new page. False if another navigation, a download or an empty answer came instead."""
    started = time.monotonic()
    try:
        response = await navigation
    except PlaywrightTimeout as error:
        raise await _timed_out(step, where) from error
    except Error as error:
        if not _SUPERSEDED.search(str(error)):
            raise await _failure(step, where, error) from error
        return False
    if response:
        _note_answer(step, response)
    await settle(step)
    if (seconds := time.monotonic() - started) > _SLOW_SECONDS:
        step.session.log.write("WARN", f"Page load took {seconds:.1f}s, exceeding threshold")
    return True


def _note_answer(step: StepContext, response: Response) -> None:
    verdict = response.headers.get(VERDICT_HEADER)
    if verdict == "blocked":
        raise _not_allowed(step, response.url)
    if verdict == "local-file":
        raise _local_file(response.url)
    if verdict == "unreachable":
        raise BrowserError(Code.NETWORK_ERROR, f"Could not connect to {response.url}", url=response.url)
    step.metadata["status"] = response.status


async def _failure(step: StepContext, where: str, error: Error) -> BrowserError:
    reason = re.search(r"net::ERR_\w+|(NS|SSL|SEC|MOZILLA_PKIX)_ERROR_\w+", str(error))
    if not reason:
        raise error
    # The browser now shows its error page, which would cut short the next command's navigation.
    with contextlib.suppress(Error):
        await step.page.wait_for_event("framenavigated", timeout=min(500, step.remaining_ms()))
    if UNSAFE_REDIRECT in reason[0]:
        return _local_file(where)
    requested = step.tab.requested_url
    if requested and not step.session.policy.allows_url(requested):
        return _not_allowed(step, requested)
    return BrowserError(Code.NETWORK_ERROR, f"Could not load {where}: {reason[0]}", url=where)


def _absolute(step: StepContext, url: str) -> str:
    hosts = step.session.config.hosts
    if url.startswith(("/", "?", "#", "./", "../")):
        home = _with_scheme(hosts[0]) if hosts else ""
        return urljoin(step.page.url if endpoint(step.page.url) else home, url)
    return url if re.match(r"[a-zA-Z][\w+.-]*:(?!\d+(/|\?|$))", url) else _with_scheme(url)


def _with_scheme(address: str) -> str:
    """Add a scheme as an address bar would: HTTP for localhost or a port other than 443, else HTTPS."""
    name, port = endpoint(f"https://{address}") or ("", 443)
    return f"{'https' if port == 443 and name != 'localhost' else 'http'}://{address}"


def _load_ms(step: StepContext) -> float:
    return min(step.given.timeout or step.remaining_ms(), step.remaining_ms())


def _not_allowed(step: StepContext, url: str) -> BrowserError:
    step.session.events.block(url)
    hosts = step.session.config.hosts
    reason = f"it reaches only {', '.join(hosts)}" if hosts else NO_HOSTS
    if HostPolicy(hosts).allows_url(url):
        reason = "that address is the dashboard's, or otherwise closed to sessions"
    message = f"This session may not open {url}: {reason}"
    return BrowserError(Code.HOST_NOT_ALLOWED, message, url=url, hosts=hosts)


def _local_file(url: str) -> BrowserError:
    message = f"{url} redirects to a local file, which no session may open"
    return BrowserError(Code.HOST_NOT_ALLOWED, message, url=url)


async def _timed_out(step: StepContext, where: str) -> BrowserError:
    await step.tab.interrupt()
    return BrowserError(Code.PAGE_LOAD_TIMEOUT, f"{where} did not load in time")
