"""Printing a proposal. The digest that `show` printed is stored, so that `approve` covers what was read."""

from pathlib import Path

import click
from django.utils.module_loading import autodiscover_modules

from ricefactor.approvals import actions as review
from ricefactor.approvals.ci import CiResult
from ricefactor.approvals.gate import checks_of, standing
from ricefactor.approvals.models import REVIEWABLE, Comment, Policy, Proposal
from ricefactor.approvals.rulebook import rules
from ricefactor.approvals.schemas import describe
from ricefactor.artifacts import actions
from ricefactor.artifacts.models import CHANGE_TYPES, Artifact
from ricefactor.artifacts.schemas import error_of
from ricefactor.builds.models import Build
from ricefactor.checks.verdict import verdict_of
from ricefactor.cli.conversation import conversation_text
from ricefactor.cli.invocation import Invocation
from ricefactor.lib.errors import NotFound, Refusal
from ricefactor.lib.home import home_path, site_url

digest_option = click.option("--digest", help="Refuse unless this is still its digest, as `show` printed it.")


def remember_shown(proposal: Proposal) -> None:
    """Store the digest that was printed."""
    _note(proposal).parent.mkdir(parents=True, exist_ok=True)
    _note(proposal).write_text(proposal.review_digest)


def digest_shown(proposal: Proposal) -> str:
    """The digest that was last printed. If none was, the proposal's only digest, or "" if it had several."""
    if printed := _note(proposal).exists() and _note(proposal).read_text():
        return printed
    revised = isinstance(proposal, Artifact) and proposal.revisions.filter(merged=False).count() > 1
    return "" if revised or proposal.terms_version else proposal.review_digest


def digest_to_accept(proposal: Proposal, given: str | None) -> str:
    """Return the digest to approve or override. Refuse if it is not known which revision the user read."""
    digest = digest_shown(proposal) if given is None else given
    if given is None and not digest and proposal.status in REVIEWABLE:
        raise Refusal(
            "NOT_SHOWN",
            f"“{proposal}” has changed since it was first proposed. Read it with "
            f"`rice-factor show {str(proposal.pk)[:8]}`, or give the digest that you reviewed with --digest.",
        )
    return digest


def digest_to_answer(proposal: Proposal, given: str | None = None) -> str:
    """Return the digest for a comment or an objection. Neither approves anything, so `show` is not needed."""
    return given or digest_shown(proposal) or proposal.review_digest


def _note(proposal: Proposal) -> Path:
    return home_path() / "cache" / "shown" / str(proposal.pk)


def find(call: Invocation, identifier: str) -> Proposal:
    """The proposal with this id, or with this id in its submitted file."""
    try:
        return review.find_proposal(call.actor, identifier)
    except NotFound:
        return actions.find_artifact(call.actor, identifier)


def answer_with(call: Invocation, proposal: Proposal, *, with_diff: bool = False, ok: bool = True) -> None:
    """Print a proposal's status and evidence."""
    autodiscover_modules("schemas")
    proposal.refresh_from_db()
    facts = [("id", str(proposal.id)), ("status", proposal.status), ("digest", proposal.review_digest)]
    diff = ""
    is_task = isinstance(proposal, Build) and bool(proposal.task)
    if isinstance(proposal, Build):
        facts += [("agent", proposal.author_name), ("model", proposal.model_name)]
        facts += [("for", proposal.author.username), ("change", str(proposal.result_id or ""))]
        diff = conversation_text(proposal) if is_task else ""
    if isinstance(proposal, Artifact):
        revision = proposal.revision
        facts += [("about", proposal.description), ("proposer", proposal.author_name)]
        facts += [("model", proposal.model_name), ("for", str(proposal.requested_by or ""))]
        facts += [("author", author) for author in proposal.commit_authors]
        facts += [("target", _target(proposal)), ("branch", proposal.branch), ("base", revision.base)]
        facts += [
            ("stacked", str(proposal.parent or "")),
            ("request", (proposal.pull_request or {}).get("url", "")),
        ]
        facts += [("overlaps", f"{str(other.pk)[:8]} {other}") for other in proposal.overlaps()]
        facts += [("flag", flag) for flag in revision.flags]
        facts += [("file", path) for path in revision.files]
        facts += [("repaired", text) for text in revision.repairs] + [
            ("note", text) for text in revision.notes
        ]
        facts += [("waits", proposal.waiting_reason())]
        if error := error_of(proposal):
            facts.append(("error", f"{error.message} [{error.code}]"))
        diff = revision.diff or ("" if revision.is_patch else bytes(revision.source).decode())
    facts += [("check", f"{check.name}: {check.outcome.replace('_', ' ')}") for check in checks_of(proposal)]
    facts += [("ci", _ci_job(result)) for result in rules().ci(proposal)]
    if isinstance(proposal, Artifact):
        facts += [("proof", f"{each.label}. {each.detail}") for each in verdict_of(proposal)]
    if not (is_task and proposal.has_started()):  # Those are in its conversation.
        facts += [("comment", _comment(comment)) for comment in proposal.comments.select_related("author")]
    facts += [("reason", decision.reason) for decision in proposal.decisions.filter(voided_at=None)]
    if proposal.status in REVIEWABLE:
        facts += [("missing", item.message) for item in standing(proposal).missing]
    facts.append(("page", site_url(proposal.get_absolute_url())))
    # Later lines of a value are indented, so that a description cannot pose as another fact.
    lines = [f"  {name:9}" + f"\n{'':11}".join(value.splitlines()) for name, value in facts if value]
    text = "\n".join([f"{proposal.type}: {proposal.title}", *lines])
    call.answer(describe(proposal), f"{text}\n\n{diff.rstrip()}" if with_diff and diff else text, ok=ok)


def _target(artifact: Artifact) -> str:
    if artifact.type not in CHANGE_TYPES:
        return ""
    if artifact.is_followed or (artifact.pull_request or {}).get("at_once"):
        return f"{artifact.repo.place}, by merging its pull request"
    return f"{artifact.repo.place}, by {Policy.of(artifact.repo).way_of_landing}"


def _comment(comment: Comment) -> str:
    place = f"on #{comment.reply_to_id}" if comment.reply_to_id else comment.place
    marks = " ".join(filter(None, [f"#{comment.pk}", place, "(resolved)" if comment.resolved_by_id else ""]))
    origin = {Comment.Origin.STRANGER.value: " (no write access)", Comment.Origin.BOT.value: " (bot)"}
    body = "(deleted on the forge)" if comment.is_deleted else comment.body
    return f"{marks} {comment.speaker}{origin.get(comment.origin, '')}: {body}"


def _ci_job(result: CiResult) -> str:
    state = f"{result.name}: {result.state}{' (required)' if result.required else ''}"
    return " ".join(filter(None, [state, result.description and f"“{result.description}”", result.url]))
