"""A real installation in its own folder, driven through the real commands."""

import atexit
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

import httpx

from ricefactor.lib.home import secret_key
from tests.support import services
from tests.support.schema import migrated_database

#: Where the commands under test are. `scripts/try-lowest-versions` names another environment's.
BIN = Path(os.environ.get("TEST_PROGRAMS") or Path(sys.executable).parent)


def eventually(condition, seconds=60):
    """The first truthy value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.05)
    return value


def announcement(process, text):
    """The first line with `text` that a launched process prints."""

    def announced():
        assert process.poll() is None, process.log.read_text()
        return next((line.strip() for line in process.log.read_text().splitlines() if text in line), None)

    return eventually(announced, 120)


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
        return subprocess.run(
            command, cwd=cwd or self.home, env=self.env, input=input, capture_output=True, text=True
        )

    def json(self, *args, status=0, **options):
        """The JSON answer of a command that must exit with `status`."""
        result = self.run(*args, "--json", **options)
        assert result.returncode == status, result.stdout + result.stderr
        return json.loads(result.stdout)

    def launch(self, *args, wrapper=(), **env):
        """Start a long-running command without waiting. `wrapper` is a program that execs it."""
        log = self.home / f"process-{len(self.processes)}.log"
        with log.open("w") as out:
            command = [*wrapper, BIN / "rice-factor", *map(str, args)]
            process = subprocess.Popen(command, cwd=self.home, env=self.env | env, stdout=out, stderr=out)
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
    template = _template(scaled)
    with ExitStack() as cleanup:
        if scaled:
            url = services.create_database(services.postgres_url(), template.env["DATABASE_URL"])
            cleanup.callback(services.drop_database, services.postgres_url(), url)
            own = {"DATABASE_URL": url, "RICEFACTOR_REDIS_PREFIX": urlsplit(url).path[1:]}
            env = {"REDIS_URL": services.redis_url(), **own, **env}
        made = Installation(shutil.copytree(template.home, home, dirs_exist_ok=True), **env)
        cleanup.callback(made.stop)
        yield made


@cache
def _template(scaled):
    url = services.create_database(services.postgres_url()) if scaled else ""
    template = Installation(tempfile.mkdtemp(prefix="ricefactor-template-"), DATABASE_URL=url, REDIS_URL="")
    atexit.register(shutil.rmtree, template.home, ignore_errors=True)
    if scaled:
        atexit.register(services.drop_database, services.postgres_url(), url)
    elif "TEST_PROGRAMS" not in os.environ:  # Other versions of the libraries have other migrations.
        shutil.copy(migrated_database(), template.home / "db.sqlite3")
        secret_key(template.home)
        return template
    template.json("repo", "list")
    return template
