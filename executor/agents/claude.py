"""Runs the Claude CLI as the agent, with no shell and no more rights than a role needs."""

import json
import os
import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from executor import toolchains
from executor.agents.base import Call, Reply, SetupError, process_failure
from executor.agents.command import declared_state, installation_of
from executor.agents.gateway import Model
from executor.text import decode_document

MODEL_VARIABLE = "RICEFACTOR_AGENT_MODEL"

# No settings, hooks, skills or MCP servers of the user or the repository, and no transcript left behind.
_OPTIONS = (
    *("-p", "--output-format", "stream-json", "--verbose", "--permission-mode", "dontAsk"),
    *("--strict-mcp-config", "--setting-sources", "", "--disable-slash-commands", "--no-session-persistence"),
)
_ENVIRONMENT = {
    # Otherwise an "@path" in a recipe sends that file to the model, with no permission asked.
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",
    # A memory would let the test generator pass held-out tests on to the implementer.
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "DISABLE_AUTOUPDATER": "1",
}
_ROUTING = re.compile(
    "ANTHROPIC_|CLAUDE_CODE_(USE|SKIP|API_KEY|CLIENT)_|AWS_|CLOUD_ML_|(HTTPS?|NO)_PROXY|NODE_EXTRA_CA"
)
_HELPERS = ("apiKeyHelper", "awsAuthRefresh", "awsCredentialExport")
_PERMANENT_STATUSES = (400, 401, 402, 403, 404, 413)


@dataclass(frozen=True)
class ClaudeAgent:
    """The `claude` program. It reads files and edits those of its role; we run the tests."""

    program: Path
    label: str = "Claude CLI"

    @classmethod
    def find(cls) -> "ClaudeAgent":
        """The one on PATH."""
        found = shutil.which("claude")
        if found is None:
            raise SetupError(
                "No agent is installed: the Claude CLI (`claude`) is not on PATH. Install it with "
                "`npm install -g @anthropic-ai/claude-code` and sign in, or name another agent with "
                "--agent-command (for the server: RICEFACTOR_AGENT_COMMAND)."
            )
        return cls(Path(found).absolute())

    def run(self, call: Call) -> Reply:
        """The prompt goes through standard input, which is then closed; a process that lingers is ended."""
        stream = _Stream(call.say)
        sandbox = replace(
            call.sandbox,
            readable=[*call.sandbox.readable, self.program, *installation_of(self.program), *_under_run()],
            writable=[*call.sandbox.writable, *_own_state(), *declared_state()],
            env={**call.sandbox.env, **_routing()[0], **_ENVIRONMENT, "PATH": _real_path()},
        )
        result = sandbox.run(
            [str(self.program.resolve()), *_arguments(call)],
            cwd=call.worktree,
            stdin=call.prompt.encode(errors="replace"),
            timeout=call.seconds,
            on_line=stream.read,
            cancelled=call.cancelled,
            finished=lambda: stream.result is not None,
        )
        if stream.result is None:
            reply = process_failure(replace(result, stdout=""), call)
            return replace(reply or Reply("", failure="ended without a result"), cost_usd=stream.estimate)
        return _reply(stream.result)


def _arguments(call: Call) -> list[str]:
    tools = ["Read", "Glob", "Grep", *(["Write", "Edit"] if call.may_write else [])]
    arguments = [
        *_OPTIONS,
        "--tools",
        ",".join(tools),
        "--max-budget-usd",
        f"{max(call.budget_usd, 0.01):.2f}",
    ]
    if call.may_write:
        rules = [f"Edit(./{path}{suffix})" for path in call.may_write for suffix in ("", "/**")]
        arguments += ["--allowedTools", *rules]
    if call.schema:
        arguments += ["--json-schema", json.dumps(call.schema)]
    if helpers := _routing()[1]:
        arguments += ["--settings", json.dumps(helpers)]
    if model := os.environ.get(MODEL_VARIABLE):
        arguments += ["--model", model]
    return arguments


def _routing() -> tuple[dict[str, str], dict[str, str]]:
    """The user's settings that say where prompts go and who pays: variables, and helper commands."""
    path = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude") / "settings.json"
    try:
        settings = json.loads(decode_document(path.read_bytes())) if path.is_file() else {}
        variables = {
            name: str(value) for name, value in settings.get("env", {}).items() if _ROUTING.match(name)
        }
    except (OSError, ValueError, AttributeError) as error:
        raise SetupError(
            f"{path} cannot be read ({error}), so it is not known where prompts should go."
        ) from None
    return variables, {name: settings[name] for name in _HELPERS if name in settings}


def _real_path() -> str:
    """PATH without links. fnm's lead through /run, which the sandbox hides."""
    return os.pathsep.join(os.path.realpath(folder) for folder in os.get_exec_path())


def _under_run() -> list[Path]:
    folders = [Path(folder) for folder in _real_path().split(os.pathsep)]
    return sorted(toolchains.folders_for([folder for folder in folders if folder.is_relative_to("/run")]))


def _own_state() -> list[Path]:
    """Where the CLI keeps its sign-in, which it has to be able to refresh."""
    folder = os.environ.get("CLAUDE_CONFIG_DIR")
    paths = [Path(folder)] if folder else [Path.home() / ".claude", Path.home() / ".claude.json"]
    return [path for path in paths if path.exists()]


def _reply(result: dict[str, Any]) -> Reply:
    """The CLI reports API errors and denied writes under the subtype "success", so that is not trusted."""
    structured = result.get("structured_output")
    text = str(result.get("result") or "") if structured is None else json.dumps(structured)
    cost = float(result.get("total_cost_usd") or 0)
    if (
        result.get("is_error")
        or result.get("subtype", "success") != "success"
        or text.startswith("API Error")
    ):
        cause = text or "; ".join(map(str, result.get("errors") or [result.get("subtype")]))
        permanent = result.get("api_error_status") in _PERMANENT_STATUSES or "/login" in text
        return Reply(text, cost, f"reported an error: {cause[:500]}", worth_retrying=not permanent)
    denials = [
        each for each in result.get("permission_denials") or [] if each.get("tool_name") in ("Write", "Edit")
    ]
    return Reply(
        text, cost, denied=tuple(str(each.get("tool_input", {}).get("file_path")) for each in denials)
    )


@dataclass
class _Stream:
    """Follows the CLI's events, one JSON object to a line."""

    say: Callable[[str], None]
    result: dict[str, Any] | None = field(default=None, init=False)
    _usage: dict[str, dict[str, int]] = field(default_factory=dict, init=False)

    @property
    def estimate(self) -> float:
        """What the messages so far have cost, for a call that never reported its own figure."""
        return sum(Model("", "").cost_of(counts, 0, 0) for counts in self._usage.values())

    def read(self, stream: str, line: str) -> None:
        try:
            event = json.loads(line) if stream == "stdout" else None
        except ValueError:
            event = None
        if not isinstance(event, dict):
            self.say(line)
        elif event.get("type") == "result":
            self.result = event
        elif event.get("subtype") == "api_retry":
            self.say(f"the API failed ({event.get('error')}); trying again")
        elif event.get("type") == "assistant":
            message = event.get("message", {})
            self._usage[message.get("id", "")] = {
                k: v for k, v in (message.get("usage") or {}).items() if isinstance(v, int)
            }
            for block in message.get("content", []):
                if block.get("type") == "tool_use":
                    self.say(f"{block.get('name')} {block.get('input', {}).get('file_path', '')}".strip())
