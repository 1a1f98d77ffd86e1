"""The proxy through which a confined agent calls its model. It runs outside the sandbox.

It adds the key, counts the cost, and retries calls that fail for a temporary reason. The agent's shell can
call it too, so it also enforces the budget and refuses requests for tools that the provider would run.
"""

import json
import re
import select
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingUnixStreamServer
from typing import Any

import httpx

from executor.agents.addresses import provider_url
from executor.agents.base import ALLOWED_NOTE, SetupError
from executor.agents.model import Model
from executor.agents.outages import Failure, Outage, is_temporary, retry_after
from executor.agents.provider_tools import (
    CHAT,
    GEMINI,
    MESSAGES,
    RESPONSES,
    Api,
    UnreadableRequestError,
    permissions_needed,
)
from executor.agents.sign_in import Token
from executor.agents.usage import Usage, events_in, model_in, usage_of

MAX_REQUEST_BYTES = 32 * 2**20
#: How many calls may run at once. They finish even if the budget runs out, so this limits the overshoot.
_AT_ONCE = 4
#: After this many errors in a row that waiting cannot mend, such as a wrong key, the agent is ended.
_REFUSALS_IN_A_ROW = 4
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
_ANSWER_HEADERS = ("Content-Type", "Retry-After", "Retry-After-Ms", "X-Should-Retry")
#: The kinds of error that can interrupt a stream and are gone on a later try.
_TEMPORARY_IN_STREAM = re.compile(
    "overloaded|rate_limit|api_error|server_error|timeout|UNAVAILABLE|RESOURCE_EXHAUSTED|INTERNAL"
    r'|"code": "?(429|5\d\d)\b'
)


@dataclass(frozen=True, eq=False)
class _Call:
    """A request of the agent that may be passed on. Only a call that generates text costs money."""

    request: BaseHTTPRequestHandler
    body: bytes
    api: Api
    generates: bool
    #: The provider's successful answer, as far as it has arrived.
    received: bytearray = field(default_factory=bytearray)


@dataclass(frozen=True)
class _Attempt:
    """How one try of a call ended."""

    failure: Failure | None = None
    #: Sends the error to the agent. It is None if the agent already has its answer, or a part of it.
    send_error: Callable[[], None] | None = None


class _RefusedError(Exception):
    """A call that is not passed on. `what` describes it for the reviewer, and `advice` is for the agent."""

    def __init__(self, status: HTTPStatus, what: str, advice: str) -> None:
        self.status, self.what, self.advice = status, what, advice


