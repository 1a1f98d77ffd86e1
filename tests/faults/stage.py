"""A real installation with its own services, and the means to break it and bring it back."""

import os
import random
import signal
import time
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress

import httpx
import psutil

from tests.support.installation import Installation, eventually, new_installation
from tests.support.schema import migrated_postgres
from tests.support.services import Postgres, Redis, free_port

PICK_UP_SECONDS = 30


class Stage:
    """`tally` counts what was done and where it landed. Any broken promise is an AssertionError."""

    def __init__(self, folder, installation, seed, postgres=None, redis=None):
        self.folder, self.installation = folder, installation
        self.postgres, self.redis = postgres, redis
        self.random = random.Random(seed)
        self.tally = Counter()
        self.slowest_pick_up = 0.0
        self.projects = []
        self._port = free_port()
        self.server = self._client = None
        #: The responses to the latest round of requests to apply.
        self.accepted = []

    @property
    def executors(self):
        """The processes that execute runs."""
        return self.installation.workers if self.redis else [self.server]

    def revive(self, **env):
        """Start whatever is not running. Each leads a group, so that it can be struck with its children."""
        while self.redis and len(self.installation.workers) < 2:
            self.installation.worker(start_new_session=True, **env)
        if self.server is None or self.server.poll() is not None:
            self.server = self.installation.up(port=self._port, start_new_session=True)
        self._client = self._client or self.installation.client(self.installation.token("harness", "admin"))

    def attempt(self, method, path, /, **body):
        """The response to one request, or None if the server went away."""
        with suppress(httpx.TransportError):
            response = self._client.request(method, path, json=body if method == "POST" else None)
            assert response.status_code != 500, (
                f"{method} {path} crashed:\n{self.installation.output()[-6000:]}"
            )
            return response

    def call(self, method, path, /, **body):
        """The answer to a request that must succeed, once the server can serve it."""

        def served():
            response = self.attempt(method, path, **body)
            return response is not None and response.status_code != 503 and [response]

        [response] = eventually(served)
        assert response.status_code == 200, f"{method} {path}: {response.text}"
        return response.json()

    @contextmanager
    def frozen(self, process, *, with_children=False):
        """Hold a process still, so that a fault lands at the very point where it is."""
        send = os.killpg if with_children else os.kill
        send(process.pid, signal.SIGSTOP)
        try:
            yield
        finally:
            with suppress(ProcessLookupError):
                send(process.pid, signal.SIGCONT)

    def kill(self, process, *, with_children=False):
        """SIGKILL it. Returns the processes that it had started."""
        children = psutil.Process(process.pid).children(recursive=True)
        (os.killpg if with_children else os.kill)(process.pid, signal.SIGKILL)
        process.wait()
        self.tally[f"kills of {'the server' if process is self.server else 'a worker'}"] += 1
        return children

    def await_pick_up(self, condition):
        """Interrupted work must be under way again, or settled, soon after the restart."""
        began = time.monotonic()
        eventually(condition, PICK_UP_SECONDS)
        self.slowest_pick_up = max(self.slowest_pick_up, time.monotonic() - began)

    def is_idle(self):
        """Whether every accepted job has ended."""
        return not any(
            self.call("GET", f"/runs?status={status}")["items"] for status in ("running", "queued") * 2
        )

    def report(self):
        return {"tally": self.tally, "slowest_pick_up": self.slowest_pick_up}


def require_gone(processes):
    def alive():
        return [process for process in processes if _is_alive(process)]

    with suppress(AssertionError):
        eventually(lambda: not alive(), PICK_UP_SECONDS)
    assert not alive(), f"left behind: {[process.cmdline() for process in alive()]}"


def _is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def _started_under(home):
    """Processes that inherited this installation's environment."""
    everyone = psutil.process_iter(["environ"])
    return [each for each in everyone if (each.info["environ"] or {}).get("RICEFACTOR_HOME") == str(home)]


@contextmanager
def staged(folder, seed, *, scaled, **env):
    """A running stage: a server on SQLite, or one on PostgreSQL and Redis with two workers."""
    home, env = folder / "home", {"RICEFACTOR_REQUESTS_PER_SECOND": "100000", **env}
    with ExitStack() as stack:
        if scaled:
            services = stack.enter_context(Postgres()), stack.enter_context(Redis())
            urls = {"DATABASE_URL": migrated_postgres(services[0].url), "REDIS_URL": services[1].url}
            installation = Installation(home, **urls, **env)
            stack.callback(installation.stop)
        else:
            services, installation = (), stack.enter_context(new_installation(home, scaled=False, **env))
        stage = Stage(folder, installation, seed, *services)
        try:
            stage.revive()
            yield stage
            assert installation.json("audit", "verify")["ok"]
        except BaseException as error:
            error.add_note(f"Seed {seed}. The processes said:\n{installation.output()[-6000:]}")
            raise
    require_gone(_started_under(home))
