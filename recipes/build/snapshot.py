"""A private copy of the repository, which is what the agents of a new package or of `impl` clone.

It has no history and no held-out tests of earlier builds, so git cannot show those to an agent. It has no
.gitignore either, so the repository's ignore rules hide none of an agent's files.
"""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from executor.checks.workspace import Project
from executor.code.git import git, git_paths
from executor.repositories.scratch import copy_tree
from recipes.context import BuildContext
from recipes.files import Files, is_under, remove, require_real_folders, write_files

_LEFT_OUT = re.compile(r"(.*/)?(test_\w+/holdout/|\.gitignore$)")
_OWN_SETTINGS_ONLY = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    **{f"GIT_{who}_NAME": "Rice Factor" for who in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{who}_EMAIL": "build@localhost" for who in ("AUTHOR", "COMMITTER")},
}
_BYTE_FOR_BYTE = "* -text -filter -ident -working-tree-encoding\n"


def take_snapshot(
    context: BuildContext, folder: Path, without: Sequence[str] = (), adding: Files | None = None
) -> Project:
    """Copy the tracked files as they are now, and the new ones under the source and tests folders.

    The paths in `without` are then removed, and the files in `adding` are written.
    """
    repo, config, root, git_dir = context.request.repo, context.config, folder / "snapshot", folder / "git"
    tracked = set(git_paths(repo, "ls-files", "-z"))
    for path in copy_tree(repo, root):
        is_wanted = path in tracked or is_under(path, config.source_root, config.tests_root)
        if _LEFT_OUT.match(path) or not is_wanted:
            (root / path).unlink()
    require_real_folders(root, *without, *(adding or {}))
    for path in without:
        remove(root / path)
    write_files(root, adding or {})
    git(root, "init", "--quiet", "--template=", f"--separate-git-dir={git_dir}", env=_OWN_SETTINGS_ONLY)
    write_files(git_dir, {"info/attributes": _BYTE_FOR_BYTE})
    git(root, "add", "--all", "--force", env=_OWN_SETTINGS_ONLY)
    commit = ["commit", "--quiet", "--allow-empty", "--message=The repository as the build found it"]
    git(root, "-c", "maintenance.auto=false", *commit, env=_OWN_SETTINGS_ONLY)
    sandbox = context.sandbox
    return Project(root, folder, hidden=tuple(sandbox.hidden), allow_unsandboxed=sandbox.allow_unsandboxed)