class Gateway:
    """Serves one run of an agent.

    `spent` is the cost so far, in dollars. `trouble` says why the last call failed, if it did. `is_hopeless`
    is set once further calls are pointless, so that the agent should be ended. `charge` gets each call's cost
    and model, once.
    """

    def __init__(
        self,
        model: Model,
        budget_usd: float,
        say: Callable[[str], None],
        note: Callable[[str], None],
        blocked: Callable[[str], None],
        charge: Callable[[float, str], None] = lambda usd, model_name: None,
    ) -> None:
        self.model, self.say, self.note, self.blocked = model, say, note, blocked
        self.spent = 0.0
        self.trouble = ""
        self.is_hopeless = False
        self.outage = Outage()
        self._budget, self._refusals = budget_usd, 0
        self._charge = charge
        #: The calls that the provider is working on, whose cost has yet to be counted.
        self._uncounted: set[_Call] = set()
        self._closed = threading.Event()
        self._turns, self._lock = threading.Semaphore(_AT_ONCE), threading.Lock()
        self._tokens_by_model: dict[str, float] = {}

    @property
    def model_name(self) -> str:
        """The model that did most of the work. Agents call smaller ones on the side, as for titles."""
        with self._lock:
            return max(self._tokens_by_model, key=self._tokens_by_model.__getitem__, default="")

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
                """Keep the server from printing a line for each call."""

        timeout = httpx.Timeout(600, connect=10)
        with httpx.Client(timeout=timeout) as client, ThreadingUnixStreamServer(str(path), Handler) as server:
            server.daemon_threads = True
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
            try:
                yield
            finally:
                self._closed.set()
                server.shutdown()
                with self._lock:  # The provider also bills for the calls that a stop cuts short.
                    for call in list(self._uncounted):
                        self._count(call, events_in(bytes(call.received)))

    def _pass_on(self, request: BaseHTTPRequestHandler, client: httpx.Client) -> None:
        """Answer one request. Temporary errors are retried here, since some agents give up at the first."""
        try:
            call = self._screen(request, _body_of(request))
        except _RefusedError as refusal:
            self.blocked(refusal.what)
            _refuse(request, refusal.status, refusal.advice)
            return
        while True:
            called_at = time.monotonic()
            with self._turns:
                attempt = self._attempt(call, client)
            wait = self._record(attempt.failure, called_at) if call.generates else None
            if not attempt.send_error:
                if attempt.failure and wait is not None:  # Only the agent can retry a call half answered.
                    self.trouble = attempt.failure.cause
                return
            if wait is not None:
                self.say(f"The agent {self.outage.cause}. Trying again in {wait:.1f} seconds.")
            if wait is None or self._closed.wait(wait) or _has_hung_up(request):
                attempt.send_error()
                return

    def _attempt(self, call: _Call, client: httpx.Client) -> _Attempt:
        """Try the call once, unless the budget is spent."""
        refuse = partial(_refuse, call.request)
        if self.spent >= self._budget:
            self._give_up(f"reached the cost limit, at ${self.spent:.2f}")
            return _Attempt(None, partial(refuse, HTTPStatus.PAYMENT_REQUIRED, "The cost limit is reached."))
        try:
            with self._under_way(call):
                return self._relay(call, client)
        except SetupError as error:
            self._give_up(f"is not signed in. {error}")
            return _Attempt(None, partial(refuse, HTTPStatus.UNAUTHORIZED, "The sign-in cannot be used."))
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            cause = f"could not reach its model at {self.model.url} ({type(error).__name__})"
            is_network = isinstance(
                error, httpx.TimeoutException | httpx.NetworkError | httpx.RemoteProtocolError
            )
            return _Attempt(
                Failure(cause, is_network),
                partial(refuse, HTTPStatus.BAD_GATEWAY, "The model cannot be reached."),
            )

    @contextmanager
    def _under_way(self, call: _Call) -> Iterator[None]:
        """Have the call counted if the gateway closes during the block."""
        with self._lock:
            if call.generates:
                self._uncounted.add(call)
        try:
            yield
        finally:
            with self._lock:
                self._uncounted.discard(call)

    def _count(self, call: _Call, events: list[dict[str, Any]]) -> None:
        """Charge for a call, unless that has been done. The caller holds the lock."""
        if call not in self._uncounted:
            return
        self._uncounted.remove(call)
        usage = usage_of(call.api, events)
        if usage is None:  # The cost is estimated from the sizes, unless the provider failed to answer.
            sent, answered = (0, 0) if _error_in(events) else (len(call.body), len(call.received))
            usage = Usage(sent / _BYTES_PER_TOKEN, answered / _BYTES_PER_TOKEN)
        cost = (usage.input * self.model.input_price + usage.output * self.model.output_price) / 1e6
        self.spent += cost
        if (name := _model_of(call, events)) and (tokens := usage.input + usage.output):
            self._tokens_by_model[name] = self._tokens_by_model.get(name, 0) + tokens
        self._charge(cost, name)

    def _record(self, failure: Failure | None, called_at: float) -> float | None:
        """Keep track of how the provider is doing. Returns the seconds to wait, if a retry may help."""
        with self._lock:
            if self.is_hopeless:
                return None
            if failure and failure.is_temporary:
                try:
                    return self.outage.record(failure, called_at)
                except TimeoutError as error:
                    self._give_up(str(error))
                    return None
            self.outage.end()
            self.trouble, self._refusals = (failure.cause, self._refusals + 1) if failure else ("", 0)
            if self._refusals >= _REFUSALS_IN_A_ROW:
                self._give_up(self.trouble)
            return None

    def _give_up(self, cause: str) -> None:
        self.trouble, self.is_hopeless = cause, True

    def _screen(self, request: BaseHTTPRequestHandler, body: bytes) -> _Call:
        """Work out which call a request is. Raises _RefusedError if it may not be passed on."""
        path = request.path.partition("?")[0]
        if "Upgrade" not in request.headers:
            if request.command == "GET" and not body and _MODEL_LIST.fullmatch(path):
                return _Call(request, body, _api_of_model_list(request), generates=False)
            for pattern, api, generates in _POSTS if request.command == "POST" else ():
                if match := re.fullmatch(pattern, path, re.ASCII):
                    self._require_permissions(api, body, match.groupdict().get("model", ""))
                    return _Call(request, body, api, generates)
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

    def _relay(self, call: _Call, client: httpx.Client) -> _Attempt:
        """Send the call to the provider. A successful answer is streamed to the agent as it arrives."""
        model, request = self.model, call.request
        token = model.sign_in.token() if model.sign_in else Token(model.key)
        headers = {
            name.lower(): value
            for name, value in request.headers.items()
            if _HEADERS.fullmatch(name) and value.isascii()
        }
        headers |= {"content-type": "application/json", **token.headers}
        if token.value:
            name = model.key_header.lower()
            headers[name] = f"Bearer {token.value}" if name == "authorization" else token.value
        path, _, query = request.path.partition("?")
        parameters = list(filter(_PARAMETERS.fullmatch, query.split("&")))
        root = model.sign_in.path_prefix if model.sign_in else "/v1"
        url = provider_url(model.url, call.api, path, parameters, root)
        with client.stream(request.command, url, content=call.body, headers=headers) as answer:
            if answer.is_success:
                return _Attempt(self._stream(call, answer, token))
            # Some providers quote the key that they refuse.
            text = answer.read().decode(errors="replace").replace(token.value or "\0", "[key]")
        status = answer.status_code
        advice = f" {model.sign_in.renewal}" if model.sign_in and status == 401 else ""
        failure = Failure(
            f"got status {status} from its model: {' '.join(text.split())[:300]}{advice}",
            is_temporary(status, answer.headers, text),
            retry_after(answer.headers, text),
        )
        return _Attempt(failure, partial(_start_answer, request, answer, text.encode()))

    def _stream(self, call: _Call, answer: httpx.Response, token: Token) -> Failure | None:
        """Pass on an answer and count its cost. Returns the error that interrupted it, if one did."""
        received, failure = call.received, None
        # The answer is read to its end even if the agent has hung up, since the token counts come last.
        with suppress(OSError):
            _start_answer(call.request, answer)
        try:
            for piece in _without_key(answer.iter_bytes(), token.value):
                received += piece
                with suppress(OSError):
                    call.request.wfile.write(piece)
        except httpx.HTTPError as error:
            failure = Failure(f"lost the connection to its model ({type(error).__name__})", is_temporary=True)
        if not call.generates:
            return failure
        events = events_in(bytes(received))
        with self._lock:
            self._count(call, events)
        self.say(f"Cost of this step so far: ${self.spent:.2f}")
        return failure or _error_in(events)


