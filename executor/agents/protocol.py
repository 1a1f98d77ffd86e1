"""Sends one prompt to an agent over the Agent Client Protocol, and follows what the agent does.

An agent need not ask before it acts, so the protocol's permissions protect nothing. Every request is granted
here, and the sandbox sets the limits.
"""

import asyncio
import math
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import acp
from acp import schema

_MARKS = {"pending": " ", "in_progress": ">", "completed": "x"}


class Turn:
    """Logs what the agent says and does. `text` is its last message, and `cost_usd` what this turn cost."""

    def __init__(self, say: Callable[[str], None]) -> None:
        self.text = ""
        self.cost_usd = 0.0
        self._say = say
        self._unsaid = ""
        self._titles: dict[str, str] = {}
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
            offered = (await agent.initialize(protocol_version=acp.PROTOCOL_VERSION)).agent_capabilities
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
                    self._say("Its earlier session could not be loaded, so it starts a new one.")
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
            self._flush()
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
                *lines, self._unsaid = (self._unsaid + text).split("\n")
                for line in filter(str.strip, lines):
                    self._say(line)
            case schema.ToolCallStart() | schema.ToolCallProgress():
                self._tool(update)
            case schema.AgentPlanUpdate(entries=entries):
                for entry in entries[:50]:
                    self._say(f"Plan: [{_MARKS[entry.status]}] {entry.content}")

    def _keep_session_cost(self, total: float) -> None:
        self._session_cost = total
        if self._cost_file:
            self._cost_file.write_text(str(total))

    def _tool(self, call: schema.ToolCallStart | schema.ToolCallProgress) -> None:
        if isinstance(call, schema.ToolCallStart):
            self._flush()
            self.text = ""
        if call.title and self._titles.get(call.tool_call_id) != call.title:
            self._titles[call.tool_call_id] = call.title
            self._say(f"Tool: {call.title}")
        if call.status == "failed":
            self._say(f"Tool failed: {self._titles.get(call.tool_call_id, '')}")

    def _flush(self) -> None:
        if self._unsaid.strip():
            self._say(self._unsaid)
        self._unsaid = ""
