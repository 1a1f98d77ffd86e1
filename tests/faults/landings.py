"""Kills in the middle of landings on a remote, while a teammate keeps pushing to the branch.

Each round queues several changes, waits until the queue reaches a chosen point and a random moment more, and
kills the process that lands them. The remote's hooks say when a push is under way and when it has arrived.
"""

import itertools
import threading
import time
from contextlib import contextmanager, suppress

import psutil

from tests.faults.stage import require_gone
from tests.support.installation import eventually
from tests.support.repos import git
from tests.support.services import sql
from tests.support.team import Clone, make_origin

AIMS = ("stacking or checking", "pushing", "pushed, not recorded")
_CHANGES = 3
# Each push of the teammate restarts a round of the queue. Without a limit, a busy machine would starve it.
_PUSHES_A_ROUND = 2
# Leaves a mark for each push of ours, and lingers so that a kill can find it there.
_HOOK = """#!/bin/sh
read old new ref
git log -1 --format=%B $new | grep -q Approved-by || exit 0
touch "{}"
sleep 0.05
"""


class Branch:
    def __init__(self, stage, *, checked):
        self.stage, self.folder, self.checked = stage, stage.folder / "remote", checked
        self.origin, self.titles, self.by_hand = make_origin(self.folder), [], []
        self.most_by_hand = 0
        for hook, aim in {"pre-receive": AIMS[1], "post-receive": AIMS[2]}.items():
            (self.origin / "hooks" / hook).write_text(_HOOK.format(self.folder / aim))
            (self.origin / "hooks" / hook).chmod(0o755)
        stage.call("POST", "/repos", name="remote", url=f"file://{self.origin}")
        if checked:
            stage.call("POST", "/repos/remote/checks", name="unit", command="test -f settings.py")

    def queue(self):
        """Returns the runs."""
        made = []
        for _ in range(_CHANGES):
            self.titles.append(title := f"change-{len(self.titles)}")
            edits = [{"path": title, "old": "", "new": "ours\n"}]
            made.append(self.stage.call("POST", "/artifacts", repo="remote", title=title, edits=edits))
        for artifact in made:
            self.stage.call("GET", f"/artifacts/{artifact['id']}?wait=60")
            self.stage.call("POST", f"/artifacts/{artifact['id']}/approve", digest=artifact["digest"])
        for aim in AIMS:
            (self.folder / aim).unlink(missing_ok=True)
        self.most_by_hand = len(self.by_hand) + _PUSHES_A_ROUND
        return [self.stage.call("POST", f"/artifacts/{each['id']}/runs", mode="apply") for each in made]

    def lander(self):
        """Return the process that is processing the queue."""
        names = [name for (name,) in _landings(self.stage, "worker", "status = 'running'")]
        return next((each for each in self.stage.executors if any(f"-{each.pid}-" in n for n in names)), None)

    @contextmanager
    def with_a_teammate(self):
        clone, done = Clone(self.origin, self.folder / "teammate"), threading.Event()

        def push():
            for number in itertools.takewhile(lambda _: not done.wait(1.5), itertools.count()):
                if len(self.by_hand) >= self.most_by_hand:
                    continue
                with suppress(AssertionError):  # We were quicker.
                    self.by_hand.append(clone.publish(f"by hand {number}", {"by-hand": f"{number}\n"}))

        thread = threading.Thread(target=push)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def verify(self, runs):
        for run in runs:
            eventually(
                lambda run=run: (
                    self.stage.call("GET", f"/runs/{run['id']}?wait=5")["status"] not in ("queued", "running")
                )
            )
            ended = self.stage.call("GET", f"/runs/{run['id']}")
            assert ended["status"] == "success", ended
            commit = self.stage.call("GET", f"/artifacts/{ended['subject_id']}")["commit"]
            git(self.origin, "merge-base", "--is-ancestor", commit, "main")
            entries = self.stage.call("GET", f"/audit?limit=200&subject_id={ended['subject_id']}")["items"]
            assert [each["commit"] for each in entries if each["action"] == "artifact.executed"] == [commit]
        pushed = set(self.by_hand)
        log = [
            line.split(" ", 1)
            for line in git(self.origin, "log", "--reverse", "--format=%H %s", "main").splitlines()
        ]
        assert [title for _, title in log if title.startswith("change-")] == self.titles
        assert pushed <= {commit for commit, _ in log}, "a teammate's push is lost"


def kill_landings(stage, count, *, checked=False):
    """SIGKILL the process in the middle of `count` landings, each of several changes."""
    branch = Branch(stage, checked=checked)
    aims = itertools.cycle(AIMS)
    with branch.with_a_teammate():
        while stage.tally["SIGKILL: landings hit"] < count:
            aim, runs, children = next(aims), branch.queue(), []
            process = branch.lander()
            deadline = time.monotonic() + 20
            while aim != AIMS[0] and not (branch.folder / aim).exists() and time.monotonic() < deadline:
                process = process or branch.lander()
                time.sleep(0.001)
            time.sleep(stage.random.uniform(0, 0.03))
            if process:
                with suppress(psutil.NoSuchProcess), stage.frozen(process):
                    reached = [each for each in AIMS if each == AIMS[0] or (branch.folder / each).exists()][
                        -1
                    ]
                    children = stage.kill(process, with_children=stage.random.random() < 0.3)
                stage.revive()
                # This remote's git is our child and dies with us, which a real remote's does not.
                for lock in (*branch.origin.glob("*.lock"), *branch.origin.glob("refs/heads/*.lock")):
                    lock.unlink(missing_ok=True)
            branch.verify(runs)
            if process and _landings(
                stage, "id", f"attempts > 1 AND created_at >= '{runs[0]['created_at']}'"
            ):
                stage.tally["SIGKILL: landings hit"] += 1
                stage.tally[f"SIGKILL: landing {reached}"] += 1
            require_gone(children)
            print(f"{stage.tally['SIGKILL: landings hit']} of {count} landings hit", end="\r", flush=True)
    stage.tally["changes landed"] += len(branch.titles)
    stage.tally["pushes by a teammate"] += len(branch.by_hand)


def _landings(stage, column, condition):
    query = f"SELECT {column} FROM runs_run WHERE kind = 'land' AND {condition}"
    return sql(stage.installation.env["DATABASE_URL"], query)
