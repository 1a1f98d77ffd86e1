"""Commits exactly the reviewed files: no hooks, and nothing else that is staged or edited."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from executor.code import index
from executor.code.change import Change
from executor.code.errors import GitApplyError, UncommittedChangesError
from executor.code.git import ObjectReader, blob_id, common_dir, git, git_dir, git_paths, object_reader
from executor.code.guards import name_some
from executor.code.head import Entry, HeadTree
from executor.code.journal import Journal
from executor.text import storable

_UNFINISHED = {
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
}
_FALLBACK_IDENTITY = ("-c", "user.name=Rice Factor", "-c", "user.email=rice-factor@localhost")


@dataclass(frozen=True)
class CommitInfo:
    """What the commit says. Each approver and each of `trailers` becomes a git trailer."""

    message: str
    approved_by: Sequence[str] = ()
    trailers: Mapping[str, str] = field(default_factory=dict)

    def text(self) -> str:
        """The whole commit message."""
        pairs = [*(("Approved-by", name) for name in self.approved_by), *self.trailers.items()]
        trailers = "\n".join(" ".join(f"{key}: {value}".split()) for key, value in pairs)
        return storable(f"{self.message.strip() or 'Apply an approved change'}\n\n{trailers}".strip() + "\n")


def read_base(root: Path, change: Change, objects: ObjectReader) -> HeadTree:
    """HEAD, once it is certain that a commit on it would hold only `change`."""
    folder = git_dir(root)
    for marker, operation in _UNFINISHED.items():
        if (folder / marker).exists():
            raise UncommittedChangesError(
                f"A {operation} is in progress. Finish it, or apply without a commit."
            )
    head = HeadTree(root, objects)
    differing, doubtful = [], []
    for path, state in change.before.items():
        entry, staged = head.file(path), objects.read(f":0:{path}")
        if not (entry and staged and state):
            differing += [path] if entry or staged or state else []
        elif staged.id != entry.id or not index.is_stored_form(entry.id, state.data, head.algorithm):
            differing.append(path)
        elif entry != (state.mode, blob_id(state.data, head.algorithm)):
            doubtful.append(path)
    if doubtful:  # only git knows whether its settings explain other line endings or another mode
        changed = git_paths(root, "status", "--porcelain", "-z", "--no-renames", "-uno", "--", *doubtful)
        differing += [line[3:] for line in changed]
    if differing:
        raise UncommittedChangesError(
            f"There are uncommitted changes in {name_some(sorted(differing))}, and a commit holds only what "
            "was reviewed. Commit them first, or apply without a commit."
        )
    return head


def commit_files(root: Path, journal: Journal, head: HeadTree, info: CommitInfo) -> None:
    """Commit the written files on `head`. Moving the branch is the step that makes the apply count."""
    modes = _modes(journal.change, head)
    blobs = index.stage(root, journal, modes, head.algorithm)
    entries = {
        path: Entry(modes[path], blobs[path]) if path in modes else None for path in journal.change.paths
    }
    command = [
        "commit-tree",
        head.write(entries, journal.scratch),
        *(["-p", head.commit] if head.commit else []),
    ]
    settings = ("-c", "user.useConfigOnly=true", "-c", "i18n.commitEncoding=UTF-8")
    message = info.text()
    try:
        output = git(root, *settings, *command, input=message.encode())
    except GitApplyError:
        output = git(root, *settings, *_FALLBACK_IDENTITY, *command, input=message.encode())
    commit = output.decode().strip()
    journal.note_commit(commit)
    reason = f"rice-factor: {message.splitlines()[0][:200]}"
    git(root, "update-ref", "-m", reason, "HEAD", commit, head.commit or "", pass_fds=[journal.file.fileno()])


def is_committed(root: Path, commit: str | None) -> bool:
    """Whether HEAD or any branch has reached `commit`."""
    if not commit:
        return False
    with object_reader(root) as objects:
        if not objects.read(commit):
            return False
    return not git(root, "rev-list", "--max-count=1", commit, "--not", "--all")


def clear_ref_locks(root: Path, commit: str) -> None:
    """Remove what a killed `update-ref` leaves. No other commit can be under way while we hold the index."""
    head = git_dir(root) / "HEAD"
    branch = head.read_text().removeprefix("ref:").strip()
    for lock in (head.with_suffix(".lock"), common_dir(root) / f"{branch}.lock"):
        with suppress(FileNotFoundError, NotADirectoryError):
            if lock.read_text().strip() in ("", commit) and index.holds_index(root):
                lock.unlink()


def _modes(change: Change, head: HeadTree) -> dict[str, int]:
    """Each file's mode to commit: HEAD's unless the change sets one, as the disk may not keep modes."""
    modes = {}
    for file in change.files:
        if file.after:
            kept = file.old_path and file.before and file.before.mode == file.after.mode
            entry = head.file(file.old_path or "") if kept else None
            modes[file.path] = entry.mode if entry else file.after.mode
    return modes
