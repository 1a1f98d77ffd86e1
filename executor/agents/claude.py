"""The Claude CLI's own way of reporting, for machines that lack its Agent Client Protocol adapter."""

import json
from collections.abc import Callable
from typing import Any

from executor.agents.base import Reply

PROGRAM = "claude"
ARGUMENTS = (
    *("-p", "--output-format", "stream-json", "--verbose"),
    *("--permission-mode", "bypassPermissions", "--no-session-persistence"),
)


class EventStream:
    """Follows the CLI's events, one JSON object to a line. `reply` is set once it has given its result."""

    def __init__(self, say: Callable[[str], None]) -> None:
        self.reply: Reply | None = None
        self._say = say

    def read(self, stream: str, line: str) -> None:
        """Take one line of the CLI's output."""
        try:
            event = json.loads(line) if stream == "stdout" else None
        except ValueError:
            event = None
        match event:
            case {"type": "result", **result}:
                self.reply = _reply(result)
            case {"type": "assistant", "message": {"content": list(blocks)}}:
                for block in blocks:
                    self._tell(block)
            case {"subtype": "api_retry", "error": error}:
                self._say(f"The model failed ({error}); trying again.")
            case None if line.strip():
                self._say(line)

    def _tell(self, block: object) -> None:
        match block:
            case {"type": "text", "text": str(text)}:
                for line in filter(str.strip, text.splitlines()):
                    self._say(line)
            case {"type": "tool_use", "name": name, "input": dict(given)}:
                self._say(f"Tool: {name} {given.get('command') or given.get('file_path') or ''}".strip())


def _reply(result: dict[Any, Any]) -> Reply:
    """The CLI reports errors of the API under the subtype "success", so the subtype alone is not trusted."""
    text, subtype = str(result.get("result") or ""), result.get("subtype", "success")
    if result.get("is_error") or subtype != "success" or text.startswith("API Error"):
        cause = text or "; ".join(map(str, result.get("errors") or [subtype]))
        is_permanent = result.get("api_error_status") in (400, 401, 402, 403, 404, 413)
        return Reply(text, failure=f"reported an error: {cause[:500]}", worth_retrying=not is_permanent)
    return Reply(text)
