"""Proposals, decisions and comments as the API, the command line and MCP show them."""

from datetime import datetime
from functools import singledispatch
from typing import Literal, Self
from uuid import UUID

from django.forms import model_to_dict
from pydantic import BaseModel, ConfigDict, Field

from executor.text import lines_of
from ricefactor.approvals.lines import LineState
from ricefactor.approvals.models import (
    CHALLENGER_COST_USD,
    Comment,
    Decision,
    Policy,
    Proposal,
    Status,
    review_digest,
)


def _progress(proposal: Proposal) -> str:
    """Return the status to show. A build is "applied" as soon as it starts, so its own state is shown."""
    if proposal.kind == "build" and proposal.status == Status.APPLIED:
        return getattr(proposal.specific, "state", proposal.status)
    return proposal.status


class ProposalOut(BaseModel):
    id: UUID
    kind: str
    type: str
    title: str
    status: str
    digest: str = Field(description="Approve with this. It covers the contents, message, authors and target.")
    repo: str | None
    author: str = Field(description="Who wrote it: an agent, or a person.")
    requested_by: str | None = Field(description="Who asked the agent for it, as with a task.")
    model: str | None = Field(description="The model that wrote it, if that is known.")
    created_at: datetime

    @classmethod
    def of(cls, proposal: Proposal) -> Self:
        return cls(
            id=proposal.id,
            kind=proposal.kind,
            type=proposal.type,
            title=proposal.title,
            status=_progress(proposal),
            digest=proposal.review_digest,
            repo=proposal.repository.name if proposal.repository else None,
            author=proposal.author_name,
            requested_by=proposal.requested_by.username if proposal.requested_by else None,
            model=proposal.model_name or None,
            created_at=proposal.created_at,
        )


@singledispatch
def describe(proposal: Proposal) -> BaseModel:
    """Return a proposal as its own API route shows it. Each app's `schemas` registers its subclass."""
    return ProposalOut.of(proposal)


class DecisionOut(BaseModel):
    by: str
    verdict: str
    reason: str
    digest: str
    voided: bool
    forge_account: str | None = Field(description="Whose review on the forge it is, if it is one.")
    created_at: datetime

    @classmethod
    def of(cls, decision: Decision) -> Self:
        return cls(
            by=decision.decider,
            verdict=decision.verdict,
            reason=decision.reason,
            digest=review_digest(decision.digest, decision.terms_version),
            voided=decision.voided_at is not None,
            forge_account=decision.forge_account or None,
            created_at=decision.created_at,
        )


class OriginalLinesOut(BaseModel):
    path: str
    line: int | None
    start_line: int | None
    code: str = Field(description="What the lines read then.")


class CommentOut(BaseModel):
    id: int
    author: str
    body: str
    path: str | None
    line: int | None = Field(description="In the current revision. Null if the line is gone.")
    start_line: int | None
    side: str
    line_state: LineState | None = Field(description="What has become of its lines since it was written.")
    original: OriginalLinesOut | None = Field(description="Its place in the revision that has `digest`.")
    reply_to: int | None = Field(description="The first comment of its thread.")
    resolved: bool
    origin: Comment.Origin = Field(description="here or task; from the forge: writer, stranger or bot.")
    url: str | None = Field(description="Its address on the forge, if it was written there.")
    edited_at: datetime | None
    deleted: bool = Field(description="It was deleted on the forge, so its body is empty.")
    digest: str
    created_at: datetime

    @classmethod
    def of(cls, comment: Comment) -> Self:
        now = comment.followed
        original = OriginalLinesOut(
            path=comment.path, line=comment.line, start_line=comment.start_line, code=now.original_code
        )
        return cls(
            id=comment.pk,
            author=comment.author.username,
            body=comment.body,
            path=now.place.path or None,
            line=now.place.line,
            start_line=now.place.start_line,
            line_state=now.state if comment.path else None,
            original=original if comment.path else None,
            side=comment.side,
            reply_to=comment.reply_to_id,
            resolved=comment.resolved_by_id is not None,
            origin=Comment.Origin(comment.origin),
            url=comment.url or None,
            edited_at=comment.edited_at,
            deleted=comment.is_deleted,
            digest=review_digest(comment.digest, comment.proposal.terms_version),
            created_at=comment.created_at,
        )


class RejectIn(BaseModel):
    reason: str
    digest: str | None = Field(None, description="If given, it is refused unless this is what you reviewed.")


class DismissIn(BaseModel):
    reviewer: str
    reason: str


class RequiredReviewers(BaseModel):
    pattern: str
    reviewers: list[str] = Field(description="Users' names, or forge accounts such as @ada.")


class PolicySettings(BaseModel):
    """A repository's policy. In an update, fields that are left out keep their value."""

    model_config = ConfigDict(extra="forbid")

    approvers: int = 1
    allow_self_approval: bool = True
    expires_after: float | str | None = Field(None, description='Seconds, or a time such as "8 hours".')
    apply_on_approval: bool = False
    commit_on_approval: bool = False
    auto_approve_paths: list[str] = []
    auto_approve_max_lines: int = 50
    auto_approve_needs_checks: bool = True
    auto_approve_needs_proving_test: bool = False
    auto_approve_needs_no_untested_line: bool = False
    auto_approve_needs_no_unnoticed_fault: bool = False
    auto_approve_needs_no_finding: bool = False
    required_reviewers: list[RequiredReviewers] = []
    landing: Policy.Landing = Policy.Landing.PUSH
    forge: Literal["", "github", "gitlab", "gitea"] = ""
    forge_url: str = ""
    follow_pull_requests: bool = False
    issue_agent: str = ""
    challenger: str = Field("", description="The named agent that tries to break each change.")
    challenger_blocks: bool = False
    challenger_max_cost_usd: float = Field(CHALLENGER_COST_USD, allow_inf_nan=False)
    keep_approvals: bool = False
    binary_files: list[str] = []

    @classmethod
    def of(cls, policy: Policy) -> Self:
        rules = policy.required_reviewers.all() if policy.pk else ()
        return cls.model_validate(
            model_to_dict(policy, exclude=["id", "repository"])
            | {
                "expires_after": policy.expires_after and policy.expires_after.total_seconds(),
                "auto_approve_paths": lines_of(policy.auto_approve_paths),
                "binary_files": lines_of(policy.binary_files),
                "keep_approvals": policy.keeps_approvals,
                "required_reviewers": [{"pattern": rule.pattern, "reviewers": rule.names} for rule in rules],
            }
        )
