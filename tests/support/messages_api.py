"""A loopback mock of the streaming Messages API, for running the real Claude CLI with no model."""

import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tests.support.services import unavailable

CLAUDE = Path(__file__).parents[2] / ".tools/claude/node_modules/.bin/claude"


def find_claude():
    """The CLI that scripts/install-claude installs. Without it, the test is skipped, or fails in CI."""
    if not CLAUDE.exists():
        unavailable("The Claude CLI is not installed; run scripts/install-claude.")
    return CLAUDE


def text(words):
    return {"type": "text", "text": words}


def tool_use(name, /, **arguments):
    return {"type": "tool_use", "name": name, "input": arguments}


class MessagesApi(ThreadingHTTPServer):
    """Answers each request with the next turn; once they are used up, with a word of text.

    A turn is a list of blocks, an HTTP error status, or a function of the request's body that gives either.
    """

    def __init__(self, turns=()):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.turns = iter(turns)
        self.requests = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def environment(self, home):
        """The whole environment for the CLI: a dummy key, and this server as its only API."""
        Path(home).mkdir(parents=True, exist_ok=True)
        return {
            "HOME": str(home),
            "PATH": os.pathsep.join([str(CLAUDE.parent), "/usr/local/bin", "/usr/bin", "/bin"]),
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": "dummy",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_MAX_RETRIES": "0",
        }


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path.partition("?")[0] != "/v1/messages":
            return self.refuse(404)
        self.server.requests.append(body)
        turn = next(self.server.turns, [text("Done.")])
        turn = turn(body) if callable(turn) else turn
        if isinstance(turn, int):
            return self.refuse(turn)
        events = _events(turn, body["model"], len(self.server.requests))
        stream = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
        return self.send(200, "text/event-stream", stream)

    def refuse(self, status):
        error = {"type": "error", "error": {"type": "api_error", "message": f"scripted error {status}"}}
        self.send(status, "application/json", json.dumps(error))

    def send(self, status, content_type, body):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body.encode())))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        """Keeps the tests' output quiet."""


def _events(blocks, model, number):
    usage = {"input_tokens": 1000, "output_tokens": 100}
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": model, "content": []}
    yield {"type": "message_start", "message": {**message, "stop_reason": None, "usage": usage}}
    for index, block in enumerate(blocks):
        if block["type"] == "text":
            start, delta = text(""), {"type": "text_delta", "text": block["text"]}
        else:
            start = {**block, "id": f"toolu_{number}_{index}", "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    reason = "tool_use" if any(block["type"] == "tool_use" for block in blocks) else "end_turn"
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}
    yield {"type": "message_stop"}
