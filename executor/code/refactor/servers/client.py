"""A small, blocking client for the Language Server Protocol over standard input and output."""

import contextlib
import json
import os
import queue
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

from executor.code.refactor.errors import LanguageServerError

TIMEOUT = 300.0
_CONTENT_MODIFIED = -32801


class RequestRefused(LanguageServerError):
    """The server answered a request with an error."""


class Client:
    """One running server. `answer` replies to the server's own requests and hears its notifications."""

    def __init__(
        self,
        command: Sequence[str],
        folder: Path,
        environment: Mapping[str, str],
        log: Path,
        answer: Callable[[str, Any], Any],
    ) -> None:
        self._name = Path(command[0]).name
        self._log = log
        self._answer = answer
        self._inbox: queue.SimpleQueue[dict[str, Any] | None] = queue.SimpleQueue()
        self._last_id = 0
        with log.open("wb") as errors:
            self._process = subprocess.Popen(
                command,
                cwd=folder,
                env=environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                start_new_session=True,
            )
        threading.Thread(target=self._read, args=(self._process.stdout,), daemon=True).start()

    def _read(self, stream: IO[bytes]) -> None:
        with stream, contextlib.suppress(ValueError, OSError):
            length = 0
            while line := stream.readline():
                if line.lower().startswith(b"content-length:"):
                    length = int(line.partition(b":")[2])
                elif not line.strip():
                    self._inbox.put(json.loads(stream.read(length)))
        self._inbox.put(None)

    def _send(self, **message: Any) -> None:
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        assert self._process.stdin
        try:
            self._process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
            self._process.stdin.flush()
        except OSError as error:
            raise self._stopped() from error

    def _stopped(self) -> LanguageServerError:
        last_words = self._log.read_text(errors="replace").strip()[-500:]
        return LanguageServerError(f"{self._name} stopped unexpectedly. {last_words}".strip())

    def notify(self, method: str, params: Any) -> None:
        """Send a message that has no answer."""
        self._send(method=method, params=params)

    def request(self, method: str, params: Any) -> Any:
        """Ask, and wait for the answer. Asks again if the server says that it was still loading."""
        deadline = time.monotonic() + TIMEOUT
        while True:
            self._last_id += 1
            self._send(id=self._last_id, method=method, params=params)
            while (reply := self._receive(deadline)).get("id") != self._last_id or "method" in reply:
                pass
            if not (error := reply.get("error")):
                return reply.get("result")
            if error.get("code") != _CONTENT_MODIFIED:
                raise RequestRefused(str(error.get("message")))
            time.sleep(0.05)

    def wait_until(self, ready: Callable[[], bool]) -> None:
        """Handle the server's messages until `ready` is true."""
        deadline = time.monotonic() + TIMEOUT
        while not ready():
            self._receive(deadline)

    def _receive(self, deadline: float) -> dict[str, Any]:
        try:
            message = self._inbox.get(timeout=deadline - time.monotonic())
        except (queue.Empty, ValueError):
            raise LanguageServerError(f"{self._name} did not answer within {TIMEOUT:.0f} seconds.") from None
        if message is None:
            raise self._stopped()
        if "method" in message:
            result = self._answer(message["method"], message.get("params"))
            if "id" in message:
                self._send(id=message["id"], result=result)
        return message

    def close(self) -> None:
        """End the server and whatever it started. It holds nothing worth saving."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        assert self._process.stdin
        with contextlib.suppress(OSError):
            self._process.stdin.close()
