"""A repository whose right contents the harness knows, and the promises that hold for it."""

import itertools
import os
import re
from contextlib import suppress
from dataclasses import dataclass

from tests.support.installation import eventually
from tests.support.repos import git, make_repository, new_file_patch

_FILES = 40
#: Where an apply can be, in order. From the second on, it holds the repository's lock.
PHASES = (
    "not begun",
    "checking",
    "journal written",
    "files partly replaced",
    "files replaced, not committed",
    "landed, journal not yet dropped",
    "over",
)


@dataclass
class Change:
    id: str
    digest: str
    title: str
    after: dict


class Project:
    """Its changes edit, add and delete files all over the tree, so that a torn one shows."""

    def __init__(self, stage, *, commits):
        self.stage, self.commits = stage, commits
        self.name = f"project-{len(stage.projects)}"
        self._numbers = itertools.count()
        self.files = {self._new_path(): "start\n" for _ in range(_FILES)}
        self.root = make_repository(stage.folder / self.name, self.files)
        self.change = None
        self.applied = []
        self._state = self.root / ".git" / "rice-factor"
        stage.projects.append(self)
        stage.call("POST", "/repos", name=self.name, path=str(self.root))

    def propose(self, *, approve=True):
        title, after = f"change {next(self._numbers)}.", dict(self.files)
        touched = self.stage.random.sample(sorted(self.files), _FILES - 5)
        for path in touched[:4]:
            del after[path]
            after[self._new_path()] = f"{title}\n"
        after |= {path: f"{after[path].splitlines()[-1]}\n{title}\n" for path in touched[4:]}
        body = {"repo": self.name, "title": title, "patch": _patch(self.files, after)}
        artifact = self.stage.call("POST", "/artifacts", **body)
        assert artifact["status"] == "pending", artifact["error"]
        self.change = Change(artifact["id"], artifact["digest"], title, after)
        self._edited = sorted(touched[4:])
        if approve:
            self.stage.call("POST", f"/artifacts/{artifact['id']}/approve", digest=artifact["digest"])

    def request_apply(self):
        return self.stage.attempt(
            "POST", f"/artifacts/{self.change.id}/runs", mode="apply", commit=self.commits
        )

    def runs(self):
        return self.stage.call("GET", f"/runs?subject_id={self.change.id}")["items"]

    def holder(self):
        """The id of the process that last took the repository's lock for the current change."""
        held = re.search(rf"{re.escape(self.change.title)}.*process (\d+)", _read(self._state / "lock") or "")
        return held and int(held[1])

    def has_reached(self, phase):
        """A cheap look, to aim by; `phase` says exactly."""
        journal, first, last = _read(self._state / "journal"), self._edited[0], self._edited[-1]
        if journal is None and self._is_replaced(last):
            return True
        return {
            "checking": self.holder,
            "journal written": lambda: journal is not None,
            "files partly replaced": lambda: self._is_replaced(first),
            "files replaced, not committed": lambda: self._is_replaced(last),
            "landed, journal not yet dropped": lambda: "\nlanded\n" in (journal or ""),
        }[phase]()

    def phase(self):
        """Where the current apply is, judged from the disk while its process is frozen."""
        journal, tree = _read(self._state / "journal"), self.tree()
        if journal is None:
            return "over" if tree == self.change.after else "checking" if self.holder() else "not begun"
        if tree != self.change.after:
            return "journal written" if tree == self.files else "files partly replaced"
        landed = (
            "\nlanded\n" in journal or git(self.root, "log", "-1", "--format=%s").strip() == self.change.title
        )
        return "landed, journal not yet dropped" if landed else "files replaced, not committed"

    def tree(self):
        found = {}
        for folder, folders, names in os.walk(self.root):
            folders[:] = [name for name in folders if name not in (".git", "audit")]
            for path in (os.path.join(folder, name) for name in names):
                found[os.path.relpath(path, self.root)] = _read(path)
        return found

    def verify(self):
        """Once its runs have ended: is the change applied? Tree, git, database and audit must all agree."""
        eventually(lambda: not (self._state / "journal").exists(), 30)
        tree = self.tree()
        assert tree in (self.files, self.change.after), f"{self.name} is torn by {self.change.title}"
        landed = tree == self.change.after
        artifact = self.stage.call("GET", f"/artifacts/{self.change.id}")
        assert (artifact["status"] == "applied") == landed, (artifact["status"], landed, self.runs())
        assert [run["status"] for run in self.runs()].count("success") == landed, self.runs()
        entries = self.stage.call("GET", f"/audit?limit=200&subject_id={self.change.id}")["items"]
        done = [
            each for each in entries if (each["action"], each["status"]) == ("artifact.executed", "success")
        ]
        assert len(done) == landed, entries
        if landed:
            changed = {path for path in self.files | tree if self.files.get(path) != tree.get(path)}
            assert set(done[0]["files_affected"]) == changed
            assert done[0]["commit"] == (
                git(self.root, "rev-parse", "HEAD").strip() if self.commits else None
            )
            self.files = tree
            self.applied.append(self.change.title)
            self.stage.tally["changes applied"] += 1
        self._verify_git()
        chain = self.stage.call("GET", f"/repos/{self.name}/audit/verify")
        assert chain["ok"] and "executions.log" in chain["message"], chain
        return landed

    def _verify_git(self):
        assert not list((self.root / ".git").rglob("*.lock")), "a git lock is left"
        subjects = git(self.root, "log", "--reverse", "--format=%s").splitlines()
        assert subjects[1:] == (self.applied if self.commits else []), subjects
        assert not (self.commits and git(self.root, "status", "--porcelain"))

    def _is_replaced(self, path):
        return _read(self.root / path) == self.change.after[path]

    def _new_path(self):
        number = next(self._numbers)
        return f"part{number % 7}/in{number % 3}/file{number}.txt"


def _read(path):
    with suppress(FileNotFoundError), open(path, errors="replace") as file:
        return file.read()


def _patch(before, after):
    pieces = [new_file_patch(path, after[path]) for path in sorted(after.keys() - before.keys())]
    for path, text in before.items():
        if after.get(path) != text:
            old, new = text.splitlines(), after.get(path, "").splitlines()
            header = f"--- a/{path}\n+++ {f'b/{path}' if new else '/dev/null'}\n"
            lines = [f"@@ -1,{len(old)} +{int(bool(new))},{len(new)} @@"]
            lines += [*(f"-{line}" for line in old), *(f"+{line}" for line in new)]
            pieces.append(header + "".join(f"{line}\n" for line in lines))
    return "".join(pieces)
