"""A scratch copy of a repository with its dependencies, a change applied, and a sandbox to use it in."""

import os
import shlex
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path

from executor import processes, toolchains
from executor.checks.cache import sweep_entries
from executor.checks.installed import built_from, copy_missing, make_editable, python_copies
from executor.checks.registries import install_from
from executor.checks.registry_variables import registry_variables, with_variables
from executor.checks.runtime import DISK_VARIABLE, TOOLS_KEPT_SECONDS, Runtime, open_runtime
from executor.checks.setup import Installed, Setup, SetupFailedError, cached, hashes
from executor.checks.setup_inputs import with_included
from executor.code.change import Change
from executor.code.errors import RepositoryBusyError, StaleChangeError
from executor.code.files import parents
from executor.code.git import Position
from executor.repositories.checkouts import write_change
from executor.repositories.codebase import Codebase
from executor.repositories.filling import GIT_SETTINGS, fill_copy, needs_filling
from executor.repositories.lfs import LargeFiles
from executor.repositories.scratch import (
    imitate_repository,
    object_folders,
    scratch_folder,
    sweep,
)
from executor.repositories.working_tree import WorkingTree
from executor.sandbox import Sandbox, can_overlay, probe
from executor.text import without_colours

# Every copy appears at one path, so that what the set-up command installed works in each of them.
INSIDE = Path("/workspace")
HOME_INSIDE = Path("/home/checks")
OBJECTS_INSIDE = Path("/git-objects")
#: git-lfs looks for borrowed objects beside the folder of git's.
LFS_INSIDE = OBJECTS_INSIDE.parent / "lfs/objects"
#: Without a set-up command, a copy uses these folders of the repository, and the programs in them.
BORROWED = {".venv": "bin", "venv": "bin", "node_modules": ".bin"}
#: Where `npm install --prefix ~` and `go install` put programs that are no dependencies of the project.
HOME_PROGRAMS = ("node_modules/.bin", "go/bin")
#: Our scripts that make a test runner write a report. Commands find them in $RICEFACTOR_REPORTERS.
REPORTERS = Path(__file__).resolve().with_name("reporters")
INTERPRETERS = ("python", "sh", "bash", "node", "ruby", "perl")
#: Where Linux shares the processors between sessions first, a command's own session must give way too.
_BE_NICE = '{ echo "$0" >/proc/self/autogroup; } 2>/dev/null; exec nice -n "$0" "$@"'
SETUP_SECONDS = 1800
SETUP_KEPT_SECONDS = 14 * 24 * 3600


@dataclass(frozen=True)
class Project:
    """A repository and how its code is run. `store` holds scratch copies and cached set-ups."""

    root: Path
    store: Path
    setup: Setup | None = None
    hidden: tuple[Path, ...] = ()
    memory_mb: int = 4096
    allow_unsandboxed: bool = False
    #: The hosts from which a change's manifests are installed before anyone has approved them.
    registries: Sequence[str] = ()
    #: Another copy of the same repository, whose cached set-ups this one shares.
    cached_as: Path | None = None
    #: The user's own checkout, if `root` is a copy of its base. Its dependencies are borrowed, and since
    #: every change is that user's, one change's set-up may serve another.
    checkout: Path | None = None
    #: For a remote, whose clone `root` then is: the repository, and the commit to copy.
    remote: tuple[Codebase, Position] | None = None
    #: The commit to run the set-up command on, if the one to copy holds code that nobody has approved.
    setup_commit: str = ""
    #: For a remote: where its LFS objects and submodules come from.
    large_files: LargeFiles | None = None
    #: The programs to supply if this machine lacks them, each with its version.
    tools: Mapping[str, str] = field(default_factory=dict)
    #: The servers that start afresh beside each command, such as "postgresql".
    services: Sequence[str] = ()
    #: Environment variables for the set-up and for every command.
    env: Mapping[str, str] = field(default_factory=dict)
    #: How many seconds the served app may take to listen on a port.
    serve_timeout: float = 120
    #: If set, only these commands are shown a file of this machine that they name by its full path.
    trusted_commands: Sequence[str] | None = None


