"""What one worker and two get through, on PostgreSQL and Redis.

    python -m benchmarks.throughput [GIT_REPOSITORY] [--applies 120] [--rounds 2]

Eight clones of the repository (by default a small made-up one) each get approved one-file changes. With the
workers paused, every apply is requested, so that only the workers are measured and not the client. The time
runs from resuming the workers to the end of the last run; each apply commits, and PostgreSQL syncs to disk.
A second batch is of checks that sleep for a second, which stand for work that waits rather than computes.
Rounds alternate between one worker and two, and the best of each is shown.
"""

import argparse
import itertools
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import httpx

from tests.support.installation import Installation, eventually
from tests.support.repos import git, make_repository, new_file_patch
from tests.support.services import Postgres, Redis, create_database, sql

REPOSITORIES = 8
CHECKS = 12
numbers = itertools.count()


def post(api: httpx.Client, path: str, /, **body: object) -> Any:
    return api.post(path, json=body).raise_for_status().json()


def propose(api: httpx.Client, repo: str) -> Any:
    return post(api, "/artifacts", repo=repo, patch=new_file_patch(f"benchmark/{next(numbers)}.txt"))


def request_apply(api: httpx.Client, number: int) -> None:
    artifact = propose(api, f"clone-{number % REPOSITORIES}")
    post(api, f"/artifacts/{artifact['id']}/approve", digest=artifact["digest"])
    post(api, f"/artifacts/{artifact['id']}/runs", mode="apply", commit=True)


def per_second(installation: Installation, count: int, request: Callable[[int], object]) -> float:
    """Queue `count` pieces of work while the workers are paused, and time the workers on them."""

    def runs(*statuses: str) -> int:
        query = "SELECT count(*) FROM runs_run WHERE status = ANY(%s)"
        return int(sql(installation.env["DATABASE_URL"], query, list(statuses))[0][0])

    def is_idle() -> bool:
        time.sleep(0.15)
        return not runs("queued", "running")

    for worker in installation.workers:
        worker.send_signal(signal.SIGSTOP)
    try:
        for number in range(count):
            request(number)
        began = time.time()
    finally:
        for worker in installation.workers:
            worker.send_signal(signal.SIGCONT)
    eventually(is_idle, 600)
    assert not runs("failure"), installation.output()
    [(ended,)] = sql(installation.env["DATABASE_URL"], "SELECT max(finished_at) FROM runs_run")
    return float(count / (ended.timestamp() - began))


def set_workers(installation: Installation, count: int) -> None:
    while len(installation.workers) < count:
        installation.worker()
    for worker in installation.workers[count:]:
        worker.terminate()
        worker.wait()


def register(installation: Installation, api: httpx.Client, source: Path, folder: Path) -> None:
    for name in (*(f"clone-{number}" for number in range(REPOSITORIES)), "checked"):
        subprocess.run(["git", "clone", "--quiet", source, folder / name], check=True)
        git(folder / name, "config", "gc.auto", "0")
        post(api, "/repos", name=name, path=str(folder / name))
    installation.run("check", "add", "wait", "--", "sleep", "1", cwd=folder / "checked").check_returncode()


def measure(installation: Installation, api: httpx.Client, applies: int) -> tuple[float, float]:
    per_second(installation, REPOSITORIES, lambda number: request_apply(api, number))  # warms up
    return (
        per_second(installation, applies, lambda number: request_apply(api, number)),
        per_second(installation, CHECKS, lambda _: propose(api, "checked")),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("repository", nargs="?", type=Path)
    parser.add_argument("--applies", type=int, default=120)
    parser.add_argument("--rounds", type=int, default=2)
    options = parser.parse_args()
    results: dict[int, list[tuple[float, float]]] = {1: [], 2: []}
    with tempfile.TemporaryDirectory() as name, Postgres(durable=True) as postgres, Redis() as redis:
        folder = Path(name)
        env = {"DATABASE_URL": create_database(postgres.url), "REDIS_URL": redis.url}
        installation = Installation(folder / "home", RICEFACTOR_REQUESTS_PER_SECOND="100000", **env)
        try:
            installation.up(workers=1)
            api = installation.client(installation.token("benchmark", "admin"))
            register(installation, api, options.repository or make_repository(folder / "source"), folder)
            for count in [*results] * options.rounds:
                set_workers(installation, count)
                results[count].append(measure(installation, api, options.applies))
        finally:
            installation.stop()
    print(f"{os.cpu_count()} cores, shared by the workers, git, PostgreSQL and Redis. There is no target.")
    for index, work in enumerate(("applies with commit", "one-second checks")):
        one, two = (max(figures[index] for figures in results[count]) for count in results)
        print(f"{work}: {one:.1f}/s with one worker, {two:.1f}/s with two ({two / one:.2f} times)")


if __name__ == "__main__":
    main()
