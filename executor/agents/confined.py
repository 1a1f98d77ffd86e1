"""An agent with a shell, whose only ways out are its model and the hosts that were allowed."""

import asyncio
import json
import os
import shlex
import shutil
import sys
import tempfile
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from executor import toolchains
from executor.agents.base import Call, Reply, SetupError, process_failure
from executor.agents.command import CommandAgent, installation_of, reported_cost
from executor.agents.gateway import Gateway, Model
from executor.agents.presets import MODEL_PORT, MODEL_URL, NO_KEY, PRESETS, STATE, Launch
from executor.browser.hosts import HostPattern, HostPolicy
from executor.browser.proxy import HostFilter
from executor.processes import Result
from executor.repositories.scratch import remove_tree
from executor.sandbox import Sandbox, probe

FORWARDER = Path(__file__).with_name("_forwarder.py")
_PROXY_PORT = 47811
_LOOPBACK = ("localhost", "127.0.0.1")
_LONGEST_MESSAGE = 64 * 2**20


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
    #: Use a copy of the preset's own sign-in, which the agent's shell can then read.
    own_sign_in: bool = False


@dataclass(frozen=True)
class ConfinedAgent:
    """It writes only its worktree and its own state, and reads toolchains and what its command names."""

    profile: Profile
    words: tuple[str, ...]

    @classmethod
    def of(cls, profile: Profile) -> "ConfinedAgent":
        """Raises SetupError if it is not installed, or cannot be confined."""
        preset = PRESETS.get(profile.preset)
        if not (sandbox := probe()).available:
            raise SetupError(f"An agent with a shell runs only in a sandbox. {sandbox.reason} {sandbox.hint}")
        if preset and not profile.command and not shutil.which(preset.program):
            raise SetupError(
                f"The agent {profile.name} is not installed: {preset.program} is not on PATH. "
                f"With Node.js 22 or later, run: npm install -g {preset.package}"
            )
        if preset and profile.own_sign_in and not (Path.home() / preset.sign_in[0]).is_file():
            raise SetupError(f"The agent {profile.name} is not signed in: there is no ~/{preset.sign_in[0]}.")
        return cls(profile, CommandAgent.parse(profile.command or (preset.program if preset else "")).words)

    @property
    def label(self) -> str:
        """Its name, or its command."""
        return self.profile.name or shlex.join(self.words)

    def try_starting(self, hidden: Sequence[Path]) -> str:
        """Open a session in the sandbox, which calls no model.

        Returns what was seen, or raises SetupError.
        """
        if not (self.profile.preset or self.profile.speaks_acp):
            return f"{self.words[0]} is there. It was not run, since that would call its model."
        with tempfile.TemporaryDirectory() as name:
            sandbox = Sandbox(writable=[Path(name)], hidden=hidden)
            reply = self.run(Call("", Path(name), (), None, sandbox, 60, 0, lambda _: None, lambda: False))
        if reply.failure:
            preset = PRESETS.get(self.profile.preset)
            advice = f" With Node.js 22 or later, run: npm install -g {preset.package}" if preset else ""
            raise SetupError(f"It {reply.failure}.{advice}")
        return "It opens a session in its sandbox. Its model was not called."

    def run(self, call: Call) -> Reply:
        """One prompt, in a process of its own. Ending that also ends every command that it started."""
        # Not under TMPDIR or the data folder: the path of a socket is limited to about 100 bytes.
        folder = Path(tempfile.mkdtemp(prefix="ricefactor-", dir="/tmp"))
        try:
            return asyncio.run(_Visit(self, call, folder).run())
        finally:
            remove_tree(folder)