@dataclass(frozen=True)
class Workspace:
    """A prepared copy. `tree` is the fingerprint of the repository that it was made from."""

    sandbox: Sandbox
    cwd: Path
    tree: str
    #: The repository's files that were copied, and what its set-up added.
    paths: Sequence[str] = ()
    outputs: Sequence[str] = ()
    #: The files that the set-up depends on, and that it did not see as they are in this copy.
    outdated: Sequence[str] = ()
    #: Environment variables that commands get in addition to the sandbox's.
    variables: Mapping[str, str] = field(default_factory=dict)
    #: Makes another copy in the same way. `open_workspace` sets it.
    reopen: Callable[[], AbstractContextManager["Workspace"]] | None = None
    #: As in `Project`.
    trusted_commands: Sequence[str] | None = None
    #: How far commands give way to other processes, from 0 to 19.
    niceness: int = 0

    @property
    def folder(self) -> Path:
        """Where the copy is, seen from outside the sandbox."""
        return self.sandbox.writable_at[INSIDE]

    def past_load_errors(self) -> "Workspace":
        """Return a workspace in which pytest goes on after an import error, as new tests often cause one."""
        options = f"{self.sandbox.project_env.get('PYTEST_ADDOPTS', '')} --continue-on-collection-errors"
        return replace(self, variables={"PYTEST_ADDOPTS": options.strip()})

    @contextmanager
    def fresh_copy(self) -> Iterator["Workspace"]:
        """Another copy of the same files, with nothing that a command has left in this one."""
        assert self.reopen is not None
        with self.reopen() as fresh:
            home = {}
            if not fresh.sandbox.isolated and "HOME" not in fresh.sandbox.env:  # It would be the user's own.
                home = {"HOME": str(fresh.folder.with_name("home"))}
                os.mkdir(home["HOME"])
            yield replace(fresh, variables={**self.variables, **home})

    def sandbox_for(self, command: str) -> Sandbox:
        """The sandbox, also showing the program or script that `command` names by its full path."""
        words: list[str] = []
        with suppress(ValueError):
            if self.trusted_commands is None or command in self.trusted_commands:
                words = shlex.split(command)[:2]
        scripted = bool(words) and Path(words[0]).name.startswith(INTERPRETERS)
        named = [Path(word) for word in words[: 1 + scripted] if os.path.isabs(word) and os.path.isfile(word)]
        named = [path for path in named if not any(map(path.is_relative_to, self.sandbox.hidden))]
        folders = toolchains.folders_for([path.parent for path in named if path.parent.name == "bin"])
        files = [path for path in named if path.parent.name != "bin"]
        readable, env = [*self.sandbox.readable, *folders, *files], {**self.sandbox.env, **self.variables}
        return replace(self.sandbox, readable=readable, env=env)

    def run(
        self, command: str, *, timeout: float, log: Callable[[str], None], cancelled: Callable[[], bool]
    ) -> processes.Result:
        """Run a shell command at the top of the copy. The log and `output` get no colour codes."""
        nice = ["/bin/sh", "-c", _BE_NICE, str(self.niceness)] if self.niceness else []
        result = self.sandbox_for(command).run(
            [*nice, "/bin/sh", "-c", command],
            cwd=self.cwd,
            timeout=timeout,
            on_line=lambda _, line: log(without_colours(line)),
            cancelled=cancelled,
            max_output=100_000,
        )
        return replace(result, output=without_colours(result.output))


def explain(result: processes.Result, timeout: float) -> str:
    """Why a command did not succeed."""
    return {
        "timeout": f"timed out after {timeout:g} seconds",
        "cancelled": "was cancelled",
        "limit": "passed the limit on memory or on the number of processes",
        "disk": f"wrote more than the disk has room for, or than {DISK_VARIABLE} allows",
    }.get(result.ending, f"exited with status {result.returncode}")


def _snapshot(project: Project, target: Path, change: Change | None) -> tuple[str, list[str]]:
    """Copy the repository as it was at one moment. Returns its fingerprint and its paths."""
    if project.remote:
        return project.remote[0].copy(project.remote[1].commit, target)
    copied = WorkingTree(project.root).copy("", target)
    if change and (stale := change.stale_paths(project.root)):
        raise StaleChangeError(f"{', '.join(stale[:5])} changed after the proposal was prepared.")
    return copied


def _fill(
    project: Project, copy: Path, paths: list[str], change: Change | None, commit: str = "",
    optional: Sequence[str] = (),
) -> list[str]:  # fmt: skip
    """Add a remote's LFS files and submodules to a copy that holds `change`, and return its paths."""
    if not (project.remote and project.large_files):
        return paths
    return fill_copy(project.large_files, copy, paths, commit or project.remote[1].commit, change, optional)


