"""Replay a real history through the API, beside plain git.

    python -m benchmarks.apply GIT_REPOSITORY [--commits 200]

Takes the newest run of consecutive text-only commits on the first-parent line. Each commit's patch goes,
in turn, to three copies of the starting tree:

- git: `git apply --index` and `git commit`;
- the API of a real server: submit, approve, apply with commit, and wait for the run;
- the API again, in a copy padded to ten times the files.

A large diff is examined for weakened tests in the background. That is awaited after each apply, and timed
apart, so that it slows neither side. Totals are compared, and the copies must end in the history's tree.
"""

import argparse
import http.client
import json
import statistics
import subprocess
import tempfile
import time
from base64 import b64encode
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from tests.support.installation import Installation


def git(root: Path, *args: str, stdin: bytes = b"") -> bytes:
    return subprocess.run(["git", *args], cwd=root, input=stdin, check=True, capture_output=True).stdout


def text_only_history(source: Path, count: int) -> tuple[str, str, list[bytes]]:
    """The commits before and after the newest `count` consecutive text-only ones, and their patches."""
    commits = git(source, "rev-list", "--first-parent", "HEAD").decode().split()
    patches: list[bytes] = []
    last = commits[0]
    for commit, parent in pairwise(commits):
        patch = git(source, "diff", "--find-renames", "--no-color", parent, commit)
        if b"\nBinary files " in patch or b"Subproject commit " in patch:
            patches, last = [], parent
        elif patch:
            patches.append(patch)
        if len(patches) == count:
            return parent, last, patches[::-1]
    raise SystemExit(f"{source} has no {count} consecutive text-only commits.")


def checkout(source: Path, commit: str, root: Path, times_the_files: int = 1) -> Path:
    git(root.parent, "clone", "--quiet", "--no-checkout", str(source), str(root))
    git(root, "checkout", "--quiet", "-B", "replay", commit)
    for key, value in {"user.name": "Benchmark", "user.email": "b@example.invalid", "gc.auto": "0"}.items():
        git(root, "config", key, value)
    for copy in range(1, times_the_files):
        git(root, "read-tree", "-u", f"--prefix=padding/{copy}/", commit)
    git(root, "commit", "--quiet", "--allow-empty", "-m", "Start")
    return root


class Api:
    """A lean client on one connection, so that the time measured is the server's."""

    def __init__(self, url: str, token: str) -> None:
        self.connection = http.client.HTTPConnection(urlsplit(url).netloc)
        self.headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}

    def __call__(self, path: str, /, **body: object) -> Any:
        method, content = ("POST", json.dumps(body).encode()) if body else ("GET", None)
        self.connection.request(method, f"/api/v1{path}", content, self.headers)
        response = self.connection.getresponse()
        answer = json.load(response)
        if response.status != 200:
            raise SystemExit(f"{method} {path}: {answer}")
        return answer

    def land(self, repo: str, patch: bytes) -> None:
        artifact = self("/artifacts", repo=repo, title="Replay", patch_base64=b64encode(patch).decode())
        path = f"/artifacts/{artifact['id']}"
        if artifact["status"] == "preparing":
            artifact = self(f"{path}?wait=60")
        if artifact["error"] or artifact["repairs"]:
            raise SystemExit(
                f"A real patch was not taken as it is: {artifact['error'] or artifact['repairs']}"
            )
        self(f"{path}/approve", digest=artifact["digest"])
        run = self(f"/runs/{self(f'{path}/runs', mode='apply', commit=True)['id']}?wait=60")
        if run["status"] != "success":
            raise SystemExit(f"The apply failed: {run['errors']}")


@contextmanager
def server(**env: str) -> Iterator[tuple[Path, Installation, Api]]:
    """A folder to work in, a running installation, and its API as an admin."""
    with tempfile.TemporaryDirectory() as name:
        installation = Installation(Path(name, "home"), RICEFACTOR_REQUESTS_PER_SECOND="10000", **env)
        try:
            installation.up()
            yield Path(name), installation, Api(installation.url, installation.token("benchmark", "admin"))
        finally:
            installation.stop()


def land_with_git(root: Path, patch: bytes) -> None:
    git(root, "apply", "--index", stdin=patch)
    git(root, "commit", "--quiet", "-m", "Replay")


def replay(
    patches: list[bytes], sides: dict[str, Callable[[bytes], None]], api: Api
) -> dict[str, list[float]]:
    seconds: dict[str, list[float]] = {name: [] for name in (*sides, "examining, afterwards")}
    for patch in patches:
        for name, land in sides.items():
            start = time.perf_counter()
            land(patch)
            seconds[name].append((landed := time.perf_counter()) - start)
            for run in api("/runs?limit=3")["items"] if name != "git" else ():
                api(f"/runs/{run['id']}?wait=60")
        seconds["examining, afterwards"].append(time.perf_counter() - landed)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("repository", type=lambda path: Path(path).resolve())
    parser.add_argument("--commits", type=int, default=200)
    options = parser.parse_args()
    first, last, patches = text_only_history(options.repository, options.commits)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        plain, small = (checkout(options.repository, first, folder / each) for each in ("plain", "small"))
        large = checkout(options.repository, first, folder / "large", times_the_files=10)
        installation = Installation(folder / "home", RICEFACTOR_REQUESTS_PER_SECOND="10000")
        try:
            installation.up()
            api = Api(installation.url, installation.token("benchmark", "admin"))
            for root in (small, large):
                api("/repos", name=root.name, path=str(root))
            sides = {
                "git": lambda patch: land_with_git(plain, patch),
                "API": lambda patch: api.land("small", patch),
                "API, ten times the files": lambda patch: api.land("large", patch),
            }
            seconds = replay(patches, sides, api)
        finally:
            installation.stop()
        expected = git(options.repository, "rev-parse", f"{last}^{{tree}}")
        identical = git(small, "rev-parse", "HEAD^{tree}") == expected and not git(
            small, "status", "--porcelain"
        )
        counts = [len(git(root, "ls-files").splitlines()) for root in (small, large)]

    print(f"{len(patches)} commits, {first[:8]}..{last[:8]}, on {counts[0]:,} and {counts[1]:,} files")
    for side, times in seconds.items():
        mean, median = statistics.mean(times) * 1e3, statistics.median(times) * 1e3
        print(f"  {side:26} mean {mean:5.1f} ms, median {median:5.1f} ms")
    by_git, by_api, by_api_large, _ = map(sum, seconds.values())
    print(f"Identical tree: {'yes' if identical else 'NO'}")
    print(f"API against git: {by_api / by_git:.2f}")
    print(f"Ten times the files: {by_api_large / by_api:.2f} (target: at most 1.5)")
    raise SystemExit(0 if identical else 1)


if __name__ == "__main__":
    main()
