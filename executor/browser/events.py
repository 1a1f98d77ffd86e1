"""What pages did between two replies: dialogs, console errors, failed and blocked requests."""

import contextlib
from collections import defaultdict, deque
from collections.abc import Callable
from typing import Any

from playwright.async_api import (
    BrowserContext,
    ConsoleMessage,
    Dialog,
    Error,
    Page,
    Request,
    Response,
    WebError,
    WebSocket,
)

from executor.browser.hosts import HostPolicy, endpoint
from executor.browser.log import SessionLog
from executor.browser.redaction import Redactor

KINDS = ("dialogs", "blocked", "consoleErrors", "failedRequests", "downloads", "warnings")
_MAX_REQUESTS = 300
_MAX_ENTRIES = 100
_MAX_TEXT = 2000
# Chromium refuses a local file before there is any request, and says so only in the console.
_LOCAL_FILE_REFUSED = "Not allowed to load local resource: "
UNSAFE_REDIRECT = "ERR_UNSAFE_REDIRECT"
"""Chromium's word for a redirect to a local file. Inside HTTPS, only the address that redirected is known."""


class PageEvents:
    """Collects a bounded number of events of each kind, and answers dialogs so that none hangs."""

    def __init__(self, policy: HostPolicy, redactor: Redactor, log: SessionLog, dialogs: str) -> None:
        self._policy = policy
        self._redactor = redactor
        self._log = log
        self._dialog_policy = dialogs
        self._entries: dict[str, list[Any]] = defaultdict(list)
        self._tunnels: set[str] = set()
        self._dropped = 0
        self.requests: deque[dict[str, Any]] = deque(maxlen=_MAX_REQUESTS)
        self.keeps_downloads = False
        self.muted = False
        """While a person types in private nothing is noted, since a page may repeat what they type."""
        self.dialog_answers: dict[Page, tuple[str | None, str | None]] = {}
        """The policy and prompt text of the command that is running in each page."""
        self.hold_dialog: Callable[[Dialog], bool] | None = None
        """While a person is in control, it returns True for a dialog that they will answer."""

    def watch(self, context: BrowserContext) -> None:
        """Listen to every page of `context`."""
        context.on("dialog", self._answer)
        context.on("console", self._on_console)
        context.on("weberror", self._on_exception)
        context.on("requestfailed", self._on_failure)
        context.on("response", self._on_response)
        context.on("page", self._watch_page)

    def warn(self, message: str) -> None:
        """Put a warning in the next reply and in the log."""
        if self._add_text("warnings", message):
            self._log.write("WARN", message)

    def downloaded(self, name: str, url: str, size: int) -> None:
        """Report a file that was kept."""
        self._append("downloads", {"name": name, "url": url, "size": size})

    def thrown(self, message: str) -> None:
        """Report an exception that a page did not catch."""
        self._add("consoleErrors", type="exception", text=message)

    def block(self, url: str) -> None:
        """Report a request that the session was not allowed to make."""
        if self._add_text("blocked", url):
            self._log.write("WARN", f"Blocked a request to {url}")

    def block_at_proxy(self, target: str) -> None:
        """Report what the proxy refused. Of a tunnel it knows only the host, so a page's URL is better."""
        if "/" in target:
            self.block(target)
        elif len(self._tunnels) < _MAX_ENTRIES:
            self._tunnels.add(f"https://{target}/")

    def drain(self) -> dict[str, list[Any]]:
        """Return the events since the last call."""
        named = {endpoint(url) for url in self._entries["blocked"]}
        for url in sorted(self._tunnels):
            if endpoint(url) not in named:
                self.block(url)
        if self._dropped:
            self._entries["warnings"].append(f"{self._dropped} more page events were left out")
        entries, self._entries = self._entries, defaultdict(list)
        self._tunnels, self._dropped = set(), 0
        return {kind: entries[kind] for kind in KINDS}

    def _watch_page(self, page: Page) -> None:
        page.on("websocket", self._on_socket)
        if not self.keeps_downloads:
            page.on("download", lambda download: self.warn(f"A download was not saved: {download.url}"))

    async def _answer(self, dialog: Dialog) -> None:
        if self.hold_dialog and self.hold_dialog(dialog):
            return
        policy, text = self.dialog_answers.get(dialog.page, (None, None)) if dialog.page else (None, None)
        default = "accept" if dialog.type == "beforeunload" else self._dialog_policy
        accept = (policy or default) == "accept" or dialog.type == "alert"
        answer = "accepted" if accept else "dismissed"
        given = {} if dialog.type == "alert" else {"answer": answer}  # An alert offers no choice.
        if self._add("dialogs", type=dialog.type, message=dialog.message, **given):
            self._log.write("INFO", f"Dialog ({dialog.type}) {answer}: {dialog.message}")
        with contextlib.suppress(Error):  # The page may have gone meanwhile.
            await (
                dialog.accept(dialog.default_value if text is None else text) if accept else dialog.dismiss()
            )

    def _on_console(self, message: ConsoleMessage) -> None:
        source = message.location.get("url", "")
        if message.type == "error" and message.text.startswith(_LOCAL_FILE_REFUSED):
            self.block(message.text.removeprefix(_LOCAL_FILE_REFUSED))
        if message.type == "error" and not source.endswith("/favicon.ico"):
            self._add("consoleErrors", type="error", text=message.text, url=source)

    def _on_exception(self, thrown: WebError) -> None:
        self.thrown(thrown.error.message)

    def _on_socket(self, socket: WebSocket) -> None:
        self._is_blocked(socket.url)

    def _on_failure(self, request: Request) -> None:
        reason = request.failure or "failed"
        self._note(request, error=reason)
        if UNSAFE_REDIRECT in reason:
            self.block(request.url)
        if not self._is_blocked(request.url) and "ABORTED" not in reason:
            self._add("failedRequests", url=request.url, method=request.method, error=reason)

    def _on_response(self, response: Response) -> None:
        url = response.url
        self._note(response.request, status=response.status)
        if response.status >= 400 and not url.endswith("/favicon.ico") and not self._is_blocked(url):
            self._add("failedRequests", url=url, method=response.request.method, status=response.status)

    def _note(self, request: Request, **outcome: object) -> None:
        if not self.muted:
            url = self._redactor.excerpt(request.url, _MAX_TEXT)
            self.requests.append(
                {"url": url, "method": request.method, "type": request.resource_type, **outcome}
            )

    def _is_blocked(self, url: str) -> bool:
        blocked = endpoint(url) is not None and not self._policy.allows_url(url)
        if blocked:
            self.block(url)
        return blocked

    def _add_text(self, kind: str, text: str) -> bool:
        text = self._redactor.excerpt(text, _MAX_TEXT)
        return text not in self._entries[kind] and self._append(kind, text)

    def _add(self, kind: str, **fields: str | int) -> bool:
        entry = {
            name: self._redactor.excerpt(value, _MAX_TEXT) if isinstance(value, str) else value
            for name, value in fields.items()
        }
        return self._append(kind, entry)

    def _append(self, kind: str, entry: object) -> bool:
        if self.muted:
            return False
        if len(self._entries[kind]) >= _MAX_ENTRIES:
            self._dropped += 1
            return False
        self._entries[kind].append(entry)
        return True
