"""What one repository's trouble costs, on a real server and bare repositories.

    python -m benchmarks.isolation [stack] [silent] [--quick]

- stack: what a move of the branch costs with 30 stacked proposals and with 3. It is the time that a process
  with the server's code and data takes to fetch the move and merge every proposal with it. Medians.
- silent: one change, from the request until it has landed: first alone, and then beside ten remotes that each
  have a change in the queue and have just gone silent, over HTTP and SSH. Medians.
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.apply import server
from benchmarks.merge_queue import approved, land, new_file
from tests.support.installation import eventually
from tests.support.silent import SilentHost
from tests.support.team import Clone, make_origin

ROUNDS = 2 if "--quick" in sys.argv else 9
FOLLOW = """
import os, sys, time, django
os.environ["DJANGO_SETTINGS_MODULE"] = "ricefactor.settings"
django.setup()
from ricefactor.landing.watching import keep_up_with
from ricefactor.repos.models import Repository
from ricefactor.runs.dispatch import run_inline
run_inline()
repository = Repository.objects.get(name=sys.argv[1])
repository.remote().branches()
began = time.perf_counter()
keep_up_with(repository)
print(time.perf_counter() - began)
"""


def stack() -> None:
    with server() as (folder, installation, api):
        token, teammates = installation.token("agent", "agent"), {}
        for size in (3, 30):
            origin = make_origin(folder / f"stack-{size}")
            api("/repos", name=f"stack-{size}", url=str(origin))
            url = f"{installation.url}/git/stack-{size}.git".replace("://", f"://agent:{token}@")
            clone = Clone(url, origin.with_name("agent"))
            for number in range(size):
                clone.commit(f"Add {number}", {f"stack/{number}": "new\n"})
                clone.propose()
            teammates[size] = Clone(origin, origin.with_name("teammate"))
        installation.stop()  # Otherwise its watcher would follow the moves first.
        times: dict[int, list[float]] = {size: [] for size in teammates}
        for number in range(ROUNDS):
            for size, teammate in teammates.items():
                teammate.publish("By hand", {"moved": str(number)})
                followed = installation.run("-c", FOLLOW, f"stack-{size}", program="python")
                assert followed.returncode == 0, followed.stderr
                times[size].append(float(followed.stdout))
    report("A move with a stack of 30, against one of 3", times[30], times[3], 12)


def silent() -> None:
    with tempfile.NamedTemporaryFile() as config, server(GIT_CONFIG_GLOBAL=config.name) as (folder, _, api):
        host = SilentHost(Path(config.name))
        origins = {name: make_origin(folder / name) for name in ("healthy", *map(str, range(10)))}

        def add(name: str) -> None:
            api("/repos", name=name, url=str(origins[name]))

        def time_landings(prefix: str) -> list[float]:
            times = []
            for number in range(ROUNDS):
                seconds, [run] = land(api, approved(api, "healthy", [new_file(f"{prefix}-{number}")]))
                assert run["status"] == "success"
                times.append(seconds)
                time.sleep(0.2)
            return times

        add("healthy")
        time_landings("warm")
        alone, waiting = time_landings("alone"), []
        for name in map(str, range(10)):
            add(name)
            waiting += approved(api, name, [new_file("new")])
        for number, artifact in enumerate(waiting):
            host.capture(origins[str(number)], "ssh" if number % 2 else "http")
            api(f"/artifacts/{artifact}/runs", mode="apply")
        eventually(lambda: len(host.connections) >= 10)
        beside = time_landings("beside")
        assert all(api(f"/artifacts/{each}")["status"] == "approved" for each in waiting)
        host.close()
    report("A landing beside ten silent remotes, against alone", beside, alone, 1.5)


def report(what: str, times: list[float], reference: list[float], target: float) -> None:
    one, other = statistics.median(times), statistics.median(reference)
    figures = f"{one * 1e3:.0f} against {other * 1e3:.0f} ms"
    print(f"{what}: {one / other:.2f} times ({figures}; target: at most {target})")


if __name__ == "__main__":
    for _part in [each for each in (stack, silent) if each.__name__ in sys.argv] or (stack, silent):
        _part()
