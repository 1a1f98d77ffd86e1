"""Printing a proposal. What `show` printed is remembered, so that `approve` binds to it as a button would."""

from pathlib import Path

from django.utils.module_loading import autodiscover_modules

from ricefactor.approvals import actions as review
from ricefactor.approvals.gate import checks_of, standing
from ricefactor.approvals.models import REVIEWABLE, Comment, Proposal
from ricefactor.approvals.schemas import describe
from ricefactor.artifacts import actions
from ricefactor.artifacts.models import Artifact
from ricefactor.artifacts.schemas import error_of
from ricefactor.checks.verdict import verdict_of
from ricefactor.cli.invocation import Invocation
from ricefactor.lib.errors import NotFound
from ricefactor.lib.home import home_path, site_url


def remember_shown(proposal: Proposal) -> None:
    """Note the digest that is being printed."""
    _note(proposal).parent.mkdir(parents=True, exist_ok=True)
    _note(proposal).write_text(proposal.digest)


def digest_seen(proposal: Proposal) -> str:
    """The digest that was last printed; the current one if none was."""
    return (_note(proposal).exists() and _note(proposal).read_text()) or proposal.digest


def _note(proposal: Proposal) -> Path:
    return home_path() / "cache" / "shown" / str(proposal.pk)


def find(call: Invocation, identifier: str) -> Proposal:
    """The proposal with this id, or with this id in its submitted file."""
    try:
        return review.find_proposal(call.actor, identifier)
    except NotFound:
        return actions.find_artifact(call.actor, identifier)


def answer_with(call: Invocation, proposal: Proposal, *, with_diff: bool = False, ok: bool = True) -> None:
    """Print where it stands, with its evidence."""
    autodiscover_modules("schemas")
    proposal.refresh_from_db()
    facts = [("id", str(proposal.id)), ("status", proposal.status), ("digest", proposal.digest)]
    diff = ""
    if isinstance(proposal, Artifact):
        revision = proposal.revision
        facts += [("about", proposal.description), ("branch", proposal.branch), ("base", revision.base)]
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
        if error := error_of(proposal):
            facts.append(("error", f"{error.message} [{error.code}]"))
        diff = revision.diff or ("" if revision.is_patch else bytes(revision.source).decode())
    facts += [("check", f"{check.name}: {check.status}") for check in checks_of(proposal)]
    if isinstance(proposal, Artifact):
        facts += [("proof", f"{each.label}. {each.detail}") for each in verdict_of(proposal)]
    facts += [("comment", _comment(comment)) for comment in proposal.comments.select_related("author")]
    facts += [("reason", decision.reason) for decision in proposal.decisions.filter(voided_at=None)]
    if proposal.status in REVIEWABLE:
        facts += [("missing", item.message) for item in standing(proposal).missing]
    facts.append(("page", site_url(proposal.get_absolute_url())))
    text = f"{proposal.type}: {proposal.title}\n" + "\n".join(f"  {k:9}{v}" for k, v in facts if v)
    call.answer(describe(proposal), f"{text}\n\n{diff.rstrip()}" if with_diff and diff else text, ok=ok)


def _comment(comment: Comment) -> str:
    place = f"on #{comment.reply_to_id}" if comment.reply_to_id else comment.place
    marks = " ".join(filter(None, [f"#{comment.pk}", place, "(resolved)" if comment.resolved_by_id else ""]))
    return f"{marks} {comment.author}: {comment.body}"
