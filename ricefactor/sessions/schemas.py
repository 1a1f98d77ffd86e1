"""Sessions as the API, the command line and MCP show them. Field names are in camelCase."""

from datetime import datetime
from typing import Any, Self
from uuid import UUID

from pydantic import AliasChoices, BaseModel, Field

from executor.browser import Action, Document, PageOptions, VariableName
from ricefactor.approvals.schemas import describe
from ricefactor.lib.home import site_url
from ricefactor.sessions.models import Session, SessionRequest, Step

_WORKFLOW = AliasChoices("workflowId", "workflowSessionId", "linkedWorkflowSessionId")


class SessionIn(PageOptions):
    """The server chooses `screenshots.directory` and `screenshots.cleanup`."""

    repo: str = ""
    title: str = Field("", max_length=300)
    workflow_id: str = Field("", max_length=200, validation_alias=_WORKFLOW)
    secrets: dict[VariableName, str] = Field(
        default_factory=dict, description="Typed as ${name}; never shown."
    )
    stored_secrets: list[VariableName] = Field(
        default_factory=list, description="Secrets that an admin stored."
    )
    login: str = Field("", max_length=100, description="One of your saved logins.")


class SessionOut(Document):
    session_id: UUID
    status: Session.Status
    title: str
    hosts: list[str]
    repo: str | None
    owner: str
    workflow_id: str | None
    run_id: UUID | None = Field(description="The run whose log is the session's.")
    digest: str | None = Field(description="What an approval binds to, if the session had to wait.")
    reason: str | None = Field(description="A reviewer's objection, or why it failed or crashed.")
    asked: str | None = Field(description="What a person has been asked for, until they hand back.")
    controller: str | None = Field(description="The person who has taken over.")
    step_count: int
    recordings: list[str]
    url: str
    created_at: datetime
    last_activity: datetime

    @classmethod
    def of(cls, session: Session) -> Self:
        request = getattr(session, "request", None)
        objection = request.decisions.exclude(verdict="approve").last() if request else None
        return cls(
            session_id=session.pk,
            status=Session.Status(session.status),
            title=session.title,
            hosts=session.hosts,
            repo=session.repository.name if session.repository else None,
            owner=session.owner.username,
            workflow_id=session.workflow_id or None,
            run_id=session.run_id,
            digest=(request.digest or None) if request else None,
            reason=objection.reason
            if objection and session.status in ("pending", "rejected")
            else session.error or None,
            asked=session.asked or None,
            controller=session.controller.username if session.controller else None,
            step_count=session.step_count,
            recordings=[kind for kind in ("video", "trace") if getattr(session, kind)],
            url=site_url(session.get_absolute_url()),
            created_at=session.created_at,
            last_activity=session.last_activity,
        )


@describe.register
def _describe_request(request: SessionRequest) -> SessionOut:
    return SessionOut.of(Session.objects.get(pk=request.pk))


class CommandIn(BaseModel):
    action: str = Field(description=f"One of {', '.join(Action)}.")
    parameters: dict[str, Any] | None = None


class StepOut(Document):
    number: int
    action: str
    description: str
    success: bool
    screenshot_id: str
    duration: int
    error: dict[str, Any] | None
    metadata: dict[str, Any]

    @classmethod
    def of(cls, step: Step) -> Self:
        same = {name: getattr(step, name) for name in cls.model_fields if name != "screenshot_id"}
        return cls(screenshot_id=step.screenshot.key if step.screenshot else "", **same)


class DecisionIn(BaseModel):
    digest: str = Field("", description="Optional, since a session's request never changes.")
    reason: str = ""


class SavePlanIn(BaseModel):
    title: str = Field("", max_length=300)
    repo: str = Field("", description="Needed if the session has no repository.")


class LoginIn(BaseModel):
    name: str = Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.@-]{0,99}$")


class LoginOut(BaseModel):
    name: str
    hosts: list[str]
