"""What an agent says and does, in one form for all the ways in which agents report it."""

import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from executor.secret_scan import LineMasker, Masker
from executor.text import without_colours

#: The most characters that are kept of a message, of a command and of a command's output.
MAX_TEXT = 8_000
#: While a text grows, this many characters are held of its start and of its end. It is far more than is
#: kept, so that a secret of several lines is still whole when it is masked.
_HELD = 50_000
#: A message is reported as it grows for this many lines, and after that only when it ends.
_LIVE_LINES = 100
_LEFT_OUT = "\n[… left out …]\n"

Kind = Literal["message", "command", "tool", "plan", "check", "question", "notice"]
Status = Literal["", "running", "passed", "failed", "stopped"]


@dataclass(frozen=True)
class Activity:
    """One entry of a conversation with an agent. A later one with the same `key` replaces it."""

    kind: Kind
    text: str
    status: Status = ""
    output: str = ""
    #: None unless the agent has reported it.
    exit_code: int | None = None
    key: str = field(default_factory=lambda: uuid.uuid4().hex)


def shortened(text: str, masker: Masker | None = None) -> str:
    """Return the text with secrets masked. Of a long one, only the start and the end are kept."""
    text = without_colours(_held(text)).replace("\r\n", "\n").strip("\n")
    text = "\n".join(LineMasker(masker or Masker())(text.split("\n")))
    if len(text) <= MAX_TEXT:
        return text
    start, end = text[: MAX_TEXT // 4], text[MAX_TEXT // 4 + len(_LEFT_OUT) - MAX_TEXT :]
    return (start.rpartition("\n")[0] or start) + _LEFT_OUT + (end.partition("\n")[2] or end)


def _held(text: str) -> str:
    return text if len(text) <= 2 * _HELD else text[:_HELD] + text[-_HELD:]


@dataclass
class ToolCall:
    """A call of a tool, as far as the agent has reported it."""

    title: str = ""
    is_command: bool = False
    output: str = ""
    exit_code: int | None = None
    status: Status = "running"
    key: str = field(default_factory=lambda: uuid.uuid4().hex)
    #: The title with which it was last logged.
    logged_as: str = ""

    def add_output(self, text: str) -> None:
        """Add the next piece of its output."""
        self.output = _held(self.output + text)


class Transcript:
    """Logs one run of an agent with `say`, and passes each entry to `show`.

    Without `show`, no tool's output is logged. A recipe's may hold held-out tests, and agents can read logs.
    """

    def __init__(self, say: Callable[[str], None], show: Callable[[Activity], None] | None = None) -> None:
        self.say, self._show = say, show
        self._calls: dict[str, ToolCall] = {}
        self._plan_key = uuid.uuid4().hex
        self._start_message()

    def _start_message(self) -> None:
        self._message = self._unfinished_line = ""
        self._message_key, self._lines = uuid.uuid4().hex, 0

    def write(self, text: str) -> None:
        """Add the next piece of the agent's message."""
        *lines, unfinished = (self._unfinished_line + text).split("\n")
        self._unfinished_line = _held(unfinished)
        for line in filter(str.strip, lines):
            self.say(line)
        if lines:
            self._message = _held(self._message + "\n".join(lines) + "\n")
            self._lines += len(lines)
            if self._lines <= _LIVE_LINES:
                self._show_message()

    def end_message(self) -> None:
        """End the message, so that the next piece starts a new one."""
        if self._unfinished_line:
            self.write("\n")
        if self._lines > _LIVE_LINES:
            self._show_message()
        self._start_message()

    def _show_message(self) -> None:
        if self._show and self._message.strip():
            self._show(Activity("message", shortened(self._message), key=self._message_key))

    def plan(self, lines: list[str]) -> None:
        """Take the agent's plan, which replaces its earlier one."""
        self.end_message()
        for line in lines:
            self.say(f"Plan: {line}")
        if self._show and lines:
            self._show(Activity("plan", shortened("\n".join(lines)), key=self._plan_key))

    def call(self, name: str) -> ToolCall:
        """Return the call that the agent has given this id. Change it, and then pass it to `update`."""
        if name not in self._calls:
            self.end_message()
            self._calls[name] = ToolCall()
        return self._calls[name]

    def update(self, call: ToolCall) -> None:
        """Log and show a call that has a new title, or has just ended."""
        is_new, has_ended = call.title != call.logged_as, call.status != "running"
        if not (is_new or has_ended):
            return
        title, call.logged_as = shortened(call.title), call.title
        if call.exit_code and has_ended:
            call.status = "failed"
        if is_new:
            self.say(f"Tool: {title}")
        # What other tools return, such as a file that was read, matters only if they fail.
        has_output = self._show and has_ended and (call.is_command or call.status == "failed")
        output, call.output = (shortened(call.output), "") if has_output else ("", call.output)
        for line in output.splitlines():
            self.say(f"  {line}")
        if has_ended and call.exit_code is not None:
            self.say(f"Exit status {call.exit_code}: {title}")
        elif call.status == "failed":
            self.say(f"Tool failed: {title}")
        if self._show:
            kind: Kind = "command" if call.is_command else "tool"
            self._show(Activity(kind, title, call.status, output, call.exit_code, call.key))

    def close(self) -> None:
        """End the message, and every call that the agent did not live to finish."""
        self.end_message()
        for call in self._calls.values():
            if call.status == "running":
                call.status = "stopped"
                self.update(call)
