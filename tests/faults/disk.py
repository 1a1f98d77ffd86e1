"""A disk that fills up in the middle of applies. It is a small tmpfs, in a mount namespace of its own."""

import itertools
import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from tests.faults.applies import add_projects, aims, caught_applying
from tests.faults.stage import staged
from tests.support.namespaces import with_tmpfs


def fill_disk(folder, seed, rounds):
    """The report of a stage whose database and repositories are all on that disk."""
    folder.mkdir()
    command = [*with_tmpfs(folder, "48m"), sys.executable, "-m", __name__, folder, str(seed), str(rounds)]
    checkout = Path(__file__).parents[2]
    return json.loads(subprocess.run(command, cwd=checkout, check=True, stdout=subprocess.PIPE).stdout)


def _fill(path, spare_blocks):
    with path.open("wb", buffering=0) as file, suppress(OSError):
        while file.write(bytes(1 << 20)):
            pass
    os.truncate(path, max(0, path.stat().st_size - spare_blocks * 4096))


def _round(stage, aim):
    ballast = stage.folder / "ballast"
    with caught_applying(stage, aim, "full disk"):
        _fill(ballast, stage.random.choice((0, 0, stage.random.randrange(60))))
    time.sleep(stage.random.uniform(1, 3))
    refusal = stage.attempt("POST", "/artifacts", repo=stage.projects[0].name, patch="x\n" * 3_000_000)
    assert refusal.json()["error"]["code"] == "DATABASE_UNAVAILABLE", refusal.text
    ballast.unlink()
    stage.await_pick_up(stage.is_idle)
    for project in stage.projects:
        if not project.verify():
            for run in project.runs():
                assert "space" in run["errors"][0], run["errors"]
                stage.tally["full disk: applies refused with the cause"] += 1
            stage.call("GET", f"/runs/{project.request_apply().json()['id']}?wait=60")
            assert project.verify(), project.runs()


def main(folder, seed, rounds):
    with staged(Path(folder), int(seed), scaled=False) as stage:
        add_projects(stage, 2)
        for aim in itertools.islice(aims(stage), int(rounds)):
            _round(stage, aim)
    print(json.dumps(stage.report()))


if __name__ == "__main__":
    main(*sys.argv[1:])
