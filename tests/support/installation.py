"""A real installation in its own folder, driven through the real commands."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import urlsplit

import httpx

BIN = Path(sys.executable).parent


def eventually(condition, seconds=60):
    """The first truthy value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.05)
    return value


class Installation:
    def __init__(self, home, **env):
        self.home = Path(home)
        self.home.mkdir(parents=True, exist_ok=True)
        self.env = {**os.environ, "RICEFACTOR_HOME": str(home), **env}
        self.processes = []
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

    def start(self, *args, ready):
        """Start a long-running command; returns it and the first line of its output that contains `ready`."""
        log = self.home / f"process-{len(self.processes)}.log"
        with log.open("w") as out:
            command = [BIN / "rice-factor", *map(str, args)]
            process = subprocess.Popen(command, cwd=self.home, env=self.env, stdout=out, stderr=out)
        self.processes.append(process)

        def announced():
            assert process.poll() is None, log.read_text()
            return next((line.strip() for line in log.read_text().splitlines() if ready in line), None)

        return process, eventually(announced, 120)

    def up(self, *args, port=0):
        """Start a server, and return its process."""
        process, self.sign_in_link = self.start("up", "--port", port, *args, ready="/sign-in/link/")
        self.url = f"http://{urlsplit(self.sign_in_link).netloc}"
        return process

    def worker(self, *args):
        return self.start("worker", *args, ready="is ready")[0]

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
                process.kill()
                raise
