"""Runs an agent in a sandbox from which it can reach only its model and the hosts that were allowed."""

import asyncio
import json
import shlex
import shutil
import tempfile
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from executor.agents import claude
from executor.agents.base import STOPPED_NOTE, Call, Reply, SetupError, process_failure
from executor.agents.command import named_files, own_folders, parse_command, reported_cost
from executor.agents.model import Model
from executor.agents.presets import MODEL_PORT, MODEL_URL, NO_KEY, PRESETS, STATE, Launch
from executor.agents.proxy_access import (
    FORWARDER,
    FORWARDING,
    PROXY_VARIABLES,
    AgentHosts,
    host_of,
    proxy_ports,
)
from executor.agents.transcript import Transcript
from executor.browser.proxy import HostFilter
from executor.processes import OnLine, Result
from executor.repositories.scratch import remove_tree
from executor.sandbox import Sandbox, probe

_LONGEST_MESSAGE = 64 * 2**20
_MOST_BLOCKED_NOTES = 30
#: A task's session that an earlier release stored may hold a copy of a sign-in, at one of these paths.
_COPIED_SIGN_INS = [
    f"{STATE}/{path}"
    for path in (
        "claude/.credentials.json",
        "codex/auth.json",
        ".gemini/oauth_creds.json",
        "opencode/auth.json",
    )
]


@dataclass(frozen=True)
class Profile:
    """How to run one agent: a preset, or a command.

    With both, the command stands for the preset's program.
    """

    name: str
    preset: str = ""
    command: str = ""
    #: Whether a command speaks the Agent Client Protocol. Otherwise it reads the prompt and prints its
    #: answer.
    speaks_acp: bool = False
    model_name: str = ""
    model: Model | None = None
    hosts: Sequence[str] = ()
    #: Whether this is the command given for a recipe build. It keeps files in its `own_folders`, and it is
    #: the only agent that a person can have run where there is no sandbox.
    is_recipe_command: bool = False
    #: Gets each cost in dollars as soon as it is known, and the model if that was seen. Any thread calls it.
    charge: Callable[[float, str], None] = lambda usd, model_name: None


@dataclass(frozen=True)
class ConfinedAgent:
    """An agent that writes only its worktree and its state, and reads toolchains and its command's files."""

    profile: Profile
    words: tuple[str, ...]

    @classmethod
    def of(cls, profile: Profile) -> "ConfinedAgent":
        """Return the profile's agent. Raises SetupError if it is not installed, or cannot be confined."""
        if not (sandbox := probe()).available and not profile.is_recipe_command:
            raise SetupError(f"An agent runs only in a sandbox. {sandbox.reason} {sandbox.hint}")
        command = cls.find_command(profile)
        if profile.model and profile.model.sign_in:
            profile.model.sign_in.token()
        return cls(profile, parse_command(command))

    @staticmethod
    def find_command(profile: Profile) -> str:
        """Return the profile's command, or its preset's program. Raises SetupError if PATH lacks that."""
        preset = PRESETS.get(profile.preset)
        if profile.command or not preset:
            return profile.command
        programs = [preset.program, *([claude.PROGRAM] if profile.preset == "claude" else [])]
        if not (program := next(filter(shutil.which, programs), "")):
            raise SetupError(
                f"The agent {profile.name} is not installed: PATH has no {' or '.join(programs)}. "
                f"With Node.js 22 or later, run: npm install -g {preset.package}"
            )
        return program

    @property
    def is_claude_cli(self) -> bool:
        """Whether the preset's program is the Claude CLI itself, and not its adapter."""
        return self.profile.preset == "claude" and Path(self.words[0]).name == claude.PROGRAM

    @property
    def label(self) -> str:
        """The agent's name, or its command if it has none."""
        return self.profile.name or shlex.join(self.words)

    def kept_folders(self, hidden: Sequence[Path]) -> list[Path]:
        """Return the paths of the host where what it writes in one step is still there in the next."""
        return own_folders(self.words, hidden)[1] if self.profile.is_recipe_command else []

    def try_starting(self, hidden: Sequence[Path]) -> str:
        """Start the agent in its sandbox, without calling its model.

        Returns what was seen, or raises SetupError.
        """
        if not (self.profile.preset or self.profile.speaks_acp):
            return f"{self.words[0]} is there. It was not run, since that would call its model."
        with tempfile.TemporaryDirectory() as name:
            sandbox = Sandbox(writable=[Path(name)], hidden=hidden)
            reply = self.run(Call("", Path(name), sandbox, 60, 0, lambda _: None, lambda: False))
        if reply.failure:
            preset = PRESETS.get(self.profile.preset)
            advice = f" With Node.js 22 or later, run: npm install -g {preset.package}" if preset else ""
            raise SetupError(f"It {reply.failure}.{advice}")
        return "It starts in its sandbox. Its model was not called."

    def run(self, call: Call) -> Reply:
        """Run one prompt in a new process. Ending that process also ends every command that it started."""
        # Not under TMPDIR or the data folder: the path of a socket is limited to about 100 bytes.
        folder = Path(tempfile.mkdtemp(prefix="ricefactor-", dir="/tmp"))
        try:
            return asyncio.run(_AgentRun(self, call, folder).run())
        finally:
            remove_tree(folder)


