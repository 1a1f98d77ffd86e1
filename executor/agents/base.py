"""What is asked of any agent, and what comes back."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from executor.agents.transcript import Activity
from executor.processes import Result
from executor.sandbox import Sandbox
from executor.text import without_colours

#: How the notes on what an agent tried to reach begin.
STOPPED_NOTE = "The agent was stopped from reaching"
ALLOWED_NOTE = "The agent asked its model's provider for"
_MAX_TRIES = 500


class SetupError(Exception):
    """This machine lacks something that the work needs, such as an agent or a sandbox."""


@dataclass(frozen=True)
class Call:
    """One step for an agent to do."""

    prompt: str
    worktree: Path
    sandbox: Sandbox
    seconds: float
    budget_usd: float
    say: Callable[[str], None]
    cancelled: Callable[[], bool]
    #: Where the agent keeps its session. Without it, each call starts afresh.
    memory: Path | None = None
    #: Records something that the reviewer of the agent's work should know.
    note: Callable[[str], None] = lambda text: None
    #: The hosts that it may reach besides its own: the repository's registries, and those a person allowed.
    registries: Sequence[str] = ()
    granted_hosts: Sequence[str] = ()
    #: Records a host that the agent was stopped from reaching.
    refused: Callable[[str], None] = lambda host: None
    #: Gets what the agent says and does. With it, the output of its commands is logged too.
    show: Callable[[Activity], None] | None = None


@dataclass(frozen=True)
class Reply:
    """What came back. A `failure` is the agent's own trouble, never a judgement of its work."""

    text: str
    cost_usd: float = 0
    failure: str = ""
    worth_retrying: bool = True
    #: The model that the gateway saw answer, or else the one that was configured, if any.
    model_name: str = ""


class Agent(Protocol):
    """A program that plays every role."""

    @property
    def label(self) -> str:
        """What the reviewer is told wrote the code."""

    def kept_folders(self, hidden: Sequence[Path]) -> list[Path]:
        """Return the paths of the host where what it writes in one step is still there in the next."""

    def run(self, call: Call) -> Reply:
        """Does one step in the worktree."""


def process_failure(result: Result, call: Call) -> Reply | None:
    """The reply for a process that did not end well."""
    if result.ok:
        return None
    if result.ending == "timeout":
        return Reply(result.stdout, failure=f"timed out after {call.seconds:g} seconds", worth_retrying=False)
    if result.ending == "limit":
        return Reply(
            result.stdout, failure="used too much memory or too many processes", worth_retrying=False
        )
    if result.ending == "disk":
        failure = "wrote more than the disk has room for, or than RICEFACTOR_SCRATCH_MB allows"
        return Reply(result.stdout, failure=failure, worth_retrying=False)
    last_words = _last_words(without_colours(result.stderr.strip() or result.stdout.strip()))
    return Reply(result.stdout, failure=f"exited with status {result.returncode}: {last_words}".rstrip(": "))


def _last_words(output: str) -> str:
    """The end of the output, without the indented lines of a stack trace."""
    lines = [line for line in output.splitlines() if line[:1].strip() and not line.startswith("Traceback")]
    return " ".join(lines[-3:])[-500:]


def find_object(output: str, key: str) -> dict[str, Any] | None:
    """The last JSON object with this key, whatever chatter or code fences surround it."""
    if f'"{key}"' not in output:
        return None
    found, position, failures = None, 0, 0
    for start in (match.start() for match in re.finditer(r'\{\s*"', output)):
        if start < position or failures > _MAX_TRIES:
            continue
        try:
            value, position = json.JSONDecoder().raw_decode(output, start)
        except (ValueError, RecursionError):
            failures += 1
            continue
        found = value if key in value else found
    return found