def _write(project: Project, change: Change, copy: Path) -> None:
    """Write a change into a copy. A remote's change holds stored files, which attributes may convert."""
    if project.remote:
        write_change(project.root, project.remote[1].commit, change, copy)
    else:
        change.write_to(copy)


def _make_workspace(
    project: Project, runtime: Runtime, copy: Path, home: Path | None, tree: str
) -> Workspace:
    """Build the workspace and sandbox for `copy`. With `home`, tools keep their downloads there."""
    isolated = probe().available
    cwd, (objects, *borrowed) = INSIDE if isolated else copy, object_folders(project.root)
    at = project.remote[1] if project.remote else None
    imitate_repository(project.root, copy, OBJECTS_INSIDE if isolated else objects, at)
    mounts = {OBJECTS_INSIDE: objects, **{folder: folder for folder in borrowed}}
    if project.large_files:
        with (copy / ".git/config").open("a") as config:
            config.write(GIT_SETTINGS)
        mounts |= {LFS_INSIDE: cache} if (cache := project.large_files.cache).is_dir() else {}
    programs = [str(cwd / name / folder) for name, folder in BORROWED.items()]
    programs += [str((HOME_INSIDE if isolated else home) / name) for name in HOME_PROGRAMS] if home else []
    env = {"CI": "true", "PYTHONUNBUFFERED": "1"}
    env["PATH"] = os.pathsep.join([*programs, runtime.tools.search_path])
    if home:
        env["HOME"] = str(HOME_INSIDE if isolated else home)
        env["RUSTUP_HOME"] = os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup"))
    if not isolated:  # An editable install would otherwise lead the tests to the unchanged repository.
        env["PYTHONPATH"] = os.pathsep.join([str(copy / "src"), str(copy)])
    env["RICEFACTOR_REPORTERS"] = str(REPORTERS)
    sandbox = Sandbox(
        writable_at={INSIDE: copy, **({HOME_INSIDE: home} if home else {})},
        readable_at={**mounts, REPORTERS: REPORTERS},
        hidden=[project.root, project.checkout or project.root, project.store, *project.hidden],
        env=env,
        memory_mb=project.memory_mb,
        allow_unsandboxed=project.allow_unsandboxed,
        serve_timeout=project.serve_timeout,
    )
    return Workspace(runtime.equip(sandbox), cwd, tree, trusted_commands=project.trusted_commands)


def _mount_setup(installed: Installed, copy: Path, home: Path, touched: list[str]) -> dict[Path, Path]:
    """Give a copy its own view of a cached set-up. Return the folders to overlay, and copy the rest."""
    overlays = {HOME_INSIDE: installed.home} if can_overlay() else {}
    home.mkdir()
    if not overlays:
        copy_missing(installed.home, home)
    # A report such as **/target/*.xml must be readable afterwards, so each `target` is copied.
    globbed = {f"*/{Path(name).name}" for path in touched if "*" in path for name in parents(path)}
    globbed -= {"*/*", "*/**"}
    for path in installed.outputs:
        source, above = installed.tree / path, parents(path)
        if any(name in touched or (copy / name).is_symlink() or (copy / name).is_file() for name in above):
            continue
        (copy / path).parent.mkdir(parents=True, exist_ok=True)
        shared = os.path.lexists(copy / path) or any(path in (name, *parents(name)) for name in touched)
        shared |= any(fnmatchcase(f"/{path}", folder) for folder in globbed)
        if overlays and not shared and source.is_dir() and not source.is_symlink():
            overlays[INSIDE / path] = source
        else:
            copy_missing(source, copy / path)
    return overlays


def _own_packages(root: Path, copy: Path, paths: list[str], environments: list[Path]) -> dict[Path, Path]:
    """Mounts that show the copy's packages in place of those that `pip install .` put in an environment."""
    mounts: dict[Path, Path] = {}
    infos = [info for each in environments for info in each.glob("lib/*/site-packages/*.dist-info")]
    for number, (package, source) in enumerate(python_copies(infos, root, paths, root).items()):
        shown = copy / source
        if not (shown.exists() and shown.resolve().is_relative_to(copy.resolve())):  # The change deletes it.
            shown = copy.with_name(f"deleted-{number}")
            shown.mkdir() if package.is_dir() else shown.touch()
        elif package.is_dir():
            for generated in (*package.glob("*.so"), *package.glob("*version.py")):
                if f"{source}/{generated.name}" not in paths:
                    copy_missing(generated, shown / generated.name)
        mounts |= {package: shown, INSIDE / package.relative_to(root): shown}
    return mounts


