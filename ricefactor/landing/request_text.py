"""The title, description and commit message of a pull request of our own."""

from dataclasses import replace

from executor.code import CommitInfo, quote_trailers
from executor.code.git import Position
from executor.secret_scan import mask
from executor.text import storable
from ricefactor.accounts.stand_ins import with_logins
from ricefactor.approvals import gate
from ricefactor.artifacts.models import Artifact
from ricefactor.checks.verdict import verdict_of
from ricefactor.lib.defusing import defused, without_mentions
from ricefactor.lib.hidden import spell_out
from ricefactor.lib.home import site_url

#: The most characters of a proposal's description that its request shows.
_DESCRIPTION_LENGTH = 30_000


def unapproved_commit(info: CommitInfo) -> CommitInfo:
    """Return what a commit says whose words nobody has approved yet."""
    return replace(info, message=defused(info.message, visibly=True), approved_by=())


def text_of(artifact: Artifact, onto: Position, *, is_approved: bool) -> dict[str, str]:
    """Return the request's `title` and `body`."""
    known = artifact.pull_request or {}
    if is_approved and not known.get("at_once"):
        return {"title": without_mentions(mask(artifact.title)), "body": evidence(artifact, onto)}
    parts = [
        _block(defused(_description(artifact), visibly=True)),
        _block(defused("\n".join(_credits(artifact)), visibly=True)),
        f"Review it here or in Rice Factor: {site_url(artifact.get_absolute_url())}",
        f"Closes #{known['closes']}" if known.get("closes") else "",
    ]
    return {"title": defused(mask(artifact.title), visibly=True), "body": "\n\n".join(filter(None, parts))}


def evidence(artifact: Artifact, onto: Position) -> str:
    """Return the description of an approved change's request, with its approvers and checks."""
    standing = gate.standing(Artifact.objects.get(pk=artifact.pk))
    facts = [*_credits(artifact), with_logins(f"Approved by: {', '.join(standing.approvers)}")]
    facts += [f"Check {each.name}: {each.outcome.replace('_', ' ')}" for each in standing.checks]
    facts += [f"{each.label}: {each.detail}" for each in verdict_of(artifact)]
    facts += [] if standing.checks else ["Checks: this repository has none"]
    facts += [f"Flag: {flag}" for flag in artifact.revision.flags]
    facts += [f"Note: {each}" for each in artifact.revision.notes[:20]]
    facts += [f"Merged with: {onto.branch} at {onto.commit}", f"Digest: {artifact.review_digest}"]
    parts = [
        _block(_description(artifact)),
        f"Reviewed in Rice Factor: {site_url(artifact.get_absolute_url())}",
        _block(storable(defused("\n".join(facts), visibly=True), 20_000)),
    ]
    return "\n\n".join(filter(None, parts))


def _credits(artifact: Artifact) -> list[str]:
    """Say who wrote the change, since the forge shows the owner of our token as the request's author."""
    names = {
        "Proposed by": artifact.author_name,
        "Requested by": artifact.requested_by,
        "Model": artifact.model_name,
    }
    return [with_logins(f"{label}: {name}") for label, name in names.items() if name]


def _description(artifact: Artifact) -> str:
    return storable(quote_trailers(artifact.description), _DESCRIPTION_LENGTH)


def _block(text: str) -> str:
    """Put an author's words in a code block, where they cannot mention or command anyone."""
    return "\n".join(f"    {line}" for line in spell_out(mask(text)).splitlines())
