"""The folder of a remote's clone: noticing that it was deleted, and keeping it small."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from executor.code.errors import GitApplyError
from executor.code.git import git, git_text
from executor.repositories.scratch import scratch_folder, sweep

_PARTS = ("HEAD", "config", "info", "objects", "refs")
#: Past either of these, which are git's own defaults, a clone is repacked.
MOST_LOOSE_OBJECTS = 6700
_MOST_PACKS = 50


class CloneWitness:
    """Tells whether a clone has been deleted, in whole or in part, since this object was made.

    That holds even if it was cloned again meanwhile. Git's own repacking also counts as a deletion.
    """

    def __init__(self, root: Path) -> None:
        self._paths = [root / name for name in _PARTS]
        with suppress(OSError):
            # No later clone has a file of this name.
            mark = next(root.glob("identity-*"), root / f"identity-{uuid.uuid4().hex}")
            self._paths.append(mark)
            mark.touch()
            self._paths += [*root.glob("objects/??"), *root.glob("objects/pack/pack-*")]

    def saw_deletion(self) -> bool:
        """Return whether any part of the clone is gone."""
        return not all(path.exists() for path in self._paths)


def has_all_parts(root: Path) -> bool:
    """Return whether the folder has the parts by which git knows a repository."""
    return all((root / name).exists() for name in _PARTS)


def repack_if_needed(root: Path) -> None:
    """Pack the clone's objects if many are loose, including those that no ref reaches.

    `git gc --auto` leaves unreachable objects loose, so it would run again after every fetch to no effect.
    """
    env = {"GIT_DIR": str(root)}
    with suppress(GitApplyError):  # The clone works without it, and the next fetch tries again.
        lines = git_text(root, "count-objects", "-v", env=env).splitlines()
        counts = dict(line.split(": ", 1) for line in lines)
        if int(counts["count"]) > MOST_LOOSE_OBJECTS or int(counts["packs"]) > _MOST_PACKS:
            git(root, "gc", "--cruft", "--quiet", env=env)


@contextmanager
def throwaway_view(root: Path) -> Iterator[Path]:
    """Yield a repository with the clone's refs, settings and objects. Objects written to it are discarded."""
    sweep(root.parent / "scratch")
    with scratch_folder(root.parent / "scratch") as folder:
        (folder / "objects/info").mkdir(parents=True)
        (folder / "objects/info/alternates").write_text(f"{root / 'objects'}\n")
        shutil.copyfile(root / "HEAD", folder / "HEAD")
        for name in {"packed-refs", *(path.name for path in root.iterdir())} - {"HEAD", "objects"}:
            (folder / name).symlink_to(root / name)
        yield folder
