"""A bare repository that a team shares, and clones of it."""

import os
import subprocess

from tests.support.repos import FILES, git, make_repository

#: Thirty settings, far enough apart for changes to different ones to merge.
SETTINGS = "".join(f"s{number} = 0\n\n\n\n" for number in range(30))


def make_origin(folder, files=None):
    """A bare repository in `folder`, whose branch main has one commit."""
    seed = make_repository(folder / "seed", files or {**FILES, "settings.py": SETTINGS})
    git(folder, "clone", "-q", "--bare", seed, "origin.git")
    return folder / "origin.git"


def setting(number, value=1):
    """The edit that changes one of `SETTINGS`."""
    return {"path": "settings.py", "old": f"s{number} = 0", "new": f"s{number} = {value}"}


class Clone:
    """Somebody's checkout of `url`."""

    def __init__(self, url, root):
        self.root = root
        git(root.parent, "clone", "-q", str(url), root.name)

    def git(self, *args):
        return git(self.root, *args).strip()

    def commit(self, message, files=(), **edit):
        """Commit new contents for `files` (None deletes one), and an edit as `setting` gives it."""
        files = dict(files)
        if edit:
            files[edit["path"]] = (self.root / edit["path"]).read_text().replace(edit["old"], edit["new"], 1)
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                path.unlink()
            else:
                path.write_bytes(content if isinstance(content, bytes) else content.encode())
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD")

    def catch_up(self):
        self.git("fetch", "-q")
        self.git("reset", "-q", "--hard", "origin/main")

    def publish(self, message, files=(), **edit):
        """Commit on top of main, and push it there."""
        self.catch_up()
        commit = self.commit(message, files, **edit)
        self.git("push", "-q", "origin", "HEAD:main")
        return commit

    def push(self, *args):
        """Returns whether git succeeded, and all that it said."""
        env = os.environ | {"GIT_TERMINAL_PROMPT": "0"}
        done = subprocess.run(["git", "push", *args], cwd=self.root, env=env, capture_output=True, text=True)
        return done.returncode == 0, done.stdout + done.stderr

    def propose(self, *options, branch="main"):
        """Push HEAD for review, and return the proposal's id."""
        pushed, said = self.push(
            "origin", f"HEAD:refs/for/{branch}", *(f"--push-option={o}" for o in options)
        )
        assert pushed, said
        return said.partition("/artifacts/")[2][:36]
