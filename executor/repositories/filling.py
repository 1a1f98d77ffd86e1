"""Completing a copy of a remote's commit with what git keeps outside it: LFS objects and submodules."""

import shutil
from collections.abc import Collection, Sequence
from pathlib import Path

from executor.code.change import Change
from executor.code.errors import ExecutorError, PathEscapesRepoError, file_errors
from executor.code.files import read_state
from executor.code.objects import write_tree
from executor.repositories.lfs import LargeFiles
from executor.repositories.pointers import is_attributes_file, pointers_at
from executor.repositories.scratch import scratch_folder
from executor.repositories.submodules import (
    Submodule,
    SubmoduleError,
    clone_for,
    fetch_commit,
    submodules_at,
    trusted_commit,
)

MAX_SUBMODULES = 500
MAX_DEPTH = 10
#: Git's settings in a filled copy. With these, it sees LFS files as unchanged, and no submodule is active,
#: so `git submodule update --init` leaves the files that are already there alone.
GIT_SETTINGS = '[filter "lfs"]\nprocess = git-lfs filter-process\n[submodule]\nactive = .git\n'


def needs_filling(folder: Path, paths: Sequence[str]) -> bool:
    """Return whether a copy with these paths may have submodules or LFS files. It does not run git."""
    attributes = (read_state(folder, path) for path in paths if is_attributes_file(path))
    return ".gitmodules" in paths or any(state and b"lfs" in state.data for state in attributes)


def fill_copy(
    large: LargeFiles,
    folder: Path,
    paths: list[str],
    commit: str,
    change: Change | None = None,
    optional: Collection[str] = (),
) -> list[str]:
    """Complete a fresh copy of `commit`, to which `change` was written. Return `paths` with the new files.

    Anything that cannot be fetched is an error, unless its path is `optional`.
    """
    if not needs_filling(folder, [*paths, *(change.paths if change else ())]):
        return paths
    tree = write_tree(large.remote.root, commit, change.after) if change else commit
    with file_errors("write the copy's LFS files and submodules"):
        return _Filler(large).fill(large, folder, paths, tree, optional)


class _Filler:
    """Fills one copy, and the submodules in it."""

    def __init__(self, top: LargeFiles) -> None:
        self.top, self.count = top.remote, 0

    def fill(
        self,
        large: LargeFiles,
        folder: Path,
        paths: list[str],
        tree: str,
        optional: Collection[str],
        depth: int = 0,
    ) -> list[str]:
        """Do what `fill_copy` does, for the repository or for a submodule `depth` levels down."""
        pointers = pointers_at(large.remote.root, tree)
        large.fetch([pointer for path, pointer in pointers.items() if path in optional])
        large.require({path: pointer for path, pointer in pointers.items() if path not in optional})
        for path, pointer in pointers.items():
            if path not in optional or large.is_cached(pointer):
                shutil.copyfile(large.path(pointer.oid), _inside(folder, path))
        wanted = [each for each in submodules_at(large.remote, tree) if each.commit and not each.is_skipped]
        known = submodules_at(large.remote, large.trusted) if wanted else []
        for submodule in wanted:
            try:
                inner = self._add_submodule(large, folder, submodule, known, depth)
            except ExecutorError as error:
                if submodule.path in optional:
                    continue
                raise SubmoduleError(
                    f"The submodule {submodule.path} could not be fetched. {error}"
                ) from None
            paths = [path for path in paths if path != submodule.path]
            paths += [f"{submodule.path}/{path}" for path in inner]
        return paths

    def _add_submodule(
        self, parent: LargeFiles, folder: Path, submodule: Submodule, known: Sequence[Submodule], depth: int
    ) -> list[str]:
        self.count += 1
        if self.count > MAX_SUBMODULES or depth == MAX_DEPTH:
            raise SubmoduleError(f"The limit is {MAX_SUBMODULES} submodules, {MAX_DEPTH} levels deep.")
        same_name = [each for each in known if each.name == submodule.name]
        trusted = next(iter(same_name or [each for each in known if each.url == submodule.url]), None)
        if trusted is None:
            raise SubmoduleError(
                "Its address is not on the target branch, and an address that has not landed is never "
                "contacted. Land its entry in .gitmodules first, or have an admin override the check."
            )
        clone = clone_for(self.top, parent.remote, trusted)
        fetch_commit(clone, submodule.commit)
        with scratch_folder(folder.parent) as staging:
            _, paths = clone.copy(submodule.commit, copy := staging / "tree")
            if needs_filling(copy, paths):
                large = LargeFiles(clone, trusted_commit(clone, trusted))
                paths = self.fill(large, copy, paths, submodule.commit, (), depth + 1)
            target = _inside(folder, submodule.path)
            target.parent.mkdir(parents=True, exist_ok=True)
            copy.replace(target)
        return paths


def _inside(folder: Path, path: str) -> Path:
    """Return where `path` is in the copy, or refuse if a link would lead somewhere else."""
    if (folder / path).resolve() != folder.resolve() / path:
        raise PathEscapesRepoError(f"{path} is behind a symbolic link.")
    return folder / path
