"""How much pushing and landing one large file adds to a real server's peak memory.

    python -m benchmarks.large_file [binary] [text] [lfs]

Each kind gets a fresh server, whose repository has one required check. A small change is pushed and landed
first, so that all code is loaded. Then a 30 MiB file is pushed with git, examined, checked, approved and
landed. The figure is the growth of the server process's peak resident size, as the kernel counts it. It
leaves out child processes, such as git. The file in Git LFS has 300 MiB, and is also cloned again.
"""

import base64
import random
import re
import sys
import time
from pathlib import Path

from benchmarks.apply import Api, server
from tests.support.team import Clone, make_origin

MIB = 1024 * 1024


def peak_mb(pid: int) -> float:
    return int(re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) * 1024 / 1e6


def contents(kind: str) -> bytes:
    noise = random.Random(1).randbytes(30 * MIB)
    return {"binary": noise, "lfs": noise * 10}.get(kind) or base64.encodebytes(noise)[: 30 * MIB]


def push_and_land(api: Api, clone: Clone, name: str, data: bytes) -> None:
    clone.catch_up()
    clone.commit(f"Add {name}", {name: data})
    path = f"/artifacts/{clone.propose()}"
    api.connection.close()  # The server has closed it during a long push.
    for run in api("/runs?limit=3")["items"]:
        while run["status"] in ("queued", "running"):
            run = api(f"/runs/{run['id']}?wait=60")
    api(f"{path}/approve", digest=api(path)["digest"])
    run = api(f"{path}/runs", mode="apply")
    while run["status"] in ("queued", "running"):
        run = api(f"/runs/{run['id']}?wait=60")
    assert run["status"] == "success", run["errors"]


def measure(kind: str) -> None:
    with server() as (folder, installation, api):
        origin = make_origin(folder, {".gitattributes": "*.lfs filter=lfs -text\n"})
        installation.json("repo", "add", f"file://{origin}", "--name", "large")
        installation.json("repo", "policy", 'binary_files=["**"]', "--repo", "large")
        token = installation.token("agent", "agent")
        api("/repos/large/checks", name="unit", command="true")
        url = f"{installation.url}/git/large.git".replace("://", f"://agent:{token}@")
        clone, pid = Clone(url, folder / "clone"), installation.processes[0].pid
        clone.git("lfs", "install", "--local")
        push_and_land(api, clone, "small.txt", b"small\n")
        before, data, began = peak_mb(pid), contents(kind), time.perf_counter()
        push_and_land(api, clone, f"large.{kind}", data)
        if kind == "lfs":
            again = Clone(url, folder / "again")
            again.git("lfs", "install", "--local")
            again.git("lfs", "pull")
            assert (again.root / "large.lfs").read_bytes() == data
        after, seconds = peak_mb(pid), time.perf_counter() - began
    growth = f"{before:.0f} to {after:.0f} MB, which adds {after - before:.0f} (target: at most 300)"
    print(f"{len(data) // MIB} MiB, {kind}: {growth}, in {seconds:.0f} s")


if __name__ == "__main__":
    for _kind in sys.argv[1:] or ("binary", "text", "lfs"):
        measure(_kind)
