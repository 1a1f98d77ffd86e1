"""A loopback mock of four model APIs. It has an agent run one shell command, and then give an answer."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.messages_api import _events, text, tool_use


class ScriptedModel(ThreadingHTTPServer):
    """Set `command`, and the next request that offers a shell is told to run it. Others get `answer`."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.command, self.answer, self.status = "", '{"summary": "Done."}', 200
        #: Answers to give first, one for each call, as (status, headers, body).
        self.canned = []
        self.requests, self.keys, self.heads = [], set(), []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


def _messages(number, call, answer):
    return list(_events([tool_use(call[0], **call[1]) if call else text(answer)], "scripted", number))


def _responses(number, call, answer):
    item = {
        "type": "message",
        "role": "assistant",
        "id": f"m{number}",
        "content": [{"type": "output_text", "text": answer}],
    }
    if call:
        item = {
            "type": "function_call",
            "call_id": f"c{number}",
            "name": call[0],
            "arguments": json.dumps(call[1]),
        }
    usage = {"input_tokens": 1000, "output_tokens": 100, "total_tokens": 1100}
    opening = [
        {"type": "response.output_item.added", "item": {**item, "content": []}},
        {"type": "response.output_text.delta", "delta": answer},
    ]
    return [
        {"type": "response.created", "response": {"id": f"r{number}"}},
        *([] if call else opening),
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": f"r{number}", "usage": usage}},
    ]


def _chat(number, call, answer):
    function = call and {"name": call[0], "arguments": json.dumps(call[1])}
    calls = [{"index": 0, "id": f"c{number}", "type": "function", "function": function}]
    delta = {"role": "assistant", **({"tool_calls": calls} if call else {"content": answer})}
    choice = {"index": 0, "delta": delta, "finish_reason": "tool_calls" if call else "stop"}
    return [
        {"id": f"r{number}", "choices": [choice], "usage": {"prompt_tokens": 1000, "completion_tokens": 100}}
    ]


def _gemini(number, call, answer):
    part = {"functionCall": {"name": call[0], "args": call[1]}} if call else {"text": answer}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    return [
        {"candidates": [candidate], "usageMetadata": {"promptTokenCount": 1000, "candidatesTokenCount": 100}}
    ]


#: By the end of the path: how to answer, and the shell tool with its parameter.
_APIS = {
    "/messages": (_messages, "Bash", "command"),
    "/responses": (_responses, "exec_command", "cmd"),
    "/completions": (_chat, "bash", "command"),
    "Content": (_gemini, "run_shell_command", "command"),
}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, path = self.server, self.path.partition("?")[0]
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        api = next((api for ending, api in _APIS.items() if path.endswith(ending)), None)
        server.keys.update(
            self.headers.get(name, "").removeprefix("Bearer ")
            for name in ("x-api-key", "x-goog-api-key", "authorization")
        )
        server.heads.append((self.path, {name.lower(): value for name, value in self.headers.items()}))
        if server.canned:
            status, headers, content = server.canned.pop(0)
            return self._send(status, "application/json", content, headers)
        if api is None or server.status != 200:
            return self._send(
                server.status if api else 404, "application/json", '{"error": {"message": "No."}}'
            )
        server.requests.append(body)
        write, tool, parameter = api
        call = None
        if server.command and f'"{tool}"' in json.dumps(json.loads(body).get("tools")):
            more = {"description": "Work"} if tool == "bash" else {}
            call, server.command = (tool, {parameter: server.command, **more}), ""
        events = write(len(server.requests), call, server.answer)
        if path.endswith(":generateContent"):
            return self._send(200, "application/json", json.dumps(events[0]))
        lines = (f"event: {each['type']}\n" if "type" in each else "" for each in events)
        stream = "".join(
            f"{name}data: {json.dumps(each)}\n\n" for name, each in zip(lines, events, strict=True)
        )
        return self._send(200, "text/event-stream", stream + "data: [DONE]\n\n" * (write is _chat))

    def _send(self, status, kind, body, headers=None):
        self.send_response(status)
        for name, value in (headers or {}).items():
            self.send_header(name, value)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass
