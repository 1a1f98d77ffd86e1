"""One browser process for each engine, shared by all sessions and started again after a crash."""

import asyncio
import contextlib
import os
import shutil
from pathlib import Path
from typing import Any

from playwright.async_api import Browser, BrowserContext, Playwright, async_playwright

from executor.browser.discovery import Installation, find_browser, install_hint
from executor.browser.errors import BrowserError, Code, headline
from executor.browser.hosts import HostPolicy
from executor.browser.proxy import HostFilter

_TETHER = Path(__file__).with_name("tether.sh")
_CHROMIUM_ARGUMENTS = [
    "--disable-gpu",
    "--disable-software-rasterizer",
    "--in-process-gpu",
    # Two processes fewer. This list replaces Playwright's, so it repeats its quicker way to capture.
    "--enable-features=NetworkServiceInProcess2,CDPScreenshotNewSurface",
    "--no-unsandboxed-zygote",
    # Full Chromium would send an autofill request for every form, which would be reported as blocked.
    "--autofill-server-url=about:blank",
    # QUIC and WebRTC speak UDP, which would pass the proxy by.
    "--disable-quic",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
]
# The others have every frame drawn whole before it is shown, so that two runs give the same pixels.
_STILL_IMAGES = [
    "--blink-settings=imageAnimationPolicy=2",
    "--disable-partial-raster",
    "--disable-checker-imaging",
    "--run-all-compositor-stages-before-draw",
]
_FIREFOX_PREFERENCES: dict[str, object] = {
    "network.proxy.allow_hijacking_localhost": True,
    "network.proxy.failover_direct": False,
    "network.proxy.allow_bypass": False,
    "network.dns.disablePrefetch": True,
    "network.http.http3.enable": False,
    "network.webtransport.enabled": False,
    "media.peerconnection.enabled": False,
    # Playwright never learns that a page has come back from the history cache.
    "browser.sessionhistory.max_total_viewers": 0,
    "fission.bfcacheInParent": False,
}
_DRIVER_ENVIRONMENT = {
    # Otherwise Playwright's screenshots wait for ever for a font that never loads.
    "PW_TEST_SCREENSHOT_NO_FONTS_READY": "1",
    # The driver only passes messages on, and Node's default young heap would cost 40 MB more.
    "NODE_OPTIONS": "--max-semi-space-size=2",
}
_INHERITED = (
    "PATH",
    "HOME",
    "TMPDIR",
    "LANG",
    "LC_",
    "TZ",
    "DISPLAY",
    "WAYLAND_",
    "XAUTH",
    "XDG_",
    "FONT",
    "LD_",
)


def proxy_settings(url: str) -> dict[str, str]:
    """Send everything through the proxy at `url`, loopback addresses included."""
    return {"server": url, "bypass": "<-loopback>"}


async def _start_driver() -> Playwright:
    """The driver's environment can only be set through this process's, so that is changed for a moment."""
    added = _DRIVER_ENVIRONMENT.keys() - os.environ.keys()
    os.environ.update({name: _DRIVER_ENVIRONMENT[name] for name in added})
    try:
        return await async_playwright().start()
    finally:
        for name in added:
            os.environ.pop(name, None)


class BrowserPool:
    """Hands out isolated contexts. Use it from one event loop."""

    def __init__(self, *, headless: bool, still_images: bool = False) -> None:
        #: Why Chromium runs without its own sandbox, if it does.
        self.unsandboxed = ""
        self._headless = headless
        self._still_images = still_images
        self._lock = asyncio.Lock()
        self._playwright: Playwright | None = None
        self._browsers: dict[str, Browser] = {}
        # What a browser asks for by itself, outside any session, goes to a filter that allows nothing.
        self._deny_all = HostFilter(HostPolicy())
        self._deny_all_url = ""

    async def new_context(self, engine: str, **options: Any) -> BrowserContext:
        """Open a context, starting the browser, and Playwright's driver, if need be."""
        async with self._lock:
            try:
                if engine in self._browsers and not await self._responds(self._browsers[engine]):
                    await self._discard(engine)
                if engine not in self._browsers:
                    self._browsers[engine] = await self._launch(engine)
                return await self._browsers[engine].new_context(**options)
            except BrowserError:
                raise
            except Exception as error:  # Playwright raises a bare Exception when its driver is gone.
                message = f"{engine} did not start: {headline(error)}"
                raise BrowserError(Code.BROWSER_LAUNCH_FAILED, message) from error

    async def close(self) -> None:
        """End every browser and the driver. The pool can be used again afterwards."""
        async with self._lock:
            for engine in list(self._browsers):
                await self._discard(engine)

    async def _responds(self, browser: Browser) -> bool:
        """A browser whose driver was killed still claims to be connected, so ask it something."""
        try:
            if browser.is_connected():
                await asyncio.wait_for(browser.unbind(), 10)
        except Exception:
            return False
        return browser.is_connected()

    async def _discard(self, engine: str) -> None:
        with contextlib.suppress(Exception):
            await asyncio.wait_for(self._browsers.pop(engine).close(), 10)
        for other, browser in list(self._browsers.items()):
            if not await self._responds(browser):
                del self._browsers[other]
        await self._stop_unused_driver()

    async def _stop_unused_driver(self) -> None:
        if self._playwright and not self._browsers:
            playwright, self._playwright = self._playwright, None
            await self._deny_all.close()
            with contextlib.suppress(Exception):
                await asyncio.wait_for(playwright.stop(), 10)

    async def _launch(self, engine: str) -> Browser:
        installation = find_browser(engine, headless=self._headless)
        if installation is None:
            raise BrowserError(Code.BROWSER_LAUNCH_FAILED, f"No {engine} was found. {install_hint(engine)}")
        if self._playwright is None:
            self._playwright = await _start_driver()
            self._deny_all_url = await self._deny_all.start()
        launcher = self._playwright[engine]
        options = self._launch_options(engine, installation)
        try:
            if engine == "chromium" and os.geteuid() == 0:
                self.unsandboxed = "Chromium has no sandbox of its own when root runs it."
            elif engine == "chromium":
                try:
                    return await launcher.launch(**options, chromium_sandbox=True)
                except Exception as error:  # It needs user namespaces, which many containers lack.
                    self.unsandboxed = f"Chromium's own sandbox did not start: {headline(error)}"
            return await launcher.launch(**options)
        except Exception:
            await self._stop_unused_driver()
            raise

    def _launch_options(self, engine: str, installation: Installation) -> dict[str, Any]:
        environment = {name: value for name, value in os.environ.items() if name.startswith(_INHERITED)}
        options: dict[str, Any] = {
            "executable_path": installation.path,
            "headless": self._headless,
            "proxy": proxy_settings(self._deny_all_url),
            "env": environment,
            "timeout": 60_000,
        }
        if engine == "chromium":
            options["args"] = _CHROMIUM_ARGUMENTS + (_STILL_IMAGES if self._still_images else [])
        if engine == "firefox":
            options["firefox_user_prefs"] = _FIREFOX_PREFERENCES | (
                {"image.animation_mode": "none"} if self._still_images else {}
            )
        if engine == "firefox" and not installation.from_playwright:
            options["channel"] = "moz-firefox"
            if shutil.which("setpriv") and os.access(_TETHER, os.X_OK):
                environment["RICEFACTOR_TETHERED"] = installation.path
                options["executable_path"] = _TETHER
        return options
