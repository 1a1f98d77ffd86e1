"""A reviewer's own changes to a proposed diff. Each is a revision in their name, and its author is told."""

import codecs
import copy
from collections import Counter
from dataclasses import dataclass, replace

from executor.code import Change, FileChange, FileState, hunks_of, split_lines
from executor.text import encoding_of, storable
from ricefactor.accounts.models import User
from ricefactor.approvals import comments, gate
from ricefactor.approvals.comments import MAX_REMARK
from ricefactor.approvals.models import REVIEWABLE
from ricefactor.artifacts import actions
from ricefactor.artifacts.models import Artifact, Revision
from ricefactor.audit.actions import recording_refusals
from ricefactor.lib.errors import Invalid, Refusal

UNDONE = "reviewer_edit_undone"
MAX_TEXT = 200_000


@dataclass(frozen=True)
class Amendment:
    """With `line`, `text` replaces the lines from `start_line` to it. With `hunk`, that one is dropped.

    With neither, the whole file is left as it was.
    """

    path: str
    line: int | None = None
    start_line: int | None = None
    text: str = ""
    #: Counted from 1.
    hunk: int | None = None


def amend(actor: User, artifact: Artifact, digest: str, amendment: Amendment) -> None:
    """Change the diff that has this digest."""
    with recording_refusals("artifact.amend", actor, subject=artifact):
        old = _editable(actor, artifact, digest)
        file = next((each for each in old.files if each.path == amendment.path), None)
        if file is None:
            raise Invalid(
                "INVALID_REQUEST", f"path: this proposal does not touch {storable(amendment.path, 200)}."
            )
        amended, what = _amended(file, amendment)
        same = amended is None or (amended.old_path, amended.before) == (amended.new_path, amended.after)
        change = Change(
            (
                *(each for each in old.files if each is not file),
                *([amended] if amended and not same else []),
            )
        )
        if change == old:
            raise Refusal("NO_CHANGES", "That is what the lines say already.")
        if not change.files:
            raise Refusal("NO_CHANGES", "Nothing would be left of this proposal. Reject it instead.")
    actions.revise(actor, artifact, _submission(artifact.revision, change, what))
    _tell_author(actor, artifact, what, Change.between(_sides(old, old), _sides(change, old)))


def add_file(actor: User, artifact: Artifact, digest: str, path: str, data: bytes, what: str) -> None:
    """Add a new file to the diff that has this digest. `what` says so, as in "added the test a.py"."""
    with recording_refusals("artifact.amend", actor, subject=artifact):
        actions.require_not_followed(artifact, "add a file to")
        old, revision = _editable(actor, artifact, digest), artifact.revision
        if path in old.after:
            raise Refusal("FILE_EXISTS", f"This change already has {path}.")
        added = FileChange(None, path, None, FileState(data))
        sent = _submission(revision, Change((*old.files, added)), what)
        if revision.declared:
            sent = replace(sent, files=[*revision.declared, path])
        # A revision that is refused would leave the proposal invalid.
        if isinstance(refusal := actions.prepare_whole(actor, copy.copy(artifact), sent)[1], Refusal):
            raise Refusal(refusal.code, f"Cannot add {path}. {refusal}")
    actions.revise(actor, artifact, sent)
    _tell_author(actor, artifact, what, Change((added,)))


def _editable(actor: User, artifact: Artifact, digest: str) -> Change:
    """Return the proposal's change, or refuse unless this person may edit it and has seen it."""
    actor.require_reviewer("edit a proposal")
    gate.refresh(artifact)
    if artifact.status not in REVIEWABLE:
        raise gate.refusal_for(artifact, "edit")
    if not artifact.has_contents(digest):
        raise Refusal("DIGEST_MISMATCH", f"“{artifact}” is not what you saw; review it as it is now.")
    if artifact.type != "Diff" or artifact.revision.change is None:
        raise Refusal("NOT_A_DIFF", f"The diff of a {artifact.type} follows from its plan. Revise that.")
    return artifact.revision.change


def _submission(old: Revision, change: Change, what: str) -> actions.Submission:
    kept = {name: getattr(old, name) for name in ("base", "stacked_on", "commit_authors", "merge_parents")}
    return actions.Submission(change=change, origin={"amendment": what, **kept})


def _sides(change: Change, original: Change) -> dict[str, FileState | None]:
    """What each path of the original change holds after `change`."""
    return {path: change.after.get(path, before) for path, before in original.before.items()}


