"""The small program that stands between `executor.processes` and each command.

It starts the command, adopts whatever the command orphans, and kills them all when the command ends or the
control socket closes. The kernel closes that socket however the caller dies. A parent-death signal could not
do this job: it follows the spawning thread, and reaches only the direct child.

It runs with `python -I -S`, and imports little, because every command pays for its start.
"""

import ctypes
import marshal
import os
import resource
import select
import signal
import sys
import time

PR_SET_PDEATHSIG = 1
PR_SET_CHILD_SUBREAPER = 36
GRACE_SECONDS = 0.5


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, value, 0, 0, 0)


def _kill(target: int, number: int) -> None:
    try:
        os.kill(target, number)
    except OSError:
        return


def _exec_command(control: int, command: list[str], env: dict[str, str], memory: int | None) -> None:
    """In the forked child, exec the command, or report why that failed."""
    try:
        os.setpgid(0, 0)
        _prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        if memory and sys.platform == "linux":
            # The caller watches the memory in use. A kernel limit would count what is merely reserved too,
            # and a program that is built with a sanitizer reserves terabytes.
            with open("/proc/self/oom_score_adj", "w") as score:
                score.write("1000")  # Should the machine run out first, the kernel kills this and not us.
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        os.execvpe(command[0], command, env)
    except (OSError, ValueError) as error:
        os.write(control, f"error {getattr(error, 'strerror', None) or error}\n".encode())
    finally:
        os._exit(127)


def _reap(child: int) -> int | None:
    """Collect every process that has ended, and return the command's exit code if it is among them."""
    while (ended := os.waitpid(-1, os.WNOHANG))[0]:
        if ended[0] == child:
            return os.waitstatus_to_exitcode(ended[1])
    return None


def _wait(child: int, control: int, signals: int, caller: int) -> int:
    """Return the command's exit code, stopping the command first if the caller asks for that or is gone."""
    deadline = None
    while (code := _reap(child)) is None:
        ready = select.select([signals] if deadline else [signals, control], [], [], GRACE_SECONDS)[0]
        terminated = signals in ready and signal.SIGTERM in os.read(signals, 512)
        if deadline is None:
            # A fork of the caller may hold the socket open, so watch the parent as well.
            if terminated or control in ready or os.getppid() != caller:
                deadline = time.monotonic() + GRACE_SECONDS
                _kill(-child, signal.SIGTERM)
        elif time.monotonic() >= deadline:
            _kill(child, signal.SIGKILL)
    return code


def _children() -> list[int]:
    found = []
    for name in filter(str.isdigit, os.listdir("/proc") if sys.platform == "linux" else []):
        try:
            with open(f"/proc/{name}/stat", "rb") as stat:
                if int(stat.read().rpartition(b")")[2].split()[1]) == os.getpid():
                    found.append(int(name))
        except (OSError, IndexError):
            continue
    return found


def _kill_survivors(child: int) -> None:
    """Kill the command's group, then each generation of orphans as it is handed to us."""
    _kill(-child, signal.SIGKILL)
    try:
        while True:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                for orphan in _children():
                    _kill(orphan, signal.SIGKILL)
                time.sleep(0.002)
    except ChildProcessError:
        return


def main(control: int) -> None:
    """Read one request from the control socket, run it, and answer with its exit code and peak size."""
    os.set_inheritable(control, False)
    with open(control, "rb", closefd=False) as requests:
        command, env, memory, caller = marshal.load(requests)
    _prctl(PR_SET_CHILD_SUBREAPER, 1)
    signals, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.signal(signal.SIGTERM, lambda *_: None)
    child = os.fork()
    if child == 0:
        _exec_command(control, command, env, memory)
    os.close(0)
    code = _wait(child, control, signals, caller)
    _kill_survivors(child)
    os.write(control, f"exit {code}\n{resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss}".encode())


if __name__ == "__main__":
    try:
        main(int(sys.argv[1]))
    finally:
        os._exit(0)
