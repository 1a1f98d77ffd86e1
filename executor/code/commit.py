"""Commits exactly the reviewed files: no hooks, and nothing else that is staged or edited."""

import os
import re
import unicodedata
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from executor.code import index
from executor.code.change import Change
from executor.code.errors import GitApplyError, UncommittedChangesError, WrongBranchError
from executor.code.files import parents
from executor.code.git import (
    DURABLY,
    ObjectReader,
    common_dir,
    git,
    git_dir,
    git_paths,
    git_text,
    object_reader,
    position,
)
from executor.code.journal import Journal
from executor.code.objects import Entry, entries_at, write_tree
from executor.code.trailers import join_message, split_trailers
from executor.secret_scan import mask
from executor.text import name_some, storable

_UNFINISHED = {
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}
# Git detects these operations by their files, and has no command that reports them.
_UNFINISHED_FILES = {"rebase-merge": "rebase", "rebase-apply": "rebase", "BISECT_LOG": "bisect"}
# The start of one of our own trailers, also when it is indented or has another mark for its hyphen.
_OUR_TRAILER = re.compile(
    r"(?i)\s*(?:(?:Approved|Proposed|Requested)[\W_]by|Rice[\W_]Factor[^\w\s][^\s:]+)\s*:"
)
# Git looks for no trailers below a patch divider or a scissors line.
_END_OF_MESSAGE = re.compile(r"(?m)^(?=---(?:\s|$)|\S+ -{24} >8 -{24}$)")
# Terminal control codes, and characters that reorder the text around them.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")
_FALLBACK_IDENTITY = ("-c", "user.name=Rice Factor", "-c", "user.email=rice-factor@localhost")


@dataclass(frozen=True)
class CommitInfo:
    """What a commit says. The message's own trailers and those from the other fields form one block."""

    message: str
    approved_by: Sequence[str] = ()
    trailers: Mapping[str, str] = field(default_factory=dict)
    #: `Name <address>`; by default the committer.
    author: str = ""
    co_authors: Sequence[str] = ()
    #: For a merge commit, its parents after the first.
    merge_parents: Sequence[str] = ()

    def text(self) -> str:
        """Return the whole commit message."""
        message = mask(self.message).replace("\r\n", "\n").strip() or "Apply an approved change"
        subject, _, body = message.partition("\n\n")
        body, theirs = split_trailers(body)
        # A line that has to be escaped is no trailer any more, and would make git skip the whole block.
        forged = [line for line in theirs if _escape(line) != line]
        pairs = [
            *(("Co-authored-by", name) for name in self.co_authors),
            *(("Approved-by", name) for name in self.approved_by),
            *self.trailers.items(),
        ]
        ours = [" ".join(f"{key}: {value}".split()) for key, value in pairs]
        paragraphs = map(_escape, (subject, body, "\n".join(forged)))
        text = storable(
            join_message(paragraphs, [*(line for line in theirs if line not in forged), *ours]) + "\n"
        )
        return _CONTROL.sub(lambda found: f"[U+{ord(found[0]):04X}]", text)


def _escape(text: str) -> str:
    """Make sure that no line of an author's text forges one of our trailers, or hides them from git."""
    return _END_OF_MESSAGE.sub(" ", quote_trailers(text))


def quote_trailers(text: str) -> str:
    """Put "> " before each line that could pass for one of our trailers, since only we say who approved."""

    def quoted(line: str) -> str:
        visible = (each for each in unicodedata.normalize("NFKC", line) if unicodedata.category(each) != "Cf")
        return f"> {line}" if _OUR_TRAILER.match("".join(visible)) else line

    return "".join(map(quoted, text.splitlines(keepends=True)))


class Head(NamedTuple):
    """The commit that is checked out, which is empty on a new branch, and its files that a change touches."""

    commit: str
    files: dict[str, Entry]


def check_position(root: Path, branch: str, objects: ObjectReader) -> str:
    """Return HEAD's commit. Refuse during a merge or rebase, or on another branch than a given `branch`."""
    unfinished = [name for marker, name in _UNFINISHED_FILES.items() if (git_dir(root) / marker).exists()]
    unfinished += [name for marker, name in _UNFINISHED.items() if objects.read(marker)]
    refusal = WrongBranchError if branch else UncommittedChangesError
    if unfinished:
        raise refusal(f"A {unfinished[0]} is in progress in {root}. Finish or abort it, then apply again.")
    now = position(root)
    if branch and now.branch != branch:
        raise wrong_branch(root, branch, now.branch)
    return now.commit