def _with_own_node(program: str) -> list[str]:
    """Return the words that run a Node.js script with the machine's Node.js. The project's may be too old."""
    path, node = shutil.which(program), shutil.which("node")
    if path and node:
        with open(path, "rb") as script:
            if script.readline(100).strip() == b"#!/usr/bin/env node":
                return [node, path]
    return [program]


class _AgentRun:
    """One run of a confined agent, with the sockets through which it reaches the gateway and the proxy."""

    def __init__(self, agent: ConfinedAgent, call: Call, folder: Path) -> None:
        from executor.agents.gateway import Gateway  # Its HTTP client is slow to load.

        self.profile, self.words, self.call = agent.profile, agent.words, call
        self.sockets, self.memory = folder / "sockets", call.memory or folder
        self.preset = PRESETS.get(self.profile.preset)
        self.is_claude_cli = agent.is_claude_cli
        model = self.profile.model
        self.gateway = model and Gateway(
            model, call.budget_usd, call.say, call.note, self._blocked, self.profile.charge
        )
        self._charged_usd = 0.0
        self.hosts = [*self.profile.hosts, *call.registries]
        self.transcript = Transcript(call.say, call.show)
        self.blocked: set[str] = set()
        self.is_over = False

    def _blocked(self, target: str) -> None:
        self.call.say(f"Blocked: {target}")
        if len(self.blocked) < _MOST_BLOCKED_NOTES:
            self.blocked.add(target)
            self.call.note(f"{STOPPED_NOTE} {target}")

    def _blocked_by_proxy(self, target: str) -> None:
        self._blocked(target[:300])
        if host := host_of(target):
            self.call.refused(host)

    def _charge_reported(self, total_usd: float) -> None:
        """Charge what an agent has added to the cost that it reports, unless the gateway counts its cost."""
        if not self.gateway and total_usd > self._charged_usd:
            added, self._charged_usd = total_usd - self._charged_usd, total_usd
            self.profile.charge(added, "")

    async def run(self) -> Reply:
        self.sockets.mkdir()
        (self.memory / "state").mkdir(parents=True, exist_ok=True)
        async with AsyncExitStack() as stack:
            if self.gateway:
                stack.enter_context(self.gateway.listening(self.sockets / "model"))
            proxy = HostFilter(AgentHosts(self.hosts, self.call.granted_hosts), self._blocked_by_proxy)
            await proxy.start_at(self.sockets / "proxy")
            stack.push_async_callback(proxy.close)
            stack.callback(self.transcript.close)
            if self.is_claude_cli:
                reply = await self._claude_cli()
            elif self.preset or self.profile.speaks_acp:
                reply = await self._converse()
            else:
                reply = await self._command()
        seen = self.gateway.model_name if self.gateway else ""
        reply = replace(reply, model_name=seen or self.profile.model_name)
        if not self.gateway:
            self._charge_reported(reply.cost_usd)
            return reply
        # Some agents report success although their last call failed, so the gateway's account decides.
        trouble = "" if self.call.cancelled() else self.gateway.trouble
        if reply.failure and not trouble and self.gateway.outage.cause:
            reply = replace(reply, failure=f"{reply.failure}. Before that it {self.gateway.outage.cause}")
        reply = replace(reply, cost_usd=self.gateway.spent)
        return (
            replace(reply, failure=trouble, worth_retrying=not self.gateway.is_hopeless) if trouble else reply
        )

    async def _command(self) -> Reply:
        result = await self._start(on_line=lambda _, line: self.transcript.write(f"{line}\n"))
        answer = result.stdout.replace(self.call.prompt.strip(), "")  # An echoed prompt holds sample answers.
        failure = None if self.call.cancelled() else process_failure(result, self.call)
        return replace(failure or Reply(answer), cost_usd=reported_cost(answer))

    async def _claude_cli(self) -> Reply:
        """Run the Claude CLI until it gives its result. With no prompt it only shows its version."""
        events = claude.EventStream(self.transcript)
        arguments = claude.ARGUMENTS if self.call.prompt else ["--version"]
        result = await self._start(*arguments, on_line=events.read, finished=lambda: bool(events.reply))
        if events.reply or self.call.cancelled():
            return events.reply or Reply("")
        failure = process_failure(replace(result, stdout=""), self.call)
        return failure or Reply("", failure="ended without a result" if self.call.prompt else "")

    async def _converse(self) -> Reply:
        from executor.agents.protocol import Turn  # The protocol's schemas take a while to import.

        line: asyncio.Future[tuple[asyncio.StreamReader, asyncio.StreamWriter]] = asyncio.Future()

        def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            """Accept only the first connection, which the forwarder makes before it starts the agent."""
            writer.close() if line.done() else line.set_result((reader, writer))

        def is_over() -> bool:
            self._charge_reported(turn.cost_usd)  # This is polled, so a worker that is killed loses little.
            return self.is_over

        async def take() -> str:
            return await turn.take(await line, self.call.worktree, self.call.prompt, self.memory / "session")

        turn = Turn(self.transcript)
        server = await asyncio.start_unix_server(accept, self.sockets / "stdio", limit=_LONGEST_MESSAGE)
        process = asyncio.create_task(self._start(stdio=True, finished=is_over))
        talk = asyncio.create_task(take())
        await asyncio.wait([process, talk], return_when=asyncio.FIRST_COMPLETED)
        self.is_over = True
        talk.cancel()
        [ending], result = await asyncio.gather(talk, return_exceptions=True), await process
        server.close()
        if ending == "end_turn" or self.call.cancelled():
            return Reply(turn.text, turn.cost_usd)
        if isinstance(ending, str):
            return Reply(turn.text, turn.cost_usd, f"stopped early ({ending})", worth_retrying=False)
        cause = f"{ending} {getattr(ending, 'data', None) or ''}".strip()[:500]
        failure = process_failure(result, self.call) or Reply("", failure=f"reported an error: {cause}")
        return replace(failure, cost_usd=turn.cost_usd)

    async def _start(
        self,
        *arguments: str,
        stdio: bool = False,
        on_line: OnLine = lambda stream, line: None,
        finished: Callable[[], bool] = lambda: False,
    ) -> Result:
        """Run the agent to its end. With `stdio` it talks over a socket; otherwise it reads the prompt."""
        call, launch = self.call, self._launch()
        command, env = [*self.words, *launch.arguments, *arguments], dict(launch.env)
        if self.preset:
            command[:1] = _with_own_node(command[0])
        if call.sandbox.isolated:
            command = [*FORWARDING, *command]
            env |= PROXY_VARIABLES
            env["FORWARDER_PLAN"] = self._forwarder_plan(launch, stdio)
        return await asyncio.to_thread(
            self._sandbox(env).run,
            command,
            cwd=call.worktree,
            stdin=b"" if stdio else call.prompt.encode(errors="replace"),
            timeout=call.seconds,
            on_line=on_line,
            cancelled=lambda: call.cancelled() or bool(self.gateway and self.gateway.is_hopeless),
            finished=finished,
        )

    def _forwarder_plan(self, launch: Launch, stdio: bool) -> str:
        plan = {
            "ports": [
                (MODEL_PORT, str(self.sockets / "model"), ""),
                *proxy_ports([*self.hosts, *self.call.granted_hosts], self.sockets / "proxy"),
            ],
            "remove": _COPIED_SIGN_INS,
            "files": dict(launch.files),
            "stdio": str(self.sockets / "stdio") if stdio else "",
        }
        return json.dumps(plan)

    def _launch(self) -> Launch:
        if not self.profile.model:
            return Launch([], {}, {})
        if self.preset:
            return self.preset.launch(self.profile.model_name, self.profile.model)
        bases = {"ANTHROPIC_BASE_URL": MODEL_URL, "OPENAI_BASE_URL": f"{MODEL_URL}/v1"}
        return Launch([], bases | dict.fromkeys(("ANTHROPIC_API_KEY", "OPENAI_API_KEY"), NO_KEY), {})

    def _sandbox(self, env: dict[str, str]) -> Sandbox:
        base, is_recipe_command = self.call.sandbox, self.profile.is_recipe_command
        readable, writable = own_folders(self.words, base.hidden) if is_recipe_command else ([], [])
        return replace(
            base,
            network=False,
            seal_hidden=True,
            allow_unsandboxed=base.allow_unsandboxed and is_recipe_command,
            readable=[
                *base.readable,
                *named_files(self.words, base.hidden),
                *readable,
                FORWARDER,
                self.sockets,
            ],
            writable=[*base.writable, *writable],
            writable_at={**base.writable_at, Path(STATE): self.memory / "state"},
            env={**base.env, **env},
        )
