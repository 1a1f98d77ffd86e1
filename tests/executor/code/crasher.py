"""Applies a stored change in forked children that fail as told, one for each line of input.

`kill N` is SIGKILL before the Nth operation on the file system, `full N` is a disk that is full from then
on, and `timer S` is SIGKILL for the child and its git processes after S seconds. It replies with the status.
"""

import errno
import os
import signal
import sys
import time
from pathlib import Path

from executor.code.apply import apply_change
from executor.code.change import Change
from executor.code.commit import CommitInfo
from executor.code.errors import ExecutorError
from executor.code.locking import repository_lock

NEED_SPACE = {"os.mkdir", "os.link", "os.symlink", "subprocess.Popen"}
WRITES = NEED_SPACE | {"os.rename", "os.remove", "os.rmdir"}


def arm(fault, countdown):
    def hook(event, args):
        nonlocal countdown
        creates = event == "open" and args[2] & os.O_CREAT and not isinstance(args[0], int)
        if creates or event in WRITES:
            countdown -= 1
            if countdown < 0 and fault == "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            if countdown < 0 and (creates or event in ("os.link", "os.symlink")):
                raise OSError(errno.ENOSPC, "No space left on device")

    sys.addaudithook(hook)


def run(root, change, commit, fault, amount):
    with repository_lock(root, "the crasher"):
        if fault != "timer":
            arm(fault, amount)
        try:
            apply_change(root, change, apply_id="crash", commit=CommitInfo("Crash") if commit else None)
        except ExecutorError:
            return 1
    return 0


if __name__ == "__main__":
    stored = Change.from_bytes(Path(sys.argv[2]).read_bytes())
    for line in sys.stdin:
        kind, number = line.split()
        if not (child := os.fork()):
            status = 2
            try:
                os.setpgid(0, 0)
                status = run(Path(sys.argv[1]), stored, sys.argv[3] == "commit", kind, float(number))
            finally:
                os._exit(status)
        if kind == "timer":
            os.setpgid(child, child)
            time.sleep(float(number))
            os.killpg(child, signal.SIGKILL)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
