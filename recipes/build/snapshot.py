"""A private git repository that holds a snapshot of the user's files, and the worktrees made from it."""

import os
import re
import threading
from pathlib import Path

from executor.code.git import git, git_paths
from executor.code.paths import DIFFS_PATH
from recipes.config import Config
from recipes.errors import InterruptedBuildError

_OWN_SETTINGS_ONLY = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    **{f"GIT_{who}_NAME": "Rice Factor" for who in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{who}_EMAIL": "build@localhost" for who in ("AUTHOR", "COMMITTER")},
}
_BYTE_FOR_BYTE = "* -text -filter -ident -working-tree-encoding\n"


class Snapshot:
    """The snapshot has no history and no held-out tests, so that git cannot show them to an agent."""

    def __init__(self, folder: Path, repo: Path, config: Config) -> None:
        self.folder = folder
        self.git_dir = folder / "snapshot.git"
        self._repo = repo
        self._config = config
        self._lock = threading.Lock()
        self._commit = ""

    def add_worktree(self, path: Path) -> None:
        """Checks the snapshot out at `path`."""
        with self._lock:
            self._commit = self._commit or self._take()
            self._git("worktree", "add", "--quiet", "--detach", str(path), self._commit)

    def _take(self) -> str:
        """Tracked files as they are now, and new ones under the source and tests folders."""
        config = self._config
        git(
            self.folder, "init", "--quiet", "--bare", "--template=", str(self.git_dir), env=_OWN_SETTINGS_ONLY
        )
        (self.git_dir / "info").mkdir()
        (self.git_dir / "info" / "attributes").write_text(_BYTE_FOR_BYTE)
        roots = config.source_root, config.tests_root
        new = git_paths(self._repo, "ls-files", "-z", "--others", "--exclude-standard", "--", *roots)
        secret = re.compile(rf"(.*/)?test_\w+/holdout/|{re.escape(DIFFS_PATH)}/")
        listed = dict.fromkeys([*git_paths(self._repo, "ls-files", "-z", "--cached"), *new])
        paths = [path for path in listed if not secret.match(path) and _is_file_or_link(self._repo / path)]
        names = b"".join(os.fsencode(path) + b"\0" for path in paths)
        adding = ["--work-tree=.", "update-index", "--add", "-z", "--stdin"]
        git(self._repo, f"--git-dir={self.git_dir}", *adding, input=names, env=_OWN_SETTINGS_ONLY)
        return self._git("commit-tree", "-m", "The repository as the build found it", self._git("write-tree"))

    def _git(self, *arguments: str) -> str:
        return (
            git(self.folder, f"--git-dir={self.git_dir}", *arguments, env=_OWN_SETTINGS_ONLY).decode().strip()
        )


def require_real_folders(root: Path, *paths: str) -> None:
    """A link on the way would lead our own writes out of the worktree."""
    for path in paths:
        if (root / path).resolve() != root.resolve() / path:
            raise InterruptedBuildError(
                f"{path} is, or is inside, a symbolic link; builds need a real folder."
            )


def _is_file_or_link(path: Path) -> bool:
    return path.is_symlink() or path.is_file()
