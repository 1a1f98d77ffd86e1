"""Sends one prompt to an agent over the Agent Client Protocol, and follows what the agent does.

An agent need not ask before it acts, so the protocol's permissions protect nothing. Every request is granted
here, and the sandbox sets the limits.
"""

import asyncio
import math
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import acp
from acp import schema

from executor.agents.transcript import Status, ToolCall, Transcript

_ENDINGS: dict[str, Status] = {"completed": "passed", "failed": "failed"}
_FENCED = re.compile(r"```\w*\n(.*)\n```\s*", re.DOTALL)
#: With this, Claude and Codex send a command's output and exit status in `_meta`.
_CAPABILITIES = schema.ClientCapabilities(field_meta={"terminal_output": True})
_MARKS = {"pending": " ", "in_progress": ">", "completed": "x"}


class Turn:
    """Logs what the agent says and does. `text` is its last message, and `cost_usd` what this turn cost."""

    def __init__(self, transcript: Transcript) -> None:
        self.text = ""
        self.cost_usd = 0.0
        self._transcript = transcript
        #: The ids of the calls whose command is known, which says more than their titles.
        self._named: set[str] = set()
        self._is_replay = False
        #: The agent reports the cost of its whole session. This is its last report, and the file that
        #: keeps it for the next turn.
        self._session_cost = 0.0
        self._cost_file: Path | None = None

    async def take(
        self,
        line: tuple[asyncio.StreamReader, asyncio.StreamWriter],
        cwd: Path,
        prompt: str,
        session: Path | None,
    ) -> str:
        """Send the prompt, and return the agent's reason for stopping.

        `session` is the file that keeps the session's id. That session goes on if the agent can load it.
        """
        agent = acp.connect_to_agent(cast(acp.Client, self), line[1], line[0])
        try:
            hello = await agent.initialize(
                protocol_version=acp.PROTOCOL_VERSION, client_capabilities=_CAPABILITIES
            )
            offered = hello.agent_capabilities
            name = (
                session.read_text()
                if session and session.exists() and offered and offered.load_session
                else ""
            )
            self._cost_file = session.with_name(f"{session.name}-cost") if session else None
            if name:
                with suppress(OSError, ValueError):
                    self._session_cost = float(self._cost_file.read_text()) if self._cost_file else 0
                self._is_replay = True
                try:
                    await agent.load_session(cwd=str(cwd), session_id=name, mcp_servers=[])
                except acp.RequestError:
                    self._transcript.say("Its earlier session could not be loaded, so it starts a new one.")
                    name = ""
                self._is_replay = False
            if not name:
                self._keep_session_cost(0)
                name = (await agent.new_session(cwd=str(cwd), mcp_servers=[])).session_id
            if session:
                session.write_text(name)
            if not prompt:  # An empty prompt only tests that the agent starts.
                return "end_turn"
            answer = await agent.prompt(session_id=name, prompt=[schema.TextContentBlock(text=prompt)])
            return str(answer.stop_reason)
        finally:
            with suppress(Exception):
                await agent.close()

    async def request_permission(
        self, options: list[schema.PermissionOption], **_: Any
    ) -> schema.RequestPermissionResponse:
        """Grant whatever the agent asks for, once."""
        chosen = min(options, key=lambda option: option.kind != "allow_once")
        return schema.RequestPermissionResponse(outcome=schema.AllowedOutcome(option_id=chosen.option_id))

    async def session_update(self, update: object, **_: Any) -> None:
        """Log one update from the agent. The history that a loaded session replays is not logged again."""
        match update:
            case schema.UsageUpdate(cost=schema.Cost(amount=total, currency="USD")) if 0 <= total < math.inf:
                if not self._is_replay:
                    # A total that falls comes from an agent that counts from zero in each process.
                    self.cost_usd += total - self._session_cost if total >= self._session_cost else total
                self._keep_session_cost(total)
            case _ if self._is_replay:
                pass
            case schema.AgentMessageChunk(content=schema.TextContentBlock(text=text)):
                self.text = (self.text + text)[-100_000:]
                self._transcript.write(text)
            case schema.ToolCallStart() | schema.ToolCallProgress():
                self._tool(update)
            case schema.AgentPlanUpdate(entries=entries):
                self._transcript.plan([f"[{_MARKS[each.status]}] {each.content}" for each in entries[:50]])

    def _keep_session_cost(self, total: float) -> None:
        self._session_cost = total
        if self._cost_file:
            self._cost_file.write_text(str(total))

    def _tool(self, update: schema.ToolCallStart | schema.ToolCallProgress) -> None:
        if isinstance(update, schema.ToolCallStart):
            self.text = ""
        call = self._transcript.call(update.tool_call_id)
        if call.status != "running":
            return
        call.is_command = call.is_command or update.kind == "execute"
        given = update.raw_input if isinstance(update.raw_input, dict) else {}
        if call.is_command and isinstance(command := given.get("command"), str) and command:
            call.title = command
            self._named.add(update.tool_call_id)
        elif update.title and update.tool_call_id not in self._named:
            call.title = update.title
        _read_output(update, call)
        call.status = _ENDINGS.get(update.status or "", "running")
        self._transcript.update(call)


def _read_output(update: schema.ToolCallStart | schema.ToolCallProgress, call: ToolCall) -> None:
    """Take the output and the exit status. The protocol has no field for the status, so agents differ."""
    meta, raw = update.field_meta or {}, update.raw_output
    match meta:
        case {"terminal_output": {"data": str(piece)}} | {"terminal_output_delta": {"data": str(piece)}}:
            call.add_output(piece)
    match meta.get("terminal_exit") or raw:
        case {"exit_code": int(code)} | {"metadata": {"exit": int(code)}} if abs(code) < 2**31:
            call.exit_code = code
    texts = [
        each.content.text
        for each in update.content or ()
        if isinstance(each, schema.ContentToolCallContent)
        and isinstance(each.content, schema.TextContentBlock)
    ]
    # The content of a call that has not ended may only say what it is going to do.
    if update.status in _ENDINGS and not call.output:
        text = "\n".join(texts) or (raw if isinstance(raw, str) else "")
        call.add_output(fenced[1] if (fenced := _FENCED.fullmatch(text)) else text)
