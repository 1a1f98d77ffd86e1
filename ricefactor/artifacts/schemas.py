"""Artifacts as the API, the command line and MCP take and show them."""

import base64
from typing import Any, Literal, Self
from uuid import UUID

from pydantic import BaseModel, ConfigDict, Field, model_validator

from executor.code import Edit
from ricefactor.approvals.ci import CiResult
from ricefactor.approvals.gate import last_standing
from ricefactor.approvals.models import REVIEWABLE, Status
from ricefactor.approvals.rulebook import rules
from ricefactor.approvals.schemas import CommentOut, DecisionOut, ProposalOut, describe
from ricefactor.approvals.standing import CheckSummary
from ricefactor.artifacts.actions import Submission
from ricefactor.artifacts.models import Artifact
from ricefactor.lib.errors import Invalid
from ricefactor.lib.home import site_url
from ricefactor.lib.schemas import ErrorDetail


class EditIn(BaseModel):
    path: str
    old: str = Field(description="Text that occurs exactly once in the file. Empty creates the file.")
    new: str | None = Field(description="What replaces it. Null deletes the file.")


class DescriptionIn(BaseModel):
    """What is left out stays as it is."""

    title: str | None = None
    description: str | None = None


class RevisionIn(BaseModel):
    """Give exactly one of `patch`, `patch_base64`, `edits` and `artifact`."""

    title: str | None = None
    description: str | None = Field(None, description="Why; it becomes the body of the commit message.")
    branch: str | None = Field(
        None, description="Where it is to land; by default the repository's usual one."
    )
    model: str | None = Field(None, description="The model that wrote it, to be named beside its author.")
    edits: list[EditIn] | None = None
    patch: str | None = None
    patch_base64: str | None = Field(None, description="For a patch that is not UTF-8.")
    artifact: dict[str, Any] | None = Field(None, description="`{artifact_type, artifact_version, payload}`")
    files: list[str] | None = Field(None, description="Globs that the patch must stay within.")

    def submission(self) -> Submission:
        if [self.patch, self.patch_base64, self.artifact, self.edits].count(None) != 3:
            raise Invalid("INVALID_REQUEST", "Give exactly one of patch, patch_base64, edits and artifact.")
        return Submission(
            patch=self._patch_bytes(),
            envelope=self.artifact,
            edits=None if self.edits is None else [Edit(**edit.model_dump()) for edit in self.edits],
            files=self.files or (),
            description=self.description,
            branch=self.branch or "",
            model_name=self.model or "",
        )

    def _patch_bytes(self) -> bytes | None:
        try:
            if self.patch_base64 is not None:
                return base64.b64decode("".join(self.patch_base64.split()), validate=True)
            return None if self.patch is None else self.patch.encode(errors="surrogateescape")
        except UnicodeEncodeError:
            raise Invalid("INVALID_REQUEST", "patch: it is not valid Unicode; use patch_base64.") from None
        except ValueError as error:
            raise Invalid("INVALID_REQUEST", f"patch_base64: {error}.") from None


class ArtifactIn(RevisionIn):
    """Give exactly one of `patch`, `patch_base64`, `edits` and `artifact`."""

    repo: str


class ApproveIn(BaseModel):
    digest: str = Field(description="The digest of what you reviewed.")


class RequestChangesIn(ApproveIn):
    reason: str = ""


class CommentIn(BaseModel):
    body: str
    path: str = ""
    line: int | None = None
    side: Literal["old", "new"] = "new"
    digest: str = Field("", description="The revision that the line belongs to; by default the current one.")
    start_line: int | None = Field(None, description="For a range of lines that ends in `line`.")
    reply_to: int | None = Field(None, description="The id of the comment that this answers.")


class ResolveIn(BaseModel):
    resolved: bool = True


class AmendmentIn(ApproveIn):
    """With neither `line` nor `hunk`, the change to the file is dropped."""

    model_config = ConfigDict(extra="forbid")

    path: str
    line: int | None = Field(
        None, description="`text` replaces the proposed lines from `start_line` to this."
    )
    start_line: int | None = None
    text: str = ""
    hunk: int | None = Field(None, description="The hunk to drop, counted from 1.")

    @model_validator(mode="after")
    def _text_has_a_place(self) -> Self:
        if ((self.text or self.start_line) and self.line is None) or (
            self.line is not None and self.hunk is not None
        ):
            raise ValueError("give line and text, or hunk, or neither")
        return self


