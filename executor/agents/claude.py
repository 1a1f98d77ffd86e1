"""The Claude CLI's own way of reporting, for machines that lack its Agent Client Protocol adapter."""

import json
import re
from typing import Any

from executor.agents.base import Reply
from executor.agents.transcript import Transcript

PROGRAM = "claude"
ARGUMENTS = (
    *("-p", "--output-format", "stream-json", "--verbose"),
    *("--permission-mode", "bypassPermissions", "--no-session-persistence"),
)
#: How the result of a command that failed begins. That of any other command gives no exit status.
_EXIT_CODE = re.compile(r"Exit code (\d{1,9})(?:\n|$)")


class EventStream:
    """Follows the CLI's events, one JSON object to a line. `reply` is set once it has given its result."""

    def __init__(self, transcript: Transcript) -> None:
        self.reply: Reply | None = None
        self._transcript, self._say = transcript, transcript.say

    def read(self, stream: str, line: str) -> None:
        """Take one line of the CLI's output."""
        try:
            event = json.loads(line) if stream == "stdout" else None
        except ValueError:
            event = None
        match event:
            case {"type": "result", **result}:
                self.reply = _reply(result)
            case {"type": "assistant" | "user" as speaker, "message": {"content": list(blocks)}}:
                for block in blocks:
                    if isinstance(block, dict):
                        self._tell(speaker, block)
            case {"subtype": "api_retry", "error": error}:
                self._say(f"The model failed ({error}); trying again.")
            case None if line.strip():
                self._say(line)

    def _tell(self, speaker: object, block: dict[str, Any]) -> None:
        match block:
            case {"type": "text", "text": str(text)} if speaker == "assistant":
                self._transcript.write(text)
                self._transcript.end_message()
            case {"type": "tool_use", "name": name, "input": dict(given)}:
                call = self._transcript.call(str(block.get("id")))
                subject = str(given.get("command") or given.get("file_path") or given.get("pattern") or "")
                call.is_command = name == "Bash"
                call.title = subject if call.is_command else f"{name} {subject}".strip()
                self._transcript.update(call)
            case {"type": "tool_result", "tool_use_id": name}:
                call, content = self._transcript.call(str(name)), block.get("content") or ""
                parts = content if isinstance(content, list) else [{"text": content}]
                text = "\n".join(str(each.get("text", "")) for each in parts if isinstance(each, dict))
                call.status = "failed" if block.get("is_error") else "passed"
                if call.is_command and call.status == "failed" and (code := _EXIT_CODE.match(text)):
                    call.exit_code, text = int(code[1]), text[code.end() :]
                call.add_output(text)
                self._transcript.update(call)


def _reply(result: dict[Any, Any]) -> Reply:
    """The CLI reports errors of the API under the subtype "success", so the subtype alone is not trusted."""
    text, subtype = str(result.get("result") or ""), result.get("subtype", "success")
    if result.get("is_error") or subtype != "success" or text.startswith("API Error"):
        cause = text or "; ".join(map(str, result.get("errors") or [subtype]))
        is_permanent = result.get("api_error_status") in (400, 401, 402, 403, 404, 413)
        return Reply(text, failure=f"reported an error: {cause[:500]}", worth_retrying=not is_permanent)
    return Reply(text)
