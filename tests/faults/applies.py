"""Faults in the middle of applies.

Each round applies a change to several repositories at once, waits until one apply reaches a chosen phase
and a random moment more, and freezes its process. The disk then says where every apply of that process
really is, and the fault strikes.
"""

import itertools
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from urllib.parse import urlsplit

from tests.faults.project import PHASES, Project
from tests.faults.stage import require_gone
from tests.support.services import sql

AIMS = PHASES[1:-1]


def add_projects(stage, count):
    for number in range(count):
        Project(stage, commits=number % 4 != 3)


def aims(stage):
    """Phases without end, in a random order in which each comes equally often."""
    while True:
        yield from stage.random.sample(AIMS, len(AIMS))


@contextmanager
def caught_applying(stage, aim, fault, *, with_children=False):
    """Start a round, and yield the frozen process that executes the apply aimed at."""
    for project in stage.projects:
        project.propose()
    target, delay = (
        stage.random.choice(stage.projects),
        stage.random.choice((0, stage.random.uniform(0, 0.01))),
    )
    with ThreadPoolExecutor() as pool:
        requests = [pool.submit(project.request_apply) for project in stage.projects]
        deadline = time.monotonic() + 60
        while not target.has_reached(aim):
            assert time.monotonic() < deadline, f"no apply reached {aim!r}"
            time.sleep(0.0002)
        time.sleep(delay)
        [process] = [each for each in stage.executors if each.pid == target.holder()]
        with stage.frozen(process, with_children=with_children):
            for project in stage.projects:
                if project.holder() == process.pid and (phase := project.phase()) != "over":
                    stage.tally[f"{fault}: applies hit"] += 1
                    stage.tally[f"{fault}: {PHASES.index(phase)} {phase}"] += 1
            yield process
        stage.accepted = [request.result() for request in requests]


def require_all_applied(stage):
    """Every accepted apply must succeed by itself. One whose request got no answer may be asked for again."""
    stage.await_pick_up(stage.is_idle)
    for project, response in zip(stage.projects, stage.accepted, strict=True):
        if not project.runs():
            assert response is None or response.status_code == 503, response.text
            stage.call("GET", f"/runs/{project.request_apply().json()['id']}?wait=60")
        assert project.verify(), project.runs()


def kill_applies(stage, count, **replacement_env):
    """SIGKILL the process in the middle of at least `count` applies; at times more processes too."""
    goal = stage.tally["SIGKILL: applies hit"] + count
    for aim in itertools.takewhile(lambda _: stage.tally["SIGKILL: applies hit"] < goal, aims(stage)):
        with_children, also_server = stage.random.random() < 0.3, stage.random.random() < 0.2
        with caught_applying(stage, aim, "SIGKILL", with_children=with_children) as process:
            children = stage.kill(process, with_children=with_children)
            if also_server and process is not stage.server:
                stage.kill(stage.server)
        stage.revive(**replacement_env)
        require_all_applied(stage)
        require_gone(children)


def lose_machines(stage, count):
    """As `kill_applies`, with workers that share no data folder, so that only their leases tell."""
    for process in stage.executors:
        stage.kill(process)
    for number in range(2):
        stage.installation.worker(
            RICEFACTOR_HOME=str(stage.folder / f"machine-{number}"), start_new_session=True
        )
    kill_applies(stage, count, RICEFACTOR_HOME=str(stage.folder / "spare-machine"))


def drop_connections(stage, rounds):
    name = urlsplit(stage.installation.env["DATABASE_URL"]).path[1:]
    everyone = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s"
    for aim in itertools.islice(aims(stage), rounds):
        with caught_applying(stage, aim, "dropped connections"):
            stage.tally["connections dropped"] += len(sql(stage.postgres.url, everyone, name))
        for _ in range(stage.random.randrange(6)):  # and again, in whatever transactions follow
            time.sleep(stage.random.uniform(0, 0.05))
            stage.tally["connections dropped"] += len(sql(stage.postgres.url, everyone, name))
        require_all_applied(stage)


def restart_postgres(stage, rounds):
    """Every second outage outlasts the leases."""
    for aim, seconds in zip(itertools.islice(aims(stage), rounds), itertools.cycle((1, 18))):
        with caught_applying(stage, aim, "PostgreSQL down"):
            stage.postgres.stop()
        time.sleep(seconds)
        stage.postgres.start()
        require_all_applied(stage)


def restart_redis(stage, rounds):
    """Every second time, a whole further round is done before it is back."""
    for number, aim in enumerate(itertools.islice(aims(stage), rounds)):
        with caught_applying(stage, aim, "Redis down"):
            stage.redis.stop()
        if number % 2 == 0:
            require_all_applied(stage)
            apply_plainly(stage)
        stage.redis.start()
        if number % 2:
            require_all_applied(stage)


def apply_plainly(stage):
    for project in stage.projects:
        project.propose()
    stage.accepted = [project.request_apply() for project in stage.projects]
    require_all_applied(stage)
