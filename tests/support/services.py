"""PostgreSQL and Redis of the tests' own, on loopback and in temporary folders.

`python -m tests.support.services -- COMMAND...` runs a command with TEST_DATABASE_URL and TEST_REDIS_URL
set to a fresh pair.
"""

import atexit
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

import psycopg
import pytest
import redis


def unavailable(reason):
    """Skip the test, visibly. Outside a test, as in a benchmark, raise an error."""
    if "PYTEST_CURRENT_TEST" not in os.environ:
        raise RuntimeError(reason)
    pytest.skip(reason)


def free_port():
    """Below the range that the kernel hands out, so no connection takes it while its server is down."""
    for _ in range(100):
        port = 20_000 + secrets.randbelow(12_000)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise OSError("no free port was found")


class Server:
    """A program that listens on a port of its own. It can be stopped and started again."""

    user = None
    stop_signal = signal.SIGKILL

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="ricefactor-service-"))
        self.port = free_port()
        self.process = None
        atexit.register(self.close)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.close()

    def start(self):
        log, deadline = self.folder / "log", time.monotonic() + 60
        with log.open("a") as out:
            self.process = subprocess.Popen(
                self.command(), cwd=self.folder, user=self.user, stdout=out, stderr=out
            )
        while not self.answers():
            assert self.process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.02)
        return self

    def stop(self):
        if self.process:
            self.process.send_signal(self.stop_signal)
            self.process.wait()

    def close(self):
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)


class Redis(Server):
    """Keeps nothing on disk, so a restart loses every message."""

    @property
    def url(self):
        return f"redis://127.0.0.1:{self.port}/0"

    def command(self):
        program = shutil.which("redis-server") or unavailable("redis-server is not installed")
        return [program, "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]

    def answers(self):
        try:
            with redis.Redis.from_url(self.url) as client:
                return client.ping()
        except redis.RedisError:
            return False


def postgres_program(name):
    """The path of one of PostgreSQL's programs, most of which Debian keeps out of PATH."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    initdb = shutil.which("initdb") or (debian and debian[-1])
    return Path(initdb or unavailable("PostgreSQL's initdb is not installed")).resolve().with_name(name)


class Postgres(Server):
    """Does not wait for the disk, unless `durable`."""

    user = "nobody" if os.geteuid() == 0 else None  # It refuses to run as root.
    stop_signal = signal.SIGQUIT

    def __init__(self, durable=False):
        super().__init__()
        self.durable = durable
        self.password = secrets.token_hex(8)
        (self.folder / "password").write_text(self.password)
        if self.user:
            shutil.chown(self.folder, self.user)
            shutil.chown(self.folder / "password", self.user)
        options = ["-U", "tests", "--pwfile=password", "-A", "password", "-E", "UTF8", "--no-locale", "-N"]
        command = [postgres_program("initdb"), "-D", "data", *options]
        subprocess.run(command, cwd=self.folder, user=self.user, check=True, stdout=subprocess.DEVNULL)

    @property
    def url(self):
        return f"postgresql://tests:{self.password}@127.0.0.1:{self.port}/postgres"

    def command(self):
        settings = {"listen_addresses": "127.0.0.1", "unix_socket_directories": "", "max_connections": 300}
        settings |= {"port": self.port, "fsync": "on" if self.durable else "off"}
        options = [f"--{key}={value}" for key, value in settings.items()]
        return [postgres_program("postgres"), "-D", "data", *options]

    def answers(self):
        try:
            return bool(sql(self.url, "SELECT 1"))
        except psycopg.OperationalError:
            return False


def sql(url, statement, *values):
    """The rows that one statement gives."""
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement, values or None)
        return cursor.fetchall() if cursor.description else []


def create_database(server_url):
    """The URL of a new, empty database on the server."""
    name = f"ricefactor_{secrets.token_hex(6)}"
    sql(server_url, f"CREATE DATABASE {name} TEMPLATE template0")
    return urlsplit(server_url)._replace(path=f"/{name}").geturl()


def drop_database(server_url, url):
    sql(server_url, f"DROP DATABASE IF EXISTS {urlsplit(url).path[1:]} WITH (FORCE)")


@cache
def postgres_url():
    """The server that TEST_DATABASE_URL names, else one that lasts as long as this process."""
    return os.environ.get("TEST_DATABASE_URL") or Postgres().start().url


@cache
def redis_url():
    """The server that TEST_REDIS_URL names, else one that lasts as long as this process."""
    return os.environ.get("TEST_REDIS_URL") or Redis().start().url


def main(command):
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    with Postgres() as postgres, Redis() as broker:
        urls = {"TEST_DATABASE_URL": postgres.url, "TEST_REDIS_URL": broker.url}
        return subprocess.run(command, env=os.environ | urls).returncode


if __name__ == "__main__":
    arguments = sys.argv[2:] if sys.argv[1:2] == ["--"] else sys.argv[1:]
    sys.exit(main(arguments) if arguments else __doc__)
