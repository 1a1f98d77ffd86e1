"""One turn with an agent over the Agent Client Protocol.

The protocol is no boundary, since an agent need not ask permission. So everything is allowed here, and the
sandbox decides.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import acp
from acp import schema

_MARKS = {"pending": " ", "in_progress": ">", "completed": "x"}


class Turn:
    """Passes on what the agent says and does. `text` is its last message, and `cost_usd` what it reports."""

    def __init__(self, say: Callable[[str], None]) -> None:
        self.text = ""
        self.cost_usd = 0.0
        self._say = say
        self._unsaid = ""
        self._titles: dict[str, str] = {}
        self._is_replay = False

    async def take(
        self,
        line: tuple[asyncio.StreamReader, asyncio.StreamWriter],
        cwd: Path,
        prompt: str,
        session: Path | None,
    ) -> str:
        """Send the prompt, in the session whose id is in that file if it can be loaded.

        Returns why it stopped.
        """
        agent = acp.connect_to_agent(cast(acp.Client, self), line[1], line[0])
        try:
            offered = (await agent.initialize(protocol_version=acp.PROTOCOL_VERSION)).agent_capabilities
            name = (
                session.read_text()
                if session and session.exists() and offered and offered.load_session
                else ""
            )
            if name:
                self._is_replay = True
                try:
                    await agent.load_session(cwd=str(cwd), session_id=name, mcp_servers=[])
                except acp.RequestError:
                    self._say("Its earlier session could not be loaded, so it starts a new one.")
                    name = ""
                self._is_replay = False
            name = name or (await agent.new_session(cwd=str(cwd), mcp_servers=[])).session_id
            if session:
                session.write_text(name)
            if not prompt:  # Only to see that it starts.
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
        """Yes."""
        chosen = min(options, key=lambda option: option.kind != "allow_once")
        return schema.RequestPermissionResponse(outcome=schema.AllowedOutcome(option_id=chosen.option_id))

    async def session_update(self, update: object, **_: Any) -> None:
        """Messages are passed on a line at a time."""
        if self._is_replay:
            return
        match update:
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
            case schema.UsageUpdate(cost=schema.Cost(amount=amount, currency="USD")):
                self.cost_usd = amount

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
