"""Starts a Python program in a process of its own that does not have to load the libraries first.

Loading them is most of a command's work. So one process loads them, and forks for each command. It never
imports Django's settings or `ricefactor`: the command does that, with its own environment.
"""

import atexit
import gc
import json
import os
import runpy
import signal
import subprocess
import sys
import tempfile
import threading
import time
from functools import cache
from importlib import import_module
from pathlib import Path

_MODULES = (
    "celery.app",
    "click",
    "cryptography.fernet",
    "django.contrib.admin",
    "django.core.management",
    "django.db.backends.sqlite3.base",
    "django.db.migrations",
    "django.test",
    "django.views.generic",
    "executor.agents.presets",
    "executor.checks.testing",
    "executor.checks.walk",
    "executor.code.prepare",
    "executor.repositories.remote",
    "psycopg",
    "pydantic.main",
    "recipes.plan",
    "redis",
    "rich.table",
    "uvicorn",
)
_asking = threading.RLock()


class Process:
    """A script of this interpreter, with the methods of `subprocess.Popen`. `streams` are paths of files."""

    def __init__(self, command, *, cwd, env, streams, start_new_session=False):
        self.args, self.returncode = command, None
        self.pid = _ask("start", command, cwd, env, streams, start_new_session)

    def poll(self):
        with _asking:
            if self.returncode is None:
                self.returncode = _ask("poll", self.pid)
        return self.returncode

    def wait(self, timeout=None):
        began = time.monotonic()
        while self.poll() is None:
            if timeout is not None and time.monotonic() - began > timeout:
                raise subprocess.TimeoutExpired(self.args, timeout)
            time.sleep(0.03)
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def run(command, *, cwd, env, input=None):
    """Does what `subprocess.run` does with `capture_output` and `text`."""
    with tempfile.TemporaryDirectory() as folder:
        stdin, stdout, stderr = streams = [Path(folder, name) for name in ("in", "out", "err")]
        stdin.write_text(input or "")
        process = Process(command, cwd=cwd, env=env, streams=streams)
        try:
            return subprocess.CompletedProcess(
                command, process.wait(), stdout.read_text(), stderr.read_text()
            )
        finally:
            process.kill()


@cache
def _parent():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    parent = subprocess.Popen([sys.executable, "-P", __file__], **pipes)
    atexit.register(parent.communicate)
    return parent


def _ask(*request):
    with _asking:
        print(json.dumps(request, default=str), file=_parent().stdin, flush=True)
        return json.loads(_parent().stdout.readline())


def _serve():
    """Answer each request with one line. A forked child leaves the loop, and runs its command."""
    gc.disable()
    for name in _MODULES:
        import_module(name)
    import_module("executor.secret_scan").load_scanner()
    gc.freeze()
    gc.enable()
    for verb, *arguments in map(json.loads, sys.stdin):
        if verb == "poll":
            ended, status = os.waitpid(arguments[0], os.WNOHANG)
            answer = os.waitstatus_to_exitcode(status) if ended else None
        elif not (answer := os.fork()):
            _become(*arguments)
            return
        print(json.dumps(answer), flush=True)


def _become(command, cwd, env, streams, start_new_session):
    for number, path in enumerate(streams):
        with open(path, "ab" if number else "rb") as file:
            os.dup2(file.fileno(), number)
    if start_new_session:
        os.setsid()
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.argv = command
    runpy.run_path(command[0], run_name="__main__")


if __name__ == "__main__":
    _serve()