def _model_of(call: _Call, events: list[dict[str, Any]]) -> str:
    """The provider's word for the model comes first, since the agent may have asked by an alias."""
    in_path = re.match(_GEMINI_MODEL, call.request.path)
    name = model_in(events) or (in_path["model"] if in_path else model_in(events_in(call.body)))
    return name[:200] if name.isprintable() and name.strip() else ""


def _error_in(events: list[dict[str, Any]]) -> Failure | None:
    """Return the error that ends an answer whose status was 200, if there is one."""
    match events[-1:]:
        case [{"error": dict(error)} | {"response": {"error": dict(error)}} | ({"type": "error"} as error)]:
            text = json.dumps(error)
            return Failure(
                f"got an error from its model: {text[:300]}", bool(_TEMPORARY_IN_STREAM.search(text))
            )
    return None


def _api_of_model_list(request: BaseHTTPRequestHandler) -> Api:
    """Return the API that a request for the list of models is meant for. All have much the same path."""
    if "anthropic-version" in request.headers:
        return MESSAGES
    return CHAT if request.path.startswith("/v1/") and "x-goog-api-client" not in request.headers else GEMINI


def _has_hung_up(request: BaseHTTPRequestHandler) -> bool:
    """Return whether the agent has closed its connection. After its request, it has nothing else to send."""
    poll = select.poll()
    poll.register(request.connection, select.POLLIN)
    return bool(poll.poll(0))


def _start_answer(request: BaseHTTPRequestHandler, answer: httpx.Response, body: bytes = b"") -> None:
    """Send the agent the status and the useful headers of the provider's answer, and then `body`."""
    request.send_response(answer.status_code)
    for name in _ANSWER_HEADERS:
        if name in answer.headers:
            request.send_header(name, answer.headers[name])
    request.end_headers()
    request.wfile.write(body)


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
