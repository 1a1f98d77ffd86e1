"""An agent's only way to its model. It adds the key, and counts what is spent, outside the sandbox.

The agent's shell can call it too, so this is where the budget holds, and where requests for the provider's
own tools are refused.
"""

import json
import re
import threading
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingUnixStreamServer
from typing import Any

import httpx

from executor.agents.base import ALLOWED_NOTE, SetupError
from executor.agents.provider_tools import (
    CHAT,
    GEMINI,
    MESSAGES,
    RESPONSES,
    Api,
    UnreadableRequestError,
    permissions_needed,
)
from executor.agents.sign_in import SignIn, Token

MAX_REQUEST_BYTES = 32 * 2**20
#: Calls that are under way when the budget runs out still finish, so only a few may be.
_AT_ONCE = 4
_FAILURES_IN_A_ROW = 4
_BYTES_PER_TOKEN = 4
#: A shorter key is a placeholder for a local model, and may be an ordinary word in an answer.
_SHORTEST_SECRET = 16
_GEMINI_MODEL = r"/v1\w*/models/(?P<model>\w[\w.-]*)"
#: What may be posted: the path, its API, and whether the call generates text, which costs money.
_POSTS = (
    (r"/v1/messages", MESSAGES, True),
    (r"/v1/messages/count_tokens", MESSAGES, False),
    (r"/v1/responses(/compact)?", RESPONSES, True),
    (r"/v1/responses/input_tokens", RESPONSES, False),
    (r"/v1/chat/completions", CHAT, True),
    (rf"{_GEMINI_MODEL}:(streamG|g)enerateContent", GEMINI, True),
    (rf"{_GEMINI_MODEL}:countTokens", GEMINI, False),
)
_MODEL_LIST = re.compile(r"/v1\w*/models(/\w[\w.-]*)?", re.ASCII)
# Other headers and parameters are dropped. They could name another account, or have a proxy call elsewhere.
_HEADERS = re.compile(
    "accept|user-agent|anthropic-(version|beta|dangerous-direct-browser-access)|x-app|openai-beta|originator"
    "|(session|thread|x-client-request)[-_]id|x-goog-api-client|x-(stainless|claude-code|codex)-.*"
    "|x-openai-(subagent|internal-codex-.*)",
    re.IGNORECASE,
)
_PARAMETERS = re.compile(
    r"(alt|beta|api-version|client_version|limit|(after|before)_id|page(Size|Token))=[\w.%-]*", re.ASCII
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
    #: What the provider may do besides answering; see `provider_tools.PERMISSIONS`.
    provider_tools: Collection[str] = ()
    #: Read for each call, in place of `key`.
    sign_in: SignIn | None = None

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


class _RefusedError(Exception):
    """A call that is not passed on. `what` describes it for the reviewer, and `advice` is for the agent."""

    def __init__(self, status: HTTPStatus, what: str, advice: str) -> None:
        self.status, self.what, self.advice = status, what, advice


class Gateway:
    """`trouble` says why the last call failed, and `is_hopeless` that the agent should be ended."""

    def __init__(
        self,
        model: Model,
        budget_usd: float,
        say: Callable[[str], None],
        note: Callable[[str], None],
        blocked: Callable[[str], None],
    ) -> None:
        self.model, self.say, self.note, self.blocked = model, say, note, blocked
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
        try:
            body = _body_of(request)
            generates = self._screen(request, body)
        except _RefusedError as refusal:
            self.blocked(refusal.what)
            return _refuse(request, refusal.status, refusal.advice)
        with self._turns:
            if self.spent >= self._budget:
                self.trouble, self.is_hopeless = f"reached the cost limit, at ${self.spent:.2f}", True
                return _refuse(request, HTTPStatus.PAYMENT_REQUIRED, "The cost limit is reached.")
            try:
                trouble = self._relay(request, client, body, generates)
            except SetupError as error:
                trouble, self.is_hopeless = f"is not signed in. {error}", True
                _refuse(request, HTTPStatus.UNAUTHORIZED, "The sign-in cannot be used.")
            except httpx.HTTPError as error:
                trouble = f"could not reach its model at {self.model.url} ({type(error).__name__})"
                _refuse(request, HTTPStatus.BAD_GATEWAY, "The model cannot be reached.")
            if generates or (trouble and self.is_hopeless):
                self.trouble, self._failures = trouble, self._failures + 1 if trouble else 0
                self.is_hopeless = self.is_hopeless or self._failures >= _FAILURES_IN_A_ROW
        return None

    def _screen(self, request: BaseHTTPRequestHandler, body: bytes) -> bool:
        """Return whether the call generates text. Raises _RefusedError if it may not be passed on."""
        path = request.path.partition("?")[0]
        if "Upgrade" not in request.headers:
            if request.command == "GET" and not body and _MODEL_LIST.fullmatch(path):
                return False
            for pattern, api, generates in _POSTS if request.command == "POST" else ():
                if match := re.fullmatch(pattern, path, re.ASCII):
                    self._require_permissions(api, body, match.groupdict().get("model", ""))
                    return generates
        what = f"{request.command} {path[:200]}, which is no call of the model."
        raise _RefusedError(HTTPStatus.FORBIDDEN, what, "Only the model can be called here.")

    def _require_permissions(self, api: Api, body: bytes, model_name: str) -> None:
        try:
            needed = permissions_needed(api, body, model_name)
        except UnreadableRequestError as error:
            what = f"its model with a request that is not plain JSON ({error})."
            raise _RefusedError(HTTPStatus.BAD_REQUEST, what, f"Send one JSON object: {error}.") from None
        if missing := [name for name in needed if name not in self.model.provider_tools][:10]:
            names = ", ".join(needed[name] for name in missing)
            options = " ".join(f"--allow-provider-tool {name}" for name in missing)
            advice = f"An admin can allow that by adding the agent with {options}."
            raise _RefusedError(
                HTTPStatus.FORBIDDEN,
                f"{names} at its model's provider. {advice}",
                f"This agent may not ask its provider for {names}. {advice}",
            )
        for name in needed:
            self.note(f"{ALLOWED_NOTE} {name}, which an admin has allowed.")

    def _relay(
        self, request: BaseHTTPRequestHandler, client: httpx.Client, body: bytes, generates: bool
    ) -> str:
        """Stream one answer through. Returns what was wrong with it, if anything."""
        model = self.model
        token = model.sign_in.token() if model.sign_in else Token(model.key)
        headers = {
            name.lower(): value
            for name, value in request.headers.items()
            if _HEADERS.fullmatch(name) and value.isascii()
        }
        headers |= {"content-type": "application/json", **token.headers}
        if token.value:
            is_bearer = model.key_header == "authorization"
            headers[model.key_header] = f"Bearer {token.value}" if is_bearer else token.value
        path, _, query = request.path.partition("?")
        query = "&".join(filter(_PARAMETERS.fullmatch, query.split("&")))
        if model.sign_in:
            path = model.sign_in.path_prefix + path.removeprefix("/v1")
        url = model.url.rstrip("/").removesuffix("/v1") + path + (f"?{query}" if query else "")
        with client.stream(request.command, url, content=body, headers=headers) as answer:
            request.send_response(answer.status_code)
            for name in ("Content-Type", "Retry-After"):
                if name in answer.headers:
                    request.send_header(name, answer.headers[name])
            request.end_headers()
            if not answer.is_success:  # Some providers quote the key that they refuse.
                text = answer.read().decode(errors="replace").replace(token.value or "\0", "[key]")
                request.wfile.write(text.encode())
                advice = f" {model.sign_in.renewal}" if model.sign_in and answer.status_code == 401 else ""
                return (
                    f"got status {answer.status_code} from its model: {' '.join(text.split())[:300]}{advice}"
                )
            received = bytearray()
            try:
                for piece in _without_key(answer.iter_bytes(), token.value):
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


def _body_of(request: BaseHTTPRequestHandler) -> bytes:
    """Read a request's body. Raises _RefusedError if it is too long, or compressed."""
    length = request.headers.get("Content-Length", "0")
    if (
        not re.fullmatch("[0-9]{1,9}", length)
        or int(length) > MAX_REQUEST_BYTES
        or "Transfer-Encoding" in request.headers
    ):
        what = "its model with a request of more than 32 MiB, or of unknown length."
        raise _RefusedError(HTTPStatus.BAD_REQUEST, what, "Give a Content-Length of at most 32 MiB.")
    body = request.rfile.read(int(length))
    if request.headers.get("Content-Encoding", "identity") != "identity":
        what = "its model with a compressed request."
        raise _RefusedError(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, what, "Send the body uncompressed.")
    return body


def _without_key(pieces: Iterable[bytes], key: str) -> Iterator[bytes]:
    """Yield an answer in whole lines with the key masked. An error in mid-stream may quote the key."""
    if len(key) < _SHORTEST_SECRET:
        yield from pieces
        return
    rest = b""
    for piece in pieces:
        lines, newline, rest = (rest + piece).rpartition(b"\n")
        yield (lines + newline).replace(key.encode(), b"[key]")
    yield rest.replace(key.encode(), b"[key]")


def _refuse(request: BaseHTTPRequestHandler, status: HTTPStatus, message: str) -> None:
    request.send_response(status)
    request.send_header("Content-Type", "application/json")
    request.end_headers()
    request.wfile.write(
        json.dumps({"type": "error", "error": {"type": "gateway", "message": message}}).encode()
    )
