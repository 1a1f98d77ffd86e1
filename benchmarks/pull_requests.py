"""Replay a public project's pull requests against its branch as that moved.

    python -m benchmarks.pull_requests GIT_REPOSITORY [--count 200]

For each of the newest merged pull requests, the remote's branch is put where the request left it. Its
own commits are pushed for review and approved once. The branch then moves to where it was at the merge, and
the change is landed. The result must be upstream's tree.
"""

import argparse
import re
from collections import Counter
from contextlib import suppress
from pathlib import Path

from benchmarks.apply import Api, git, server
from tests.support.team import Clone


def merged_requests(source: Path, count: int) -> list[list[str]]:
    """Each merge, with the branch before it and the request's last commit. Oldest first."""
    lines = (
        git(source, "log", "--first-parent", "--merges", "--format=%H %P %s", "HEAD").decode().splitlines()
    )
    return [line.split()[:3] for line in lines if re.search(r"#\d+", line)][:count][::-1]


def replay(api: Api, origin: Path, agent: Clone, merge: str, before: str, head: str) -> str:
    def look(*args: str) -> str:
        return git(origin, *args).decode().strip()

    base = look("merge-base", before, head)
    look("update-ref", "refs/heads/main", base)
    pushed, said = agent.push("us", f"{head}:refs/for/main")
    if not pushed:
        return f"refused: {said.rpartition('(')[2].partition(')')[0]}"
    path = f"/artifacts/{said.partition('/artifacts/')[2][:36]}"
    artifact = api(f"{path}?wait=60")
    api(f"{path}/approve", digest=artifact["digest"])
    run = None
    look("update-ref", "refs/heads/main", before)
    with suppress(SystemExit):  # It may be found to conflict before it is queued.
        run = api(f"/runs/{api(f'{path}/runs', mode='apply')['id']}?wait=60")
    if not run or run["status"] != "success":
        code = api(path)["error"]["code"]
        api(f"{path}/withdraw", now=True)
        return f"sent back: {code}"
    if look("rev-parse", "main^{tree}") != look("rev-parse", f"{merge}^{{tree}}"):
        return f"ANOTHER TREE than {merge[:8]}"
    moved = set(look("diff", "--name-only", base, before).splitlines())
    how = "one of its files had changed" if moved & set(artifact["files"]) else "the branch had moved"
    return f"upstream's tree with one approval{f'; {how}' if moved else ''}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("repository", type=lambda path: Path(path).resolve())
    parser.add_argument("--count", type=int, default=200)
    options = parser.parse_args()
    requests = merged_requests(options.repository, options.count)
    with server() as (folder, installation, api):
        git(folder, "clone", "--quiet", "--bare", str(options.repository), "origin.git")
        origin = folder / "origin.git"
        agent = Clone(origin, folder / "agent")
        git(origin, "update-ref", "refs/heads/main", requests[0][1])
        api("/repos", name="project", url=str(origin), branch="main")
        installation.json("repo", "policy", 'binary_files=["**"]', "--repo", "project")
        url = f"{installation.url}/git/project.git".replace(
            "://", f"://x:{installation.token('bot', 'admin')}@"
        )
        agent.git("remote", "add", "us", url)
        outcomes = Counter(replay(api, origin, agent, *request) for request in requests)
    for outcome, count in outcomes.most_common():
        print(f"{count:5}  {outcome}")
    raise SystemExit(any(outcome.startswith("ANOTHER") for outcome in outcomes))


if __name__ == "__main__":
    main()
