"""An agent's only way to its model. It adds the key, and counts what is spent, outside the sandbox.

The agent's shell can call it too, so this is where the budget holds.
"""

import json
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingUnixStreamServer
from typing import Any

import httpx

MAX_REQUEST_BYTES = 32 * 2**20
#: Calls that are under way when the budget runs out still finish, so only a few may be.
_AT_ONCE = 4
_FAILURES_IN_A_ROW = 4
_BYTES_PER_TOKEN = 4
_GENERATES = re.compile(
    r"/v1/(messages|responses(/compact)?|chat/completions)|/v1\w*/models/[\w.-]+:(streamG|g)enerateContent"
)
_FREE = re.compile(r"/v1/messages/count_tokens|/v1\w*/models(/\w[\w.-]*(:countTokens)?)?")
_NOT_PASSED_ON = re.compile(
    "host|connection|(content|transfer|accept)-(length|encoding)|authorization|.*api-key", re.I
)
_COUNT = re.compile(rb'"(\w*(?:_tokens|TokenCount))"\s*:\s*(\d{1,12})')


@dataclass(frozen=True)
class Model:
    """Where an agent's prompts go. Prices are in dollars for a million tokens."""

    url: str
    key: str = field(repr=False)
    key_header: str = "authorization"
    input_price: float = 5
    output_price: float = 25

    def cost_of(self, counts: dict[str, int], sent: int, received: int) -> float:
        """By the provider's own count of tokens. A reply that has none is judged by its size."""

        def first(*names: str) -> int | None:
            return next((counts[name] for name in names if name in counts), None)

        read = first("input_tokens", "prompt_tokens", "promptTokenCount")
        written = first("output_tokens", "completion_tokens", "candidatesTokenCount")
        cached = 1.25 * counts.get("cache_creation_input_tokens", 0) + 0.1 * counts.get(
            "cache_read_input_tokens", 0
        )
        inputs = sent / _BYTES_PER_TOKEN if read is None else read + cached
        outputs = (
            received / _BYTES_PER_TOKEN if written is None else written + counts.get("thoughtsTokenCount", 0)
        )
        return (inputs * self.input_price + outputs * self.output_price) / 1e6


class Gateway:
    """`trouble` says why the last call failed, and `is_hopeless` that the agent should be ended."""

    def __init__(self, model: Model, budget_usd: float, say: Callable[[str], None]) -> None:
        self.model, self.say = model, say
        self.spent = 0.0
        self.trouble = ""
        self.is_hopeless = False
        self._budget, self._failures = budget_usd, 0
        self._turns, self._lock = threading.Semaphore(_AT_ONCE), threading.Lock()

    @contextmanager
    def listening(self, path: Path) -> Iterator[None]:
        """Serve on a Unix socket for the length of the block."""
        gateway = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                with suppress(OSError):
                    gateway._pass_on(self, client)

            do_GET = do_POST

            def log_message(self, format: str, *args: Any) -> None:
                """Calls are counted, and not logged."""

        timeout = httpx.Timeout(600, connect=10)
        with httpx.Client(timeout=timeout) as client, ThreadingUnixStreamServer(str(path), Handler) as server:
            server.daemon_threads = True
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
            try:
                yield
            finally:
                server.shutdown()

    def _pass_on(self, request: BaseHTTPRequestHandler, client: httpx.Client) -> None:
        path, length = request.path.partition("?")[0], request.headers.get("Content-Length", "0")
        generates = request.command == "POST" and bool(_GENERATES.fullmatch(path))
        if not (generates or _FREE.fullmatch(path)):
            self.say(f"Blocked: {request.command} {path[:200]}, which is no call of the model.")
            return _refuse(request, HTTPStatus.FORBIDDEN, "Only the model can be called here.")
        if (
            not length.isdecimal()
            or int(length) > MAX_REQUEST_BYTES
            or "Transfer-Encoding" in request.headers
        ):
            return _refuse(request, HTTPStatus.BAD_REQUEST, "Give a Content-Length of at most 32 MiB.")
        body = request.rfile.read(int(length))
        with self._turns:
            if self.spent >= self._budget:
                self.trouble, self.is_hopeless = f"reached the cost limit, at ${self.spent:.2f}", True
                return _refuse(request, HTTPStatus.PAYMENT_REQUIRED, "The cost limit is reached.")
            try:
                trouble = self._relay(request, client, body, generates)
            except httpx.HTTPError as error:
                trouble = f"could not reach its model at {self.model.url} ({type(error).__name__})"
                _refuse(request, HTTPStatus.BAD_GATEWAY, "The model cannot be reached.")
            if generates:
                self.trouble, self._failures = trouble, self._failures + 1 if trouble else 0
                self.is_hopeless = self.is_hopeless or self._failures >= _FAILURES_IN_A_ROW
        return None

    def _relay(
        self, request: BaseHTTPRequestHandler, client: httpx.Client, body: bytes, generates: bool
    ) -> str:
        """Stream one answer through. Returns what was wrong with it, if anything."""
        model = self.model
        headers = {
            name: value for name, value in request.headers.items() if not _NOT_PASSED_ON.fullmatch(name)
        }
        if model.key:
            headers[model.key_header] = (
                f"Bearer {model.key}" if model.key_header == "authorization" else model.key
            )
        url = model.url.rstrip("/").removesuffix("/v1") + request.path
        with client.stream(request.command, url, content=body, headers=headers) as answer:
            request.send_response(answer.status_code)
            for name in ("Content-Type", "Retry-After"):
                if name in answer.headers:
                    request.send_header(name, answer.headers[name])
            request.end_headers()
            if not answer.is_success:  # Some providers quote the key that they refuse.
                text = answer.read().decode(errors="replace").replace(model.key or "\0", "[key]")
                request.wfile.write(text.encode())
                return f"got status {answer.status_code} from its model: {' '.join(text.split())[:300]}"
            received = bytearray()
            try:
                for piece in answer.iter_bytes():
                    received += piece
                    with suppress(OSError):  # Read to the end all the same: that is where the count is.
                        request.wfile.write(piece)
            finally:
                if generates:
                    self._count(bytes(received), len(body))
        return ""

    def _count(self, received: bytes, sent: int) -> None:
        counts: dict[str, int] = {}
        for name, number in _COUNT.findall(received):
            counts[name.decode()] = max(int(number), counts.get(name.decode(), 0))
        with self._lock:
            self.spent += self.model.cost_of(counts, sent, len(received))
        self.say(f"Cost of this step so far: ${self.spent:.2f}")


def _refuse(request: BaseHTTPRequestHandler, status: HTTPStatus, message: str) -> None:
    request.send_response(status)
    request.send_header("Content-Type", "application/json")
    request.end_headers()
    request.wfile.write(
        json.dumps({"type": "error", "error": {"type": "gateway", "message": message}}).encode()
    )
