"""The tools that change nothing. Their docstrings are what a model reads."""

import json
from contextlib import suppress
from typing import Literal

from pydantic import Field

from ricefactor.approvals import turns
from ricefactor.approvals.actions import find_proposal, list_proposals
from ricefactor.approvals.gate import checks_of
from ricefactor.approvals.models import Proposal
from ricefactor.approvals.rulebook import rules
from ricefactor.artifacts.actions import find_artifact
from ricefactor.artifacts.models import Artifact
from ricefactor.checks.images import excerpts
from ricefactor.checks.results import comparisons_of
from ricefactor.lib.dicts import present
from ricefactor.lib.errors import NotFound
from ricefactor.mcp.caller import Caller
from ricefactor.mcp.feedback import comments
from ricefactor.mcp.replies import MAX_REPLY, Image, Reply
from ricefactor.mcp.summaries import heading, summarize_session, summarize_when_news
from ricefactor.mcp.tool import MAX_WAIT, Arguments, Id, Wait
from ricefactor.mcp.tools.browsing import fitted
from ricefactor.repos.models import Repository
from ricefactor.runs.models import Run
from ricefactor.screenshots import files
from ricefactor.screenshots.actions import find_screenshot
from ricefactor.sessions.actions import find_session, list_sessions
from ricefactor.sessions.models import Session

_LISTED = 30
_PAGE = 16_000
_LOG_LINES = 20_000


class WaitArguments(Arguments):
    id: Id
    cursor: str = Field("", description="From the last reply about it: wait for something newer than that.")
    wait: Wait = MAX_WAIT


class ReadArguments(Arguments):
    id: Id
    part: Literal["diff", "checks", "comments", "log"]
    offset: int = Field(0, description="The character to start at; a negative one counts from the end.")


class ViewArguments(Arguments):
    id: Id
    walkthrough: str = Field("", description="Its name in before_after; by default the first that differs.")
    step: int = Field(1, ge=1, description="Which of its changed_steps, counted from 1.")
    screenshot: str = Field("", description="Instead: a screenshot's id or address, from a comment.")


class ListArguments(Arguments):
    repo: str = Field("", description="Only the proposals for this repository.")


def wait_for_decision(caller: Caller, arguments: WaitArguments) -> Reply:
    """Wait until a proposal, browser session or build is decided, gets a comment, or fails a check.

    Returns its status, the reviewers' decisions and line comments, the output of failed checks and CI, and
    what is still missing for approval. People can take minutes or hours: if it is still pending, call again
    with the cursor, or give the user the url and stop. With wait 0 it only reads.
    """
    try:
        proposal = find_proposal(caller.user, arguments.id)
    except NotFound as missing:
        with suppress(NotFound):  # A session whose hosts are already allowed has no proposal.
            return Reply(summarize_session(find_session(caller.user, arguments.id)))
        raise missing
    if arguments.wait and caller.user.pk == proposal.author_id:
        turns.note_waiting_agent(proposal, arguments.wait)
    return Reply(summarize_when_news(proposal, arguments.cursor, arguments.wait))


def read_text(caller: Caller, arguments: ReadArguments) -> Reply:
    """Read, a page at a time, what other replies leave out or cut.

    The parts of a proposal: diff (as the reviewer sees it, after repairs or from a plan), checks (all their
    output), comments (with the reasons for decisions), and log (of its latest run).
    """
    readers = {"diff": _diff, "checks": _checks, "comments": _conversation, "log": _log}
    text = readers[arguments.part](find_proposal(caller.user, arguments.id))
    start = slice(arguments.offset, None).indices(len(text))[0]
    page = text[start : start + _PAGE]
    while len(json.dumps(page, ensure_ascii=False)) > MAX_REPLY - 200:  # Escapes make it grow.
        page = page[: len(page) // 2]
    end = start + len(page)
    following = present(next_offset=end if end < len(text) else None)
    return Reply({"text": page, "offset": start, "length": len(text), **following})


def view_change(caller: Caller, arguments: ViewArguments) -> Reply:
    """See a page that your proposal changes: two images, before and after, cut to what differs."""
    artifact = find_artifact(caller.user, arguments.id)
    if key := arguments.screenshot.rstrip("/").rpartition("/")[2]:
        return Reply({"screenshotId": key}, image=fitted(files.read(find_screenshot(caller.user, key).file)))
    for comparison in comparisons_of(artifact):
        for number, step in enumerate(comparison.findings.changed_steps, 1):
            if number == arguments.step and arguments.walkthrough in ("", comparison.name):
                sides = excerpts(comparison, step)
                images = [Image(data, "image/png") for data in sides.values()]
                words = present(
                    walkthrough=comparison.name, step=step.title, number=number, changes=step.changes
                )
                return Reply(
                    {**words, "images": list(sides)}, False, images.pop() if images else None, images
                )
    raise NotFound("No walkthrough has such a step; before_after lists those that differ.")


def list_work(caller: Caller, arguments: ListArguments) -> Reply:
    """List your repositories, your newest proposals and builds, and your open browser sessions."""
    git_urls = {
        each.name: each.git_url for each in Repository.objects.visible_to(caller.user).exclude(url="")
    }
    own = list_proposals(Proposal, caller.user, repo=arguments.repo).filter(author=caller.user)
    return Reply(
        {
            "repositories": caller.repository_names(),
            **present(default_repo=caller.implied_repository(), git_urls=git_urls),
            "proposals": [heading(proposal) for proposal in own.order_by("-created_at")[:_LISTED]],
            "open_sessions": [
                summarize_session(session) for session in list_sessions(caller.user, Session.Status.ACTIVE)
            ],
        }
    )


def _diff(proposal: Proposal) -> str:
    if not (isinstance(proposal, Artifact) and proposal.revision.diff):
        raise NotFound(f"This {proposal.type} is {proposal.status} and has no diff.")
    return proposal.revision.diff


def _checks(proposal: Proposal) -> str:
    parts = [f"== {check.name}: {check.outcome}\n{check.output}" for check in checks_of(proposal)]
    return "\n".join(
        [*parts, *(f"== CI job {job.name}: {job.state}\n{job.url}" for job in rules().ci(proposal))]
    )


def _conversation(proposal: Proposal) -> str:
    reasons = proposal.decisions.exclude(reason="").select_related("user")
    entries = [
        *comments(proposal, proposal.comments.select_related("author")),
        *({"author": item.decider, "verdict": item.verdict, "body": item.reason} for item in reasons),
    ]
    return "\n\n".join("\n".join(f"{key}: {value}" for key, value in entry.items()) for entry in entries)


def _log(proposal: Proposal) -> str:
    run = Run.objects.filter(subject_id=proposal.pk).order_by("created_at").last()
    if run is None:
        raise NotFound(f"Nothing has run for this {proposal.type} yet.")
    skipped = max(0, run.line_count - _LOG_LINES)
    lines = run.lines.filter(seq__gt=skipped).order_by("seq").values_list("text", flat=True)
    return "\n".join([f"[{skipped:,} earlier lines cut]", *lines] if skipped else lines)
