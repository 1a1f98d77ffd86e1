"""Artifacts as the API, the command line and MCP take and show them."""

import base64
from typing import Any, Literal
from uuid import UUID

from pydantic import BaseModel, Field

from ricefactor import quick
from ricefactor.approvals.models import REVIEWABLE, Comment
from ricefactor.approvals.policy import checks_of, decisions_on, standing
from ricefactor.approvals.schemas import CommentOut, DecisionOut, ProposalOut, describe
from ricefactor.approvals.signals import CheckSummary
from ricefactor.artifacts.actions import Submission
from ricefactor.artifacts.models import Artifact
from ricefactor.errors import Invalid
from ricefactor.home import site_url
from ricefactor.schemas import ErrorDetail


class RevisionIn(BaseModel):
    """Give exactly one of `patch`, `patch_base64` and `artifact`."""

    title: str | None = None
    patch: str | None = None
    patch_base64: str | None = Field(None, description="For a patch that is not UTF-8.")
    artifact: dict[str, Any] | None = Field(None, description="`{artifact_type, artifact_version, payload}`")
    files: list[str] | None = Field(None, description="Globs that the patch must stay within.")

    def submission(self) -> Submission:
        if [self.patch, self.patch_base64, self.artifact].count(None) != 2:
            raise Invalid("INVALID_REQUEST", "Give exactly one of patch, patch_base64 and artifact.")
        return Submission(patch=self._patch_bytes(), envelope=self.artifact, files=self.files or ())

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
    """Give exactly one of `patch`, `patch_base64` and `artifact`."""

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


class RunIn(BaseModel):
    mode: Literal["dry_run", "apply"]
    commit: bool | None = False


class ArtifactOut(ProposalOut):
    revision: int
    diff: str
    files: list[str]
    repairs: list[str]
    notes: list[str]
    flags: list[str]
    payload: dict[str, Any] | None = Field(description="A plan's contents; null for a Diff.")
    checks: list[CheckSummary]
    missing: list[str] = Field(description="What keeps it from being approved.")
    decisions: list[DecisionOut]
    comments: list[CommentOut]
    error: ErrorDetail | None
    commit: str | None
    reverts: UUID | None
    url: str


@describe.register
def describe_artifact(artifact: Artifact) -> ArtifactOut:
    """Everything that its author or a reviewer needs to know about an artifact."""
    revision = artifact.revision
    envelope = None if artifact.type == "Diff" else revision.envelope
    missing = standing(artifact).missing if artifact.status in REVIEWABLE else []
    return ArtifactOut(
        **dict(ProposalOut.of(artifact)),
        revision=revision.number,
        diff=revision.diff,
        files=revision.files,
        repairs=revision.repairs,
        notes=revision.notes,
        flags=revision.flags,
        payload=envelope.to_dict()["payload"] if envelope else None,
        checks=checks_of(artifact),
        missing=[item.message for item in missing],
        decisions=[DecisionOut.of(decision) for decision in decisions_on(artifact)],
        comments=[CommentOut.of(comment) for comment in quick.select(Comment, proposal=artifact.pk)],
        error=ErrorDetail(code=revision.error_code, message=revision.error_message)
        if revision.error_code
        else None,
        commit=artifact.commit or None,
        reverts=artifact.reverts_id,
        url=site_url(artifact.get_absolute_url()),
    )