def _mount_dependencies(root: Path, copy: Path, paths: list[str], sandbox: Sandbox) -> Sandbox:
    """Mount the repository's own dependency folders, which git ignores, in the copy."""
    names = [name for name in BORROWED if (root / name).is_dir() and not os.path.lexists(copy / name)]
    names = [name for name in names if name == "node_modules" or (root / name / "pyvenv.cfg").exists()]
    for name in names:
        if sandbox.isolated:
            (copy / name).mkdir()
        else:
            (copy / name).symlink_to(root / name)
    inside: Mapping[Path, Path] = {INSIDE / name: root / name for name in names}
    environments = [root / name for name in names if name != "node_modules"]
    # Scripts and editable installs hold the repository's path, so mount the copy at that path too.
    alias = {root: copy, **{path: path for path in environments}} if environments else {}
    for tools in toolchains.visible_folders(sandbox.env["PATH"]) if alias else ():
        place = copy / os.path.relpath(tools, root)
        if tools.is_dir() and place.resolve().is_relative_to(copy.resolve()):
            place.mkdir(parents=True, exist_ok=True)  # A read-only mount has no room for mount points.
    own = _own_packages(root, copy, paths, environments)
    return replace(
        sandbox,
        readable=sorted(toolchains.folders_for([path / "bin" for path in environments])),
        readable_at={**sandbox.readable_at, **alias, **({} if can_overlay() else inside), **own},
        overlays=inside if inside and can_overlay() else {},
    )


@contextmanager
def _installed(
    project: Project, setup: Setup, copy: Path, paths: list[str], log: Callable[[str], None],
    cancelled: Callable[[], bool], *, runtime: Runtime, owner: str, only: Sequence[str] = (),
) -> Iterator[Installed]:  # fmt: skip
    """Yield the set-up's result for the files in `copy`. Each `owner`, a change, has its own cache entry.

    With `only`, the command reaches those hosts in place of the whole network.
    """

    def install(tree: Path, home: Path) -> dict[str, str]:
        log(f"Setting up, with {', '.join(only) or 'the network'}: {setup.command}")
        shutil.copytree(copy, tree, symlinks=True)
        space = _make_workspace(project, replace(runtime, services=None), tree, home, "")
        space = replace(space, sandbox=with_variables(space.sandbox, runtime.tools.setup_variables))
        if only:
            result = install_from(
                only, space.sandbox_for(setup.command), setup.command, cwd=space.cwd, log=log,
                timeout=SETUP_SECONDS, on_line=lambda _, line: log(without_colours(line)),
                cancelled=cancelled, max_output=100_000,
            )  # fmt: skip
        else:
            sandbox = with_variables(replace(space.sandbox, network=True), registry_variables())
            result = replace(space, sandbox=sandbox).run(
                setup.command, timeout=SETUP_SECONDS, log=log, cancelled=cancelled
            )
        if not result.ok:
            reason, output = explain(result, SETUP_SECONDS), without_colours(result.output)
            raise SetupFailedError(f"The set-up command {reason}.\n{output[-4000:]}".strip())
        make_editable(tree, home, paths, space.cwd)
        return hashes(copy, built_from(tree, paths, space.cwd))

    def entry_for(inputs: dict[str, str]) -> AbstractContextManager[Installed]:
        key = setup.key(
            inputs, [str(project.cached_as or project.root), probe().available, owner, runtime.identity]
        )
        return cached(project.store / "setup" / key, paths, install)

    inputs = hashes(copy, with_included(copy, setup.inputs_among(paths), paths))
    with entry_for(inputs) as installed:
        sources = hashes(copy, installed.sources)
        if sources == installed.sources:
            yield replace(installed, sources=inputs | sources)
            return
    with entry_for(inputs | sources) as installed:  # What it built from has changed since it was cached.
        yield replace(installed, sources=inputs | hashes(copy, installed.sources))