def _amended(file: FileChange, wanted: Amendment) -> tuple[FileChange | None, str]:
    if wanted.line is None and wanted.hunk is None:
        return None, f"dropped the change to {file.path}"
    if file.is_binary:
        raise Refusal("BINARY_FILE", f"{file.path} is not text, so it can only be dropped whole.")
    before, after = (split_lines(state.data) if state else [] for state in (file.before, file.after))
    if wanted.hunk is not None:
        if not 0 < wanted.hunk <= len(hunks := hunks_of(before, after)):
            raise Invalid("INVALID_REQUEST", f"hunk: {file.path} has hunks 1 to {len(hunks)}.")
        if not (file.before and file.after):
            return None, f"dropped the change to {file.path}"
        first, last = hunks[wanted.hunk - 1][0], hunks[wanted.hunk - 1][-1]
        after[first.new_start : last.new_end] = before[first.old_start : last.old_end]
        what = f"dropped the hunk at line {first.new_start + 1} of {file.path}"
    else:
        end = wanted.line or 0
        start = end if wanted.start_line is None else wanted.start_line
        if not (file.after and 0 < start <= end <= len(after)):
            raise Invalid("INVALID_REQUEST", f"line: the proposed {file.path} has {len(after)} lines.")
        after[start - 1 : end] = [_encoded(wanted.text, after[start - 1 : end], file.after.data, file.path)]
        what = f"edited {f'lines {start} to {end}' if start < end else f'line {end}'} of {file.path}"
    return replace(file, after=FileState(b"".join(after), file.after.mode)), what


def _encoded(text: str, replaced: list[bytes], whole: bytes, path: str) -> bytes:
    """Typed lines, in the encoding and with the line endings of those that they replace."""
    if len(text) > MAX_TEXT:
        raise Invalid("LIMIT_EXCEEDED", f"text: at most {MAX_TEXT:,} characters are allowed.")
    ending = (
        "\r\n" if replaced[0].endswith(b"\r\n") or (b"\n" not in replaced[0] and b"\r\n" in whole) else "\n"
    )
    lines = text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []
    typed = ending.join(lines) + (ending if lines and replaced[-1].endswith(b"\n") else "")
    encoding = encoding_of(whole)
    has_mark = replaced[0].startswith(codecs.BOM_UTF8)
    try:
        return typed.removeprefix("\ufeff").encode(encoding if has_mark else encoding.removesuffix("-sig"))
    except UnicodeEncodeError as error:
        raise Invalid(
            "INVALID_REQUEST", f"{path} is in {encoding}, which cannot hold {typed[error.start]!a}."
        ) from None


def _tell_author(actor: User, artifact: Artifact, what: str, edit: Change) -> None:
    fetch = f" To build on it, fetch refs/proposals/{artifact.pk}." if artifact.revision.head else ""
    told = f"I {what}, as revision {artifact.revision.number}. Keep this in any later revision.{fetch}"
    comments.comment(actor, artifact, storable(f"{told}\n\n{edit.diff_text}", MAX_REMARK // 5))


def flag_undone_edits(artifact: Artifact, actor: User) -> None:
    """Flag a new revision that takes back what someone else edited into an earlier one."""
    revision = artifact.revision
    if revision.number < 3 or revision.amendment or revision.change is None:
        return
    edits = artifact.revisions.exclude(amendment="").exclude(author=revision.author_id)
    undone = [
        f"It undoes revision {edit.number}, in which {edit.author} {edit.amendment}."
        for edit in edits
        if _undoes(revision.change, artifact.revisions.get(number=edit.number - 1), edit)
    ]
    if undone:
        revision.flags, revision.notes = [*revision.flags, UNDONE], [*revision.notes, *undone]
        revision.save(update_fields=["flags", "notes"])


def _undoes(change: Change, original: Revision, edit: Revision) -> bool:
    """Whether a line that the edit added is gone, or one that it removed is back."""
    if not (original.change and edit.change):
        return False
    for path, base in {**edit.change.before, **original.change.before}.items():
        proposed = original.change.after.get(path, base)
        states = (proposed, edit.change.after.get(path, base), change.after.get(path, base))
        was, edited, now = (Counter(split_lines(state.data) if state else []) for state in states)
        if any(now[line] < edited[line] for line in edited - was) or any(
            now[line] >= was[line] for line in was - edited if line.strip()
        ):
            return True
    return False
