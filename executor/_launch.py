"""Starting the supervisor of a command, if need be before the command is known."""

import marshal
import os
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

SUPERVISOR = Path(__file__).with_name("_supervisor.py")
_ROOT = Path("/")


class Supervisor:
    """A process that waits to be told what to run. Closing `control` ends it, and whatever it runs."""

    def __init__(self, cwd: Path | None) -> None:
        with ExitStack() as on_failure:
            self.control, theirs = socket.socketpair()
            on_failure.enter_context(self.control)
            with theirs:
                self._stdin = on_failure.enter_context(tempfile.TemporaryFile())
                self.process = subprocess.Popen(
                    [sys.executable, "-I", "-S", SUPERVISOR, str(theirs.fileno())],
                    stdin=self._stdin,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE,
                    cwd=cwd,
                    pass_fds=[theirs.fileno()],
                    start_new_session=True,
                )
            on_failure.pop_all()

    def run(self, command: Sequence[str], env: Mapping[str, str], memory: int | None, stdin: bytes) -> None:
        """Have it start the command."""
        try:
            with self._stdin:
                self._stdin.write(stdin)
                self._stdin.seek(0)
            self.control.sendall(marshal.dumps((list(map(str, command)), dict(env), memory, os.getpid())))
        except BaseException:
            self.dismiss()
            raise

    def dismiss(self) -> None:
        """End one that has no command."""
        with self.process, self.control, self._stdin:
            self.process.kill()


class _Reserve:
    """One supervisor for sandboxed commands, which all start in the root folder."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._ready: Supervisor | None = None

    def take(self, cwd: Path | None) -> Supervisor:
        """A supervisor in `cwd`."""
        if cwd != _ROOT:
            return Supervisor(cwd)
        with self._lock:
            following = Supervisor(cwd) if self._users else None
            ready, self._ready = self._ready, following
        if ready and ready.process.poll() is not None:
            ready.dismiss()
            ready = None
        return ready or Supervisor(cwd)

    @contextmanager
    def kept(self) -> Iterator[None]:
        """In this block each sandboxed command finds its supervisor started, which saves it 30 ms."""
        with self._lock:
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if self._ready and not self._users:
                    self._ready.dismiss()
                    self._ready = None


reserve = _Reserve()
