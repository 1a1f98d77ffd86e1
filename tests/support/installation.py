"""A real installation in its own folder, driven through the real commands."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import httpx

from ricefactor.lib.home import secret_key
from tests.support import preloaded, services
from tests.support.schema import migrated_postgres, migrated_sqlite

_OWN_BIN = Path(sys.executable).parent
#: Where the commands under test are. `scripts/try-lowest-versions` names another environment's.
BIN = Path(os.environ.get("TEST_PROGRAMS") or _OWN_BIN)


def eventually(condition, seconds=60):
    """The first truthy value of `condition()`. A long wait asks less often, as asking keeps a server busy."""
    began = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - began
        assert waited < seconds, f"still false after {seconds} s"
        time.sleep(min(0.05 + waited / 10, 0.4))
    return value


def announcement(process, text):
    """The first line with `text` that a launched process prints."""

    def announced():
        assert process.poll() is None, process.log.read_text()
        return next((line.strip() for line in process.log.read_text().splitlines() if text in line), None)

    return eventually(announced, 120)


def _may_preload():
    """Benchmarks, and tests of another environment's programs, start each command as a user does."""
    return "PYTEST_CURRENT_TEST" in os.environ and BIN == _OWN_BIN


class Installation:
    def __init__(self, home, **env):
        self.home = Path(home)
        self.home.mkdir(parents=True, exist_ok=True)
        self.env = {**os.environ, "RICEFACTOR_HOME": str(home), **env}
        self.env.pop("PYTHONDONTWRITEBYTECODE", None)  # Compiling afresh would double each command's start.
        self.processes, self._workers = [], []
        self.url = self.sign_in_link = None

    def run(self, *args, program="rice-factor", cwd=None, input=None):
        command = [BIN / program, *map(str, args)]
        options = {"cwd": cwd or self.home, "env": self.env, "input": input}
        if _may_preload() and program != "python":
            return preloaded.run(command, **options)
        return subprocess.run(command, **options, capture_output=True, text=True)

    def json(self, *args, status=0, **options):
        """The JSON answer of a command that must exit with `status`."""
        result = self.run(*args, "--json", **options)
        assert result.returncode == status, result.stdout + result.stderr
        return json.loads(result.stdout)

    def launch(self, *args, wrapper=(), start_new_session=False, **env):
        """Start a long-running command without waiting. `wrapper` is a program that execs it."""
        log = self.home / f"process-{len(self.processes)}.log"
        command = [*wrapper, BIN / "rice-factor", *map(str, args)]
        options = {"cwd": self.home, "env": self.env | env, "start_new_session": start_new_session}
        with log.open("w") as out:
            if _may_preload() and not wrapper:
                process = preloaded.Process(command, streams=[os.devnull, log, log], **options)
            else:
                process = subprocess.Popen(command, stdout=out, stderr=out, **options)
        process.log = log
        self.processes.append(process)
        if args[0] == "worker":
            self._workers.append(process)
        return process

    def start(self, *args, ready, **options):
        """Start a long-running command; returns it and the first line of its output that contains `ready`."""
        process = self.launch(*args, **options)
        return process, announcement(process, ready)

    def up(self, *args, port=0, workers=2, **options):
        """Start a server, and return its process. With Redis, also bring the live workers up to `workers`."""
        wanted = workers - len(self.workers) if self.is_scaled else 0
        starting = [self.launch("worker") for _ in range(wanted)]
        process, self.sign_in_link = self.start(
            "up", "--port", port, *args, ready="/sign-in/link/", **options
        )
        self.url = f"http://{urlsplit(self.sign_in_link).netloc}"
        for worker in starting:
            announcement(worker, "is ready")
        return process

    def worker(self, *args, **options):
        return self.start("worker", *args, ready="is ready", **options)[0]

    @property
    def is_scaled(self):
        """Whether runs are executed by separate workers."""
        return bool(self.env.get("REDIS_URL"))

    @property
    def workers(self):
        """The separate workers that are alive."""
        return [process for process in self._workers if process.poll() is None]

    def token(self, name, role):
        return self.json("token", "create", name, "--role", role)["token"]

    def client(self, token):
        headers = {"Authorization": f"Bearer {token}"}
        return httpx.Client(base_url=f"{self.url}/api/v1", headers=headers, timeout=90, trust_env=False)

    def output(self):
        """All that the servers and workers have printed."""
        return "".join(log.read_text() for log in sorted(self.home.glob("process-*.log")))

    def stop(self):
        for process in self.processes:
            process.send_signal(signal.SIGTERM)
        for process in self.processes:
            try:
                process.wait(20)
            except subprocess.TimeoutExpired:
                for other in self.processes:
                    other.kill()
                raise


@contextmanager
def new_installation(home, scaled=None, **env):
    """A migrated, empty installation. If `scaled`, it has a PostgreSQL database and Redis keys of its own.

    By default it is scaled when TEST_DATABASE_URL and TEST_REDIS_URL are set.
    """
    if scaled is None:
        scaled = bool(os.environ.get("TEST_DATABASE_URL") and os.environ.get("TEST_REDIS_URL"))
    with ExitStack() as cleanup:
        if scaled:
            url = migrated_postgres(services.postgres_url())
            cleanup.callback(services.drop_database, services.postgres_url(), url)
            own = {"DATABASE_URL": url, "RICEFACTOR_REDIS_PREFIX": urlsplit(url).path[1:]}
            env = {"REDIS_URL": services.redis_url(), **own, **env}
        made = Installation(home, **env)
        cleanup.callback(made.stop)
        secret_key(made.home)
        if not scaled and "TEST_PROGRAMS" in os.environ:  # Other versions of libraries have other migrations.
            made.json("repo", "list")
        elif not scaled:
            shutil.copy(migrated_sqlite(), made.home / "db.sqlite3")
        yield made
