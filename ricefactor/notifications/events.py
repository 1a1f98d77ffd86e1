"""The events that are announced, and their wording."""

from dataclasses import dataclass
from typing import Any

from django.utils import timezone

from executor.secret_scan import mask
from executor.text import storable
from ricefactor.approvals.models import Proposal
from ricefactor.approvals.turns.models import HELP, QUESTION, Party, Wait
from ricefactor.audit.models import AuditEntry
from ricefactor.lib.home import site_url
from ricefactor.notifications.models import Topic
from ricefactor.repos.models import Repository
from ricefactor.runs.models import Run

# The audit actions that are announced, each with its topic and the end of its headline.
ANNOUNCED = {
    "proposal.assigned": (Topic.WAITING, "was assigned"),
    "proposal.lapsed": (Topic.WAITING, "waits for review again"),
    "artifact.stale": (Topic.WAITING, "went stale"),
    "proposal.approved": (Topic.DECIDED, "approved"),
    "proposal.rejected": (Topic.DECIDED, "rejected"),
    "proposal.changes_requested": (Topic.DECIDED, "sent back for changes"),
    "branch.rewound": (Topic.FAILED, "was removed from its branch"),
    "artifact.merged_without_approval": (Topic.FAILED, "was merged on the forge without approval"),
    "landing.unchecked": (Topic.FAILED, "was merged with a push that nobody checked it with"),
    "landing.starved": (Topic.FAILED, "cannot land while its branch keeps moving"),
}
_RETURNED = ("proposal.returned", Topic.FAILED, "A change is back with its author")
# The event, the topic and the headline for each code of a wait that is announced, apart from a reviewer's.
_TURNS = {
    QUESTION: ("task.asked", Topic.WAITING, "A task has a question"),
    HELP: ("session.asked", Topic.WAITING, "A browser session asks for a person"),
    "CI_FAILED": _RETURNED,
    "FINDING": _RETURNED,
}
_FAILED_RUNS = {
    "apply": "Apply",
    "dry_run": "Dry run",
    "build": "Build",
    "check": "Check",
    "browse": "BrowserPlan",
}
_VERSION = 1
_LONGEST_DETAIL = 1000


@dataclass(frozen=True, kw_only=True)
class Event:
    """Something that happened. `title` and `detail` may be an agent's words; `headline` never is."""

    name: str
    topic: Topic
    headline: str
    title: str
    detail: str = ""
    path: str = "/"
    actor: str = ""
    repository: Repository | None = None
    proposal: Proposal | None = None
    #: Who asked for the run, if it is about one.
    requester_id: int | None = None

    def payload(self) -> dict[str, Any]:
        """Return the event as deliveries store it and webhooks receive it. Fields may only be added."""
        return {
            "version": _VERSION,
            "event": self.name,
            "occurred_at": timezone.now().isoformat(timespec="seconds"),
            "headline": self.headline,
            "title": mask(self.title),
            "detail": storable(mask(self.detail), _LONGEST_DETAIL),
            "repo": self.repository.name if self.repository else None,
            "actor": self.actor or None,
            "url": site_url(self.path),
            "proposal": self.proposal and _describe(self.proposal),
        }


def from_audit(entry: AuditEntry, proposal: Proposal) -> Event:
    """The event for an entry whose action is in `ANNOUNCED`."""
    topic, happened = ANNOUNCED[entry.action]
    actor = "" if entry.actor == "(system)" else entry.actor
    details = {
        "proposal.approved": "" if actor else entry.details.get("rule", ""),
    }
    return Event(
        name=entry.action,
        topic=topic,
        headline=f"{proposal.type} {happened}",
        title=proposal.title,
        detail=details.get(entry.action, entry.details.get("reason", entry.summary)),
        path=proposal.specific.get_absolute_url(),
        actor=actor,
        repository=entry.repository,
        proposal=proposal,
    )


def is_announced(wait: Wait) -> bool:
    """Whether a wait has an event of its own. The others begin with a decision or a failed run."""
    return wait.party == Party.REVIEWER or wait.code in _TURNS


def from_turn(wait: Wait) -> Event:
    """The event for a wait that `is_announced`."""
    proposal = wait.proposal
    if wait.party == Party.REVIEWER:
        name, topic, headline = "proposal.waiting", Topic.WAITING, f"{proposal.type} waits for review"
    else:
        name, topic, headline = _TURNS[wait.code]
    is_quiet = wait.code == "READY" and not wait.person_id
    return Event(
        name=name,
        topic=topic,
        headline=headline,
        title=proposal.title,
        detail="" if is_quiet else wait.reason,
        path=proposal.specific.get_absolute_url(),
        actor=proposal.author_name if topic == Topic.WAITING else "",
        repository=proposal.repository,
        proposal=proposal,
    )


def from_failed_run(run: Run) -> Event:
    """The event for a run of any kind that ended in failure."""
    return Event(
        name="run.failed",
        topic=Topic.FAILED,
        headline=_FAILED_RUNS.get(run.kind, "Run") + " failed",
        title=run.title,
        detail=f"{run.error_code}: {' '.join(run.errors)}",
        path=run.get_absolute_url(),
        repository=run.repository,
        proposal=Proposal.objects.filter(pk=run.subject_id).first() if run.subject_id else None,
        requester_id=run.requested_by_id,
    )


def _describe(proposal: Proposal) -> dict[str, str]:
    return {
        "id": str(proposal.pk),
        "type": proposal.type,
        "author": proposal.author_name,
        "digest": proposal.review_digest,
    }
