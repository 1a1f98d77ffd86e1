"""What a check costs beyond its command.

    python -m benchmarks.check_overhead [GIT_REPOSITORY] [--command 'sleep 5'] [--rounds 5]

Each round times the command alone in the repository, and then a real server from the submission of a patch
until the API reports that the check has passed. That takes in preparing the patch, queuing, the scratch copy,
the sandbox and storing the result. Nothing is warmed up, and the medians are compared.

The repository is cloned, and padded with 4 KB files until it has 5,000.
"""

import argparse
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.apply import Api
from tests.support.installation import Installation
from tests.support.repos import git, make_repository, new_file_patch

FILES = 5000
TARGET = 1.2


def padded_repository(root: Path, source: Path | None) -> Path:
    if source:
        git(root.parent, "clone", "--quiet", str(source.resolve()), str(root))
    present = len(git(root, "ls-files").splitlines()) if source else 0
    padding = {f"padding/{n // 20}/file_{n}.txt": f"line {n:10}\n" * 256 for n in range(present, FILES)}
    return make_repository(root, padding)


def time_check(api: Api, number: int) -> float:
    started = time.perf_counter()
    artifact = api("/artifacts", repo="large", patch=new_file_patch(f"added_{number}.txt"))
    while artifact["checks"][0]["status"] in ("queued", "running"):
        artifact = api(f"/artifacts/{artifact['id']}?wait=60")
    if artifact["checks"][0]["status"] != "passed":
        raise SystemExit(f"The check failed: {artifact['checks'][0]['output']}")
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("repository", nargs="?", type=Path)
    parser.add_argument("--command", default="sleep 5")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    alone, checked = [], []
    with tempfile.TemporaryDirectory() as folder:
        root = padded_repository(Path(folder, "large"), options.repository)
        files = len(git(root, "ls-files").splitlines())
        installation = Installation(Path(folder, "home"))
        try:
            installation.json("check", "add", "slow", options.command, "--repo", root)
            installation.up()
            token = installation.token("benchmark", "agent")
            for number in range(options.rounds):
                started = time.perf_counter()
                subprocess.run(options.command, shell=True, cwd=root, check=True, capture_output=True)
                alone.append(time.perf_counter() - started)
                checked.append(time_check(Api(installation.url, token), number))
        finally:
            installation.stop()
    for label, times in (("command alone", alone), ("as a check", checked)):
        print(f"{label:14} {'  '.join(f'{seconds:.2f}' for seconds in times)} s")
    ratio = statistics.median(checked) / statistics.median(alone)
    print(f"In {files:,} files, a check takes {ratio:.2f} times its command (target: at most {TARGET}).")


if __name__ == "__main__":
    main()
