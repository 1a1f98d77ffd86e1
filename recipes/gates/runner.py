"""The place where generated code is run: a fresh copy of it, inside the sandbox."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack

from executor import processes
from executor.sandbox import Sandbox
from recipes.config import Config
from recipes.files import remove, write_files
from recipes.gates.environment import Environment, runner_paths


@dataclass
class GateRunner:
    """Nothing that a run writes outlives it, so held-out tests cannot leak through the code they run."""

    folder: Path
    worktree: Path
    environment: Environment
    config: Config
    base: Sandbox
    cancelled: Callable[[], bool]
    check_stop: Callable[[], None]
    seconds: float = 0  # Spent in tools so far.

    @property
    def import_path(self) -> list[str]:
        """The copy comes first; the worktree adds dependencies and the repository's own code."""
        roots = (self.folder, self.worktree)
        return [str(path) for root in roots for path in (root / self.config.source_root, root)]

    @contextmanager
    def laid_out(self, files: Mapping[str, str], frozen: Sequence[str] = ()) -> Iterator[Sandbox]:
        """Holds exactly `files` for the length of the block. The `frozen` paths are read-only."""
        self.folder.mkdir()
        try:
            write_files(self.folder, files)
            shown = [self.worktree, self.environment.folder, *runner_paths()]
            yield replace(
                self.base,
                writable=[self.folder],
                readable=[*shown, *(self.folder / path for path in frozen)],
                memory_mb=self.config.memory_mb,
            )
        finally:
            remove(self.folder)

    def run(
        self, sandbox: Sandbox, command: Sequence[str], **watch: Unpack[processes.Watch]
    ) -> processes.Result:
        """Runs a tool there. A run cut short by a cancel or a limit is never taken for a verdict."""
        watch.setdefault("timeout", self.config.gate_seconds)
        watch["cancelled"] = self.cancelled
        result = sandbox.run(command, cwd=self.folder, **watch)
        self.seconds += result.seconds
        self.check_stop()
        return result
