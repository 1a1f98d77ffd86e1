"""Proposals, decisions and comments as the API, the command line and MCP show them."""

from datetime import datetime
from functools import singledispatch
from typing import Self
from uuid import UUID

from pydantic import BaseModel

from ricefactor.approvals.models import Comment, Decision, Proposal, Status


def _progress(proposal: Proposal) -> str:
    """A build counts as applied once it starts, so its own state says more."""
    if proposal.kind == "build" and proposal.status == Status.APPLIED:
        return getattr(proposal.specific, "state", proposal.status)
    return proposal.status


class ProposalOut(BaseModel):
    id: UUID
    kind: str
    type: str
    title: str
    status: str
    digest: str
    repo: str | None
    author: str
    created_at: datetime

    @classmethod
    def of(cls, proposal: Proposal) -> Self:
        return cls(
            id=proposal.id,
            kind=proposal.kind,
            type=proposal.type,
            title=proposal.title,
            status=_progress(proposal),
            digest=proposal.digest,
            repo=proposal.repository.name if proposal.repository else None,
            author=proposal.author.username,
            created_at=proposal.created_at,
        )


@singledispatch
def describe(proposal: Proposal) -> BaseModel:
    """A proposal in the shape that its own API route gives. Each app's `schemas` registers its own."""
    return ProposalOut.of(proposal)


class DecisionOut(BaseModel):
    by: str
    verdict: str
    reason: str
    digest: str
    voided: bool
    created_at: datetime

    @classmethod
    def of(cls, decision: Decision) -> Self:
        return cls(
            by=decision.decider,
            verdict=decision.verdict,
            reason=decision.reason,
            digest=decision.digest,
            voided=decision.voided_at is not None,
            created_at=decision.created_at,
        )


class CommentOut(BaseModel):
    id: int
    author: str
    body: str
    path: str | None
    line: int | None
    side: str
    digest: str
    created_at: datetime

    @classmethod
    def of(cls, comment: Comment) -> Self:
        return cls(
            id=comment.pk,
            author=comment.author.username,
            body=comment.body,
            path=comment.path or None,
            line=comment.line,
            side=comment.side,
            digest=comment.digest,
            created_at=comment.created_at,
        )


class RejectIn(BaseModel):
    reason: str
