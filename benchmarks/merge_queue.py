"""What the merge queue costs, on a real server and a bare repository.

    python -m benchmarks.merge_queue [together] [culprit] [size]

- together: 12 approved changes to one file, with a four-second check, from the first request to land until
  the last has landed.
- culprit: 50 approved changes, of which one fails once a teammate's commit is on the branch. The rounds are
  counted from the queue's log, for a culprit at each of several places.
- size: one change at a time, from the request until it has landed, in 1,000 files with 1,000 commits,
  and with ten times either. The three take turns, and medians are compared.
"""

import statistics
import sys
import time
from pathlib import Path
from typing import Any

from benchmarks.apply import Api, git, server
from tests.support.team import Clone, make_origin, setting

CHECK_SECONDS = 4


def approved(api: Api, repo: str, edits: list[dict[str, str]]) -> list[str]:
    made = [api("/artifacts", repo=repo, edits=[edit]) for edit in edits]
    for artifact in made:
        while any(check["status"] != "passed" for check in artifact["checks"]):
            artifact = api(f"/artifacts/{artifact['id']}?wait=60")
        api(f"/artifacts/{artifact['id']}/approve", digest=artifact["digest"])
    return [artifact["id"] for artifact in made]


def land(api: Api, artifacts: list[str]) -> tuple[float, list[Any]]:
    began = time.perf_counter()
    runs = [api(f"/artifacts/{each}/runs", mode="apply") for each in artifacts]
    for at, run in enumerate(runs):
        while run["status"] in ("queued", "running"):
            runs[at] = run = api(f"/runs/{run['id']}?wait=60")
    return time.perf_counter() - began, runs


def new_file(name: str) -> dict[str, str]:
    return {"path": name, "old": "", "new": "new\n"}


def together(folder: Path, api: Api) -> None:
    api("/repos", name="together", url=str(make_origin(folder / "together")))
    api("/repos/together/checks", name="slow", command=f"sleep {CHECK_SECONDS}")
    seconds, runs = land(api, approved(api, "together", [setting(number) for number in range(12)]))
    assert all(run["status"] == "success" for run in runs)
    print(
        f"12 changes land in {seconds:.1f} s: {seconds / CHECK_SECONDS:.2f} checks' time (target: at most 2)"
    )


def culprit(folder: Path, api: Api) -> None:
    for place in (0, 17, 33, 49):
        name, origin = f"culprit-{place}", make_origin(folder / f"culprit-{place}")
        api("/repos", name=name, url=str(origin))
        api(f"/repos/{name}/checks", name="unit", command=f"! (test -f strict && test -f file-{place})")
        artifacts = approved(api, name, [new_file(f"file-{number}") for number in range(50)])
        Clone(origin, origin.with_name("teammate")).publish("Be strict", {"strict": ""})
        _, runs = land(api, artifacts)
        assert [at for at, run in enumerate(runs) if run["status"] != "success"] == [place]
        drivers = [
            run["id"]
            for run in api("/runs?limit=200")["items"]
            if (run["kind"], run["repo"]) == ("land", name)
        ]
        lines = [line for driver in drivers for line in api(f"/runs/{driver}")["logs"]]
        rounds = sum(line.startswith(("$ ", "Running it without")) for line in lines)
        print(f"50 changes, the bad one at {place + 1}: {rounds} rounds of checks (target: at most 9)")


def padded_origin(folder: Path, files: int, commits: int) -> Path:
    git(folder.parent, "init", "--quiet", "--bare", "--initial-branch=main", str(folder))

    def commit(number: int, paths: range) -> str:
        changes = (f"M 644 inline d{n % 40}/e{n % 7}/f{n}\ndata 12\n{number:5} {n:5}\n\n" for n in paths)
        header = f"commit refs/heads/main\ncommitter B <b@example.invalid> {number} +0000\ndata 0\n"
        return header + "".join(changes)

    history = [
        commit(0, range(files)),
        *(commit(n, range(n % files, n % files + 1)) for n in range(1, commits)),
    ]
    git(folder, "fast-import", "--quiet", stdin="".join(history).encode())
    return folder


def size(folder: Path, api: Api) -> None:
    shapes = {"small": (1000, 1000), "files": (10_000, 1000), "history": (1000, 10_000)}
    times: dict[str, list[float]] = {name: [] for name in shapes}
    for name, shape in shapes.items():
        api("/repos", name=name, url=str(padded_origin(folder / f"{name}.git", *shape)))
    for number in range(10):
        # Two at a time, so that the second has to be merged with a branch that has moved.
        pairs = {name: approved(api, name, [new_file(f"d1/{number}{x}") for x in "ab"]) for name in shapes}
        for name, pair in pairs.items():
            for artifact in pair:
                seconds, [run] = land(api, [artifact])
                assert run["status"] == "success"
                times[name].append(seconds)
    small, *others = (statistics.median(each) for each in times.values())
    for name, median in zip(list(shapes)[1:], others, strict=True):
        ratio = f"{median / small:.2f} times ({median * 1e3:.0f} against {small * 1e3:.0f} ms"
        print(f"Landing with ten times the {name}: {ratio}; target: at most 1.5)")


if __name__ == "__main__":
    with server() as (_folder, _, _api):
        for _part in (together, culprit, size):
            if _part.__name__ in sys.argv or len(sys.argv) == 1:
                _part(_folder, _api)