def read_base(
    root: Path, change: Change, commit: str, objects: ObjectReader, *, written: bool = False
) -> Head:
    """Return HEAD and its touched files. Refuse if a commit on it would include more than `change`."""
    head = Head(commit, entries_at(root, commit, change.paths))
    differing, doubtful = [], []
    for path, state in change.before.items():
        entry, staged = head.files.get(path), objects.read(f":0:{path}")
        if not (entry and state):
            differing += [path] if entry or state or (staged and not written) else []
        elif not index.is_stored_form(root, path, entry.id, state.data):
            differing.append(path)
        elif written:
            continue
        elif not staged or staged.id != entry.id:
            differing.append(path)
        elif entry != (state.mode, index.blob_like(entry.id, state.data)):
            doubtful.append(path)
    if doubtful:  # only git knows whether its settings explain other line endings or another mode
        changed = git_paths(root, "status", "--porcelain", "-z", "--no-renames", "-uno", "--", *doubtful)
        differing += [line[3:] for line in changed]
    if differing:
        advice = (
            "It may be committed already." if written else "Commit them first, or apply without a commit."
        )
        raise UncommittedChangesError(
            f"There are uncommitted changes in {name_some(sorted(differing))}, and a commit holds only what "
            f"was reviewed. {advice}"
        )
    _check_folders(change, head, objects)
    return head


def _check_folders(change: Change, head: Head, objects: ObjectReader) -> None:
    """Refuse if an uncommitted removal leaves a path as both a file and a folder in the commit."""
    created = {path for path, state in change.after.items() if state and not change.before[path]}
    clashes = {
        folder for path in head.files.keys() - change.after.keys() for folder in parents(path)
    } & created
    for folder in {folder for path in created for folder in parents(path)} - change.after.keys():
        if (
            head.commit
            and objects.read(f"{head.commit}:{folder}")
            and not objects.read(f"{head.commit}:{folder}/")
        ):
            clashes.add(folder)
    if clashes:
        raise UncommittedChangesError(
            f"{min(clashes)} would be both a file and a folder in the commit. "
            "Commit its removal first, or apply without a commit."
        )


def wrong_branch(root: Path, wanted: str, found: str) -> WrongBranchError:
    """The refusal of a change that is for another branch than the one that is checked out."""
    wanted, found = (
        "a detached HEAD" if name == "HEAD" else f"the branch {name}" for name in (wanted, found)
    )
    return WrongBranchError(
        f"This change is for {wanted}, but {root} is on {found}. Switch to it, and try again."
    )


def make_commit(
    root: Path, tree: str, parent: str, info: CommitInfo, *options: str, key: str | None = None
) -> str:
    """Store a commit, by the user that git is set up with or else by Rice Factor.

    `key` signs it: the path of an SSH key, the id of a GPG key, or if empty the key of git's own set-up.
    """
    options += ("-c", "user.useConfigOnly=true", "-c", "i18n.commitEncoding=UTF-8")
    options += ("-c", "gpg.format=ssh") if key and os.path.isfile(key) else ()
    command = [
        "commit-tree",
        tree,
        *(word for each in filter(None, [parent, *info.merge_parents]) for word in ("-p", each)),
        *([] if key is None else [f"-S{key}"]),
    ]
    name, address = parse_author(info.author)
    env = {"GIT_AUTHOR_NAME": name, "GIT_AUTHOR_EMAIL": address} if info.author else {}
    try:
        return git_text(root, *options, *command, input=info.text().encode(), env=env)
    except GitApplyError:
        return git_text(root, *options, *_FALLBACK_IDENTITY, *command, input=info.text().encode(), env=env)


def parse_author(author: str) -> tuple[str, str]:
    """Split `Name <address>`. A name that is only punctuation, which git refuses, becomes "Unnamed"."""
    name, _, address = author.removesuffix(">").partition(" <")
    return name if re.search(r"[^\W_]", name) else "Unnamed", address


def commit_files(root: Path, journal: Journal, head: Head, info: CommitInfo) -> None:
    """Commit the written files on `head`. Moving the branch is the commit point of the apply."""
    modes = _modes(journal.change, head)
    blobs = index.stage(root, journal, modes)
    entries = {
        path: Entry(modes[path], blobs[path]) if path in modes else None for path in journal.change.paths
    }
    commit = make_commit(root, write_tree(root, head.commit, entries, *DURABLY), head.commit, info, *DURABLY)
    journal.note_commit(commit)
    reason = f"rice-factor: {info.text().splitlines()[0][:200]}"
    move = ("update-ref", "-m", reason, "HEAD", commit, head.commit)
    git(root, *DURABLY, *move, pass_fds=[journal.file.fileno()])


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
    for lock in (git_dir(root) / "HEAD.lock", common_dir(root) / f"refs/heads/{position(root).branch}.lock"):
        with suppress(FileNotFoundError, NotADirectoryError):
            if lock.read_text().strip() in ("", commit) and index.holds_index(root):
                lock.unlink()


def _modes(change: Change, head: Head) -> dict[str, int]:
    """Each file's mode to commit: HEAD's unless the change sets one, as the disk may not keep modes."""
    modes = {}
    for file in change.files:
        if file.after:
            kept = file.old_path and file.before and file.before.mode == file.after.mode
            entry = head.files.get(file.old_path or "") if kept else None
            modes[file.path] = entry.mode if entry else file.after.mode
    return modes
