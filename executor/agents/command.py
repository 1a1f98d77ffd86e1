"""Runs any program as the agent."""

import os
import re
import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from executor.agents.base import Call, Reply, SetupError, find_object, process_failure
from executor.code.errors import ExecutorError
from executor.code.git import git

STATE_VARIABLE = "RICEFACTOR_AGENT_STATE"
_INTERPRETER = re.compile(r"python|(ba|da|z)?sh$|node|deno|bun|ruby|perl|php|uv$")


@dataclass(frozen=True)
class CommandAgent:
    """A command that gets the prompt on standard input and answers on standard output."""

    words: tuple[str, ...]

    @classmethod
    def parse(cls, command: str) -> "CommandAgent":
        """Splits the command as a shell would. Its files are found from here, as it runs elsewhere."""
        try:
            program, *arguments = shlex.split(command) or [""]
        except ValueError as error:
            raise SetupError(f"The agent command cannot be split into words: {error}.") from error
        found = shutil.which(os.path.expanduser(program))
        if found is None:
            raise SetupError(f'The agent command was not found, or is not executable: "{program}".')
        # A file that git tracks is one for the agent to work on in its worktree, unless it is the script.
        script = (
            next((word for word in arguments if not word.startswith("-")), "")
            if _INTERPRETER.match(Path(found).name)
            else ""
        )
        words = [
            _absolute_if_file(word) if word == script or not _is_tracked(word) else word for word in arguments
        ]
        return cls((os.path.abspath(found), *words))

    @property
    def label(self) -> str:
        """The command, in a form that `parse` reads back."""
        return shlex.join(self.words)

    def run(self, call: Call) -> Reply:
        """Any exit status but 0 counts as an outage."""
        readable, writable = self._own_files(call)
        sandbox = replace(
            call.sandbox,
            readable=[*call.sandbox.readable, *readable],
            writable=[*call.sandbox.writable, *writable],
        )
        result = sandbox.run(
            self.words,
            cwd=call.worktree,
            stdin=call.prompt.encode(errors="replace"),
            timeout=call.seconds,
            on_line=lambda stream, line: call.say(line) if stream == "stderr" else None,
            cancelled=call.cancelled,
        )
        answer = result.stdout.replace(call.prompt.strip(), "")  # An echoed prompt holds sample answers.
        return process_failure(result, call) or Reply(answer, reported_cost(answer))

    def _own_files(self, call: Call) -> tuple[list[Path], list[Path]]:
        """What the agent may read although it is hidden, and where it may keep its own state."""
        hidden = [path.resolve() for path in (*call.sandbox.hidden, Path("/run"))]
        ours = [Path(sys.prefix), Path(sys.base_prefix), *Path(__file__).resolve().parents[2].iterdir()]
        files = [Path(word) for word in self.words if os.path.isabs(word) and os.path.isfile(word)]
        readable = [file for file in files if _is_inside(file, hidden)]
        readable += [folder for file in files for folder in installation_of(file)]
        state = [path for path in _temporary_state(self.words) if not _is_inside(path, [*hidden, *ours])]
        script = next((file.resolve() for file in files if not _is_shared_folder(file.parent)), None)
        if script and not _is_shared_folder(folder := script.parent):
            readable.append(script)
            if not _is_inside(folder, hidden):
                state.append(folder)
            elif folder not in hidden and not any(folder.rglob("holdout")):
                readable.append(folder)  # A script in the repository, with no tests among its neighbours.
        state = [path for path in state if path != script]
        return [*readable, *(path for path in ours if _is_inside(path, state))], [*state, *declared_state()]


def _is_inside(path: Path, folders: Iterable[Path]) -> bool:
    return any(map(path.resolve().is_relative_to, folders))


def _temporary_state(words: Iterable[str]) -> Iterator[Path]:
    """What the command names in the temporary folder, such as a log; the folder above if it is not there."""
    temporary = Path(tempfile.gettempdir()).resolve()
    for word in words:
        for name in [word] if os.path.isabs(word) else re.findall(r"(?<=[\s='\">])/[^\s'\";]+", word):
            path = Path(os.path.realpath(name))
            place = next(each for each in (path, *path.parents) if os.path.exists(each))
            is_program = place.is_file() and (place.suffix == ".py" or os.access(place, os.X_OK))
            if temporary in place.parents and not is_program and not _is_shared_folder(place):
                yield place


def declared_state() -> list[Path]:
    """The existing paths in RICEFACTOR_AGENT_STATE, which agents may write to."""
    named = [Path(each).expanduser() for each in os.environ.get(STATE_VARIABLE, "").split(os.pathsep) if each]
    return [path for path in named if path.exists()]


def installation_of(program: Path) -> list[Path]:
    """The virtual environment or node_modules folder that a program runs from."""
    environment = program.parent.parent
    modules = [parent for parent in program.parents if parent.name == "node_modules"]
    return [environment] if (environment / "pyvenv.cfg").is_file() else modules[-1:]


def _is_shared_folder(folder: Path) -> bool:
    """A home folder, or one with programs or the system's files, is not an agent's own."""
    on_path = [Path(each).resolve() for each in os.get_exec_path()]
    system = re.match(r"/(usr|etc|lib\w*|nix)(/|$)", str(folder))
    holds_programs = folder.name in ("bin", "sbin") or folder in on_path
    return bool(system) or holds_programs or Path.home().resolve().is_relative_to(folder)


def _is_tracked(word: str) -> bool:
    with suppress(ExecutorError):
        return os.path.isfile(word) and bool(git(Path.cwd(), "ls-files", "--", word))
    return False


def _absolute_if_file(word: str) -> str:
    path = os.path.expanduser(word)
    return os.path.abspath(path) if os.path.isfile(path) else word


def reported_cost(output: str) -> float:
    """What a command says that it has spent, as `cost_usd` in its answer."""
    cost = (find_object(output, "cost_usd") or {}).get("cost_usd")
    return float(cost) if isinstance(cost, int | float) and 0 < cost < 1e9 else 0