@contextmanager
def open_workspace(
    project: Project,
    change: Change | None,
    *,
    log: Callable[[str], None] = lambda line: None,
    cancelled: Callable[[], bool] = lambda: False,
    set_up_change: bool = False,
    set_up_inputs: bool = False,
    reports: Sequence[str] = (),
) -> Iterator[Workspace]:
    """A copy of the repository with `change` applied, removed again afterwards.

    The set-up command has the network, so it runs on the files without the change, unless `set_up_change`.
    With `set_up_inputs` it gets the change's manifests, and none of its code. It also gets them if the
    project has `registries`, and then reaches only those.
    What commands write to the paths in `reports` can be read afterwards, even in a folder of the set-up's.
    """

    @contextmanager
    def reopen() -> Iterator[Workspace]:
        with open_workspace(
            project,
            change,
            log=log,
            cancelled=cancelled,
            set_up_change=set_up_change,
            set_up_inputs=set_up_inputs,
            reports=reports,
        ) as fresh:
            if fresh.tree != tree:
                raise RepositoryBusyError(f"{project.root} has changed since the first copy was made.")
            yield fresh

    with ExitStack() as stack:
        folder = stack.enter_context(scratch_folder(project.store / "scratch"))
        runtime = stack.enter_context(
            open_runtime(
                project.tools, project.services, project.env,
                store=project.store, folder=folder, log=log, cancelled=cancelled,
            )
        )  # fmt: skip
        copy, home = folder / "tree", folder / "home" if project.setup else None
        tree, paths = _snapshot(project, copy, change)
        overlays, outputs, outdated = {}, [], []
        # Such a copy is filled once, with the change in it. The set-up then gets a copy of its own.
        is_partial = bool(project.large_files) and needs_filling(copy, paths)
        writes_first = set_up_change or is_partial
        if change and writes_first:
            _write(project, change, copy)
            paths = sorted({*paths, *change.paths}) if set_up_change else paths
        if writes_first:
            paths = _fill(project, copy, paths, change)
        if project.setup and home:
            base, base_paths, owner = copy, paths, change.digest if change and set_up_change else ""
            if project.remote and (project.setup_commit or (change and is_partial)) and not set_up_change:
                base, commit = folder / "base", project.setup_commit or project.remote[1].commit
                _, base_paths = project.remote[0].copy(commit, base)
                # The change may be the one that repairs a lost object or submodule.
                base_paths = _fill(project, base, base_paths, None, commit, change.paths if change else ())
            inputs = project.setup.inputs_among(change.paths) if change and not set_up_change else []
            only = project.registries if inputs and not set_up_inputs and probe().available else ()
            if change and (set_up_inputs or only) and not set_up_change:
                manifests = Change(tuple(file for file in change.files if file.path in inputs))
                _write(project, manifests, base)
                base_paths, owner = (
                    sorted({*base_paths, *manifests.paths}),
                    " ".join([manifests.digest, *only]),
                )
            owner = "" if project.checkout else owner
            installed = stack.enter_context(
                _installed(
                    project, project.setup, base, base_paths, log, cancelled,
                    runtime=runtime, owner=owner, only=only,
                )
            )  # fmt: skip
            outputs = installed.outputs
            overlays = _mount_setup(installed, copy, home, [*(change.paths if change else ()), *reports])
        if change and not writes_first:
            _write(project, change, copy)
            _fill(project, copy, paths, change)  # The change may bring the first LFS file.
        if project.setup:
            watched = {
                *installed.sources,
                *project.setup.inputs_among([*paths, *(change.paths if change else ())]),
            }
            now = hashes(copy, watched)
            outdated = sorted(path for path in watched if now.get(path) != installed.sources.get(path))
        space = _make_workspace(project, runtime, copy, home, tree)
        sandbox = (
            replace(space.sandbox, overlays=overlays)
            if home
            else _mount_dependencies(project.checkout or project.root, copy, paths, space.sandbox)
        )
        yield replace(space, sandbox=sandbox, paths=paths, outputs=outputs, outdated=outdated, reopen=reopen)


def clean_store(store: Path) -> None:
    """Remove the copies that a crash left behind, and the set-ups and tools that have long gone unused."""
    sweep(store / "scratch")
    sweep_entries(store / "setup", SETUP_KEPT_SECONDS)
    sweep_entries(store / "tools", TOOLS_KEPT_SECONDS)
