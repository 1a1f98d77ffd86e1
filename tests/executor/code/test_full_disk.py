"""A full disk is named as the cause, even where git does not name it."""

import subprocess
import sys
from pathlib import Path

import pytest

from executor.code.errors import GitApplyError
from executor.code.git import git
from tests.support.namespaces import with_tmpfs
from tests.support.repos import make_repository

MOVE_A_BRANCH_ON_A_FULL_DISK = """
import os, sys
from pathlib import Path
from executor.code.git import git
from tests.support.repos import make_repository

root = make_repository(Path(sys.argv[1], "repo"), {"a": "a"})
os.system(f"cat /dev/zero > {sys.argv[1]}/ballast 2> /dev/null")
git(root, "update-ref", "refs/heads/other", "HEAD")
"""


def test_a_branch_that_cannot_be_written(tmp_path):
    command = [*with_tmpfs(tmp_path, "1m"), sys.executable, "-c", MOVE_A_BRANCH_ON_A_FULL_DISK, tmp_path]

    result = subprocess.run(command, cwd=Path(__file__).parents[3], capture_output=True, text=True)

    assert "GitApplyError" in result.stderr and "no space left on the disk" in result.stderr


def test_other_failures_do_not_blame_the_disk(tmp_path):
    with pytest.raises(GitApplyError) as failure:
        git(make_repository(tmp_path / "repo", {"a": "a"}), "update-ref", "refs/heads/other", "nothing")

    assert "space left" not in str(failure.value)