class _Visit:
    """One run of a confined agent, with the doors that stand open meanwhile."""

    def __init__(self, agent: ConfinedAgent, call: Call, folder: Path) -> None:
        self.profile, self.words, self.call = agent.profile, agent.words, call
        self.doors, self.memory = folder / "doors", call.memory or folder
        self.preset = PRESETS.get(self.profile.preset)
        self.gateway = Gateway(self.profile.model, call.budget_usd, call.say) if self.profile.model else None
        self.hosts = [
            *self.profile.hosts,
            *(self.preset.sign_in_hosts if self.preset and self.profile.own_sign_in else ()),
        ]
        self.is_over = False

    async def run(self) -> Reply:
        self.doors.mkdir()
        (self.memory / "state").mkdir(parents=True, exist_ok=True)
        async with AsyncExitStack() as stack:
            if self.gateway:
                stack.enter_context(self.gateway.listening(self.doors / "model"))
            proxy = HostFilter(
                HostPolicy(self.hosts), lambda target: self.call.say(f"Blocked: {target[:300]}")
            )
            await proxy.start_at(self.doors / "proxy")
            stack.push_async_callback(proxy.close)
            reply = await (self._converse() if self.preset or self.profile.speaks_acp else self._command())
        if not self.gateway:
            return reply
        # Some agents end their turn as usual when the model has failed them.
        trouble = "" if self.call.cancelled() else self.gateway.trouble
        reply = replace(reply, cost_usd=self.gateway.spent)
        return (
            replace(reply, failure=trouble, worth_retrying=not self.gateway.is_hopeless) if trouble else reply
        )

    async def _command(self) -> Reply:
        result = await self._start(stdin=self.call.prompt.encode(errors="replace"))
        answer = result.stdout.replace(self.call.prompt.strip(), "")
        failure = None if self.call.cancelled() else process_failure(result, self.call)
        return failure or Reply(answer, reported_cost(answer))

    async def _converse(self) -> Reply:
        from executor.agents.protocol import Turn  # The protocol's schemas take a while to import.

        line: asyncio.Future[tuple[asyncio.StreamReader, asyncio.StreamWriter]] = asyncio.Future()

        def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            """The first to connect is the forwarder, before the agent runs."""
            writer.close() if line.done() else line.set_result((reader, writer))

        async def take() -> str:
            return await turn.take(await line, self.call.worktree, self.call.prompt, self.memory / "session")

        turn = Turn(self.call.say)
        server = await asyncio.start_unix_server(accept, self.doors / "stdio", limit=_LONGEST_MESSAGE)
        process, talk = asyncio.create_task(self._start(stdio=True)), asyncio.create_task(take())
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

    async def _start(self, stdin: bytes = b"", stdio: bool = False) -> Result:
        call, launch = self.call, self._launch()
        patterns = [HostPattern.parse(host) for host in self.hosts]
        local = {
            int(host.port): host.name for host in patterns if host.name in _LOOPBACK and host.port.isdigit()
        }
        plan = {
            "ports": [
                (MODEL_PORT, str(self.doors / "model"), ""),
                (_PROXY_PORT, str(self.doors / "proxy"), ""),
                *((port, str(self.doors / "proxy"), f"{name}:{port}") for port, name in local.items()),
            ],
            "files": dict(launch.files),
            "stdio": str(self.doors / "stdio") if stdio else "",
        }
        return await asyncio.to_thread(
            self._sandbox({**launch.env, "FORWARDER_PLAN": json.dumps(plan)}).run,
            [sys.executable, "-I", "-S", str(FORWARDER), *self.words, *launch.arguments],
            cwd=call.worktree,
            stdin=stdin,
            timeout=call.seconds,
            on_line=lambda stream, line: None if stdio or not line.strip() else call.say(line),
            cancelled=lambda: call.cancelled() or bool(self.gateway and self.gateway.is_hopeless),
            finished=lambda: self.is_over,
        )

    def _launch(self) -> Launch:
        if not self.preset:
            bases = {"ANTHROPIC_BASE_URL": MODEL_URL, "OPENAI_BASE_URL": f"{MODEL_URL}/v1"}
            keys = dict.fromkeys(("ANTHROPIC_API_KEY", "OPENAI_API_KEY"), NO_KEY)
            return Launch([], bases | keys if self.gateway else {}, {})
        launch = self.preset.launch(self.profile.model_name, bool(self.gateway))
        if not self.profile.own_sign_in:
            return launch
        # A copy: the folder around it has settings, which the agent on the host would run.
        source, target = self.preset.sign_in
        return replace(
            launch, files={**launch.files, f"{STATE}/{target}": (Path.home() / source).read_text()}
        )

    def _sandbox(self, env: dict[str, str]) -> Sandbox:
        base, proxy = self.call.sandbox, f"http://127.0.0.1:{_PROXY_PORT}"
        private = [path.resolve() for path in (*base.hidden, Path.home())]
        named = [Path(word) for word in self.words if os.path.isabs(word) and os.path.exists(word)]
        named = [path for path in named if not any(each.is_relative_to(path.resolve()) for each in private)]
        tools = [folder for path in named for folder in installation_of(path)]
        tools += toolchains.folders_for([path.parent for path in named if path.parent.name == "bin"])
        routes = {"http_proxy": proxy, "https_proxy": proxy, "no_proxy": ",".join(_LOOPBACK)}
        routes |= {name.upper(): value for name, value in routes.items()}
        return replace(
            base,
            agent=False,
            network=False,
            allow_unsandboxed=False,
            readable=[*base.readable, *named, *tools, FORWARDER, self.doors],
            writable_at={**base.writable_at, Path(STATE): self.memory / "state"},
            env={**base.env, **routes, **env},
        )
