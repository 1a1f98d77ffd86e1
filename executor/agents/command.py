"""An agent's command: its words, and the files of the host that it needs inside its sandbox."""

import os
import re
import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from executor import toolchains
from executor.agents.base import SetupError, find_object
from executor.code.errors import ExecutorError
from executor.code.git import git

STATE_VARIABLE = "RICEFACTOR_AGENT_STATE"
_INTERPRETER = re.compile(r"python|(ba|da|z)?sh$|node|deno|bun|ruby|perl|php|uv$")
_PRIVATE = re.compile("SECRET|TOKEN|PASS|KEY|URL|STORAGE|CREDENTIAL|DSN|OIDC|WEBHOOK")


def passed_variables() -> dict[str, str]:
    """Return our own environment variables that an agent gets: those whose names suggest no secret."""
    own = {name: value for name, value in os.environ.items() if name.startswith("RICEFACTOR_")}
    return {name: value for name, value in own.items() if not _PRIVATE.search(name)}


def parse_command(command: str) -> tuple[str, ...]:
    """Split a command as a shell would. Its files get full paths, since it runs in another folder."""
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
    return os.path.abspath(found), *words


def named_files(words: Iterable[str], hidden: Sequence[Path]) -> list[Path]:
    """Return the paths that a command names, and the installations that its programs run from.

    A folder is left out if it holds the home folder, a hidden folder or held-out tests.
    """
    private = [path.resolve() for path in (*hidden, Path.home())]
    named = [Path(word) for word in words if os.path.isabs(word) and os.path.exists(word)]
    named = [path for path in named if not _holds(path, private) and not _holds_held_out(path, hidden)]
    tools = toolchains.folders_for([path.parent for path in named if path.parent.name == "bin"])
    return [*named, *(folder for path in named for folder in _installation_of(path)), *tools]


def own_folders(words: Sequence[str], hidden: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """Return what else a recipe's command may read, and where it may keep files from one step to the next."""
    hidden = [path.resolve() for path in hidden]
    ours = [Path(sys.prefix), Path(sys.base_prefix), *Path(__file__).resolve().parents[2].iterdir()]
    readable = named_files([str(path) for path in _paths_in(words) if _is_program(path)], hidden)
    writable = [path for path in _temporary_state(words) if not _is_inside(path, [*hidden, *ours])]
    files = [Path(word) for word in words if os.path.isabs(word) and os.path.isfile(word)]
    script = next((file.resolve() for file in files if not _is_shared_folder(file.parent)), None)
    if script and not _is_shared_folder(folder := script.parent):
        readable.append(script)
        if _is_inside(folder, hidden):
            if folder not in hidden and not _holds_held_out(folder, hidden):
                readable.append(folder)
        elif _is_temporary(folder) or not _holds(folder, hidden):  # A folder of projects is not its own.
            writable.append(folder)
    writable = [*(path for path in writable if path != script), *_declared_state()]
    # What the command names is shown read-only, unless it is data in one of these folders.
    data = [Path(word) for word in words if os.path.isabs(word) and os.path.exists(word)]
    data = [path for path in data if path.resolve() != script and not _is_program(path)]
    writable += [
        path for path in data if _is_inside(path, writable) and not _is_inside(path, [*hidden, *ours])
    ]
    # The host runs what is in these, so they stay read-only inside a writable folder.
    readable += [path for path in ours if _is_inside(path, writable)]
    return [*readable, *(folder / ".git" for folder in writable)], writable


def _holds(folder: Path, paths: Iterable[Path]) -> bool:
    return any(path.is_relative_to(folder.resolve()) for path in paths)


def _holds_held_out(folder: Path, hidden: Sequence[Path]) -> bool:
    is_hidden = _is_inside(folder, [path.resolve() for path in hidden])
    return is_hidden and ("holdout" in folder.parts[-2:] or any(folder.rglob("holdout")))


def _is_inside(path: Path, folders: Iterable[Path]) -> bool:
    return any(map(path.resolve().is_relative_to, folders))


def _is_temporary(path: Path) -> bool:
    return Path(tempfile.gettempdir()).resolve() in path.parents


def _is_program(path: Path) -> bool:
    return os.path.isfile(path) and (path.suffix in (".py", ".sh", ".js") or os.access(path, os.X_OK))


def _paths_in(words: Iterable[str]) -> Iterator[Path]:
    """Yield the full paths in a command, also those inside a word, as in `--log=/tmp/calls`."""
    for word in words:
        yield from map(
            Path, [word] if os.path.isabs(word) else re.findall(r"(?<=[\s='\">])/[^\s'\";]+", word)
        )


def _temporary_state(words: Iterable[str]) -> Iterator[Path]:
    """What the command names in the temporary folder, such as a log; the folder above if it is not there."""
    for path in (Path(os.path.realpath(each)) for each in _paths_in(words)):
        place = next(each for each in (path, *path.parents) if os.path.exists(each))
        if _is_temporary(place) and not _is_program(place) and not _is_shared_folder(place):
            yield place


def _declared_state() -> list[Path]:
    """The existing paths in RICEFACTOR_AGENT_STATE."""
    named = [Path(each).expanduser() for each in os.environ.get(STATE_VARIABLE, "").split(os.pathsep) if each]
    return [path for path in named if path.exists()]


def _installation_of(program: Path) -> list[Path]:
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