class RunIn(BaseModel):
    mode: Literal["dry_run", "apply"]
    commit: bool | None = False


class PullRequestOut(BaseModel):
    number: int
    url: str
    state: Literal["open", "merged", "closed", "unfollowed"]
    followed: bool = Field(False, description="Someone else opened it, and we never push to its branch.")
    head: str | None = Field(None, description="Its last commit.")


class ArtifactOut(ProposalOut):
    description: str
    commit_authors: list[str] = Field(description="Its commit's author and co-authors, for a remote.")
    branch: str | None
    base: str | None = Field(description="The commit that it was made on.")
    stacked_on: UUID | None = Field(description="The proposal that has to land first.")
    overlaps: list[UUID] = Field(description="Other open proposals that touch one of its files.")
    pull_request: PullRequestOut | None
    revision: int
    diff: str
    files: list[str]
    repairs: list[str]
    notes: list[str]
    flags: list[str]
    payload: dict[str, Any] | None = Field(description="A plan's contents; null for a Diff.")
    checks: list[CheckSummary]
    ci: list[CiResult] = Field(description="The forge's own CI jobs on this revision.")
    missing: list[str] = Field(description="What keeps it from being approved.")
    decisions: list[DecisionOut]
    comments: list[CommentOut]
    error: ErrorDetail | None
    waiting_reason: str = Field(description="What holds up its landing in the merge queue, if anything.")
    commit: str | None
    reverts: UUID | None
    url: str


@describe.register
def describe_artifact(artifact: Artifact) -> ArtifactOut:
    """Everything that its author or a reviewer needs to know about an artifact."""
    revision = artifact.revision
    envelope = None if artifact.type == "Diff" else revision.envelope
    standing = last_standing(artifact)
    missing = standing.missing if artifact.status in REVIEWABLE else []
    return ArtifactOut(
        **dict(ProposalOut.of(artifact)),
        description=artifact.description,
        commit_authors=artifact.commit_authors,
        branch=artifact.branch or None,
        base=revision.base or None,
        stacked_on=revision.stacked_on.artifact_id if revision.stacked_on else None,
        overlaps=[other.pk for other in artifact.overlaps()],
        pull_request=PullRequestOut(**request) if "url" in (request := artifact.pull_request or {}) else None,
        revision=revision.number,
        diff=revision.diff,
        files=revision.files,
        repairs=revision.repairs,
        notes=revision.notes,
        flags=revision.flags,
        payload=envelope.to_dict()["payload"] if envelope else None,
        checks=standing.checks,
        ci=rules().ci(artifact),
        missing=[item.message for item in missing],
        decisions=[DecisionOut.of(decision) for decision in standing.decisions],
        comments=[CommentOut.of(comment) for comment in artifact.comments.select_related("author")],
        error=error_of(artifact),
        waiting_reason=artifact.waiting_reason(),
        commit=artifact.commit or None,
        reverts=artifact.reverts_id,
        url=site_url(artifact.get_absolute_url()),
    )


def error_of(artifact: Artifact) -> ErrorDetail | None:
    """Why it is invalid or stale, or no longer where it landed."""
    if artifact.rewound_at:
        message = f"It landed, but a force-push has since removed its commit from {artifact.branch}."
        return ErrorDetail(code="REMOVED_FROM_BRANCH", message=message)
    if artifact.status == Status.APPLIED and artifact.unapproved_merge:
        return ErrorDetail(code="MERGED_WITHOUT_APPROVAL", message=artifact.unapproved_merge)
    if artifact.status == Status.STALE and artifact.stale_code:
        return ErrorDetail(code=artifact.stale_code, message=artifact.stale_reason)
    revision = artifact.revision
    return (
        ErrorDetail(code=revision.error_code, message=revision.error_message) if revision.error_code else None
    )
