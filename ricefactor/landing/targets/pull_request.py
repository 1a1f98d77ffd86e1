"""Landing through a forge: push a branch of our own, open a pull request, and follow it to its end.

The landing stays active meanwhile. `Artifact.pull_request` holds what is known of the request, because a
request outlives its landing and is used again by the next one.
"""

import time
from collections.abc import Sequence
from typing import Any

from django.db import transaction
from django.dispatch import receiver

from executor.code import quote_trailers
from executor.code.git import Position
from executor.repositories import Forge, PullRequest, find_forge
from executor.secret_scan import mask
from executor.text import storable
from ricefactor.approvals import gate
from ricefactor.approvals.models import FINAL, Decision, Policy, Status
from ricefactor.artifacts.large_files import upload_large_files
from ricefactor.artifacts.models import Artifact
from ricefactor.audit.actions import record
from ricefactor.checks.verdict import verdict_of
from ricefactor.landing.actions import record_refusal, record_success
from ricefactor.landing.models import Landing, State
from ricefactor.landing.targets.base import Entry
from ricefactor.landing.targets.push import Push
from ricefactor.lib.errors import Refusal
from ricefactor.lib.hidden import spell_out
from ricefactor.lib.home import site_url
from ricefactor.lib.slots import slot_lent
from ricefactor.messaging import wakeups
from ricefactor.repos.models import Repository, moved
from ricefactor.runs.ending import fail

#: Seconds between two questions about one pull request, since forges limit how often they may be asked.
_ASK_SECONDS = 10


class PullRequests(Push):
    """Merges as a push does, but delivers each change to a pull request, which someone else merges."""

    batch_size = 1
    advice_on_refusal = "The repository's credentials must be allowed to push branches named rice-factor/*."

    def deliver(self, tip: Position, batch: Sequence[Entry]) -> None:
        """Push the change to our own branch, and open or update its pull request. Safe to repeat."""
        [entry] = batch
        artifact, forge = entry.merged.artifact, _forge_for(self.policy)
        branch, known = f"rice-factor/{artifact.pk}", artifact.pull_request or {}
        there = self.branches.get(branch, "")
        if there and there not in known.get("commits", ()):
            raise Refusal(
                "BRANCH_EDITED", f"Someone else has pushed to {branch}. Delete that branch, then land again."
            )
        upload_large_files(entry.merged)
        [commit] = self.remote.commit(tip.commit, [(entry.merged.tree, entry.commit_info)])
        self.claim(batch, [commit])
        _remember(
            artifact, commits={**known.get("commits", {}), commit: artifact.review_digest}, base=tip.commit
        )
        text = {"title": mask(artifact.title), "body": evidence(artifact, tip)}
        with slot_lent(urgent=True):
            self.remote.push(commit, branch, expected=there)
            found = forge.find(branch, tip.branch)
            request = forge.update(found.number, **text) if found else forge.open(branch, tip.branch, **text)
        with transaction.atomic():
            opened = {"number": request.number, "url": request.url, "title": text["title"]}
            _remember(artifact, **opened, state="open", warned=False, asked=0)
            if known.get("number") != request.number:
                record(
                    "artifact.pull_request", None, f"Opened {request.url}", subject=artifact, commit=commit
                )
            message = f"{request.url} holds it as {commit[:12]}."
            entry.landing.move_to(State.PULL_REQUEST, message, pull_request=request.url)


def _forge_for(policy: Policy) -> Forge:
    repository = policy.repository
    return find_forge(repository.url, repository.credentials, kind=policy.forge, address=policy.forge_url)


def follow_requests(repository: Repository, patiently: bool) -> None:
    """Bring each proposal in line with its open pull request, and the request with the proposal."""
    policy, forge = Policy.of(repository), None
    for artifact in Artifact.objects.filter(repository=repository, pull_request__state="open"):
        known, landing = artifact.pull_request or {}, artifact.landings.active().first()
        tip = repository.remote().branches(artifact.branch).get(artifact.branch)
        if landing and landing.state != State.PULL_REQUEST:
            continue  # The queue is working on it.
        is_news = tip != known["base"] if landing else not known["warned"]
        if is_news or not patiently or time.time() - known["asked"] > _ASK_SECONDS:
            forge = forge or _forge_for(policy)
            _follow(forge, artifact, landing, tip)


def _follow(forge: Forge, artifact: Artifact, landing: Landing | None, tip: str | None) -> None:
    known = artifact.pull_request or {}
    with slot_lent(urgent=True):
        request = forge.get(known["number"])
    _remember(artifact, asked=time.time())
    if request.state == "merged":
        _record_merge(artifact, landing, request)
    elif request.state == "closed":
        _record_closing(artifact, landing, request)
    elif landing and gate.standing(artifact).missing:
        record_refusal(landing, Refusal("NOT_APPROVED", "It is no longer approved."))
    elif landing and tip != known["base"]:
        landing.move_to(
            State.BEHIND, f"{artifact.branch} has moved, so the pull request is brought up to date."
        )
    elif not landing and artifact.status in FINAL:
        forge.close(request.number)
        _remember(artifact, state="closed")
    elif not landing and not known["warned"]:
        warning = (
            f"**Do not merge.** This has left Rice Factor's queue: {site_url(artifact.get_absolute_url())}"
        )
        # The proposal's title may have changed since, and nobody has approved the new one.
        forge.update(request.number, title=f"WIP: {known.get('title', artifact.pk)}", body=warning)
        _remember(artifact, warned=True)


@transaction.atomic
def _record_merge(artifact: Artifact, landing: Landing | None, request: PullRequest) -> None:
    artifact.lock()
    _remember(artifact, state="merged")
    is_approved = (artifact.pull_request or {})["commits"].get(request.head) in artifact.review_digests()
    if landing and is_approved:
        record_success(
            landing, request.commit, landing.commits.get(request.head, []), pull_request=request.url
        )
        return
    summary = f"{request.url} was merged, though not as this proposal stands approved"
    record("artifact.pull_request", None, summary, subject=artifact, status="failure", commit=request.commit)
    if landing:
        why = f"{summary}: someone pushed to its branch."
        fail(landing.run, landing.log, "MERGED_WITH_OTHER_COMMITS", why)


@transaction.atomic
def _record_closing(artifact: Artifact, landing: Landing | None, request: PullRequest) -> None:
    """Reject the proposal, because someone closed its pull request on the forge."""
    artifact.lock()
    _remember(artifact, state="closed")
    record("artifact.pull_request", None, f"{request.url} was closed", subject=artifact)
    why = f"{request.url} was closed without a merge."
    if landing and fail(landing.run, landing.log, "PULL_REQUEST_CLOSED", why):
        gate.void_decisions(artifact, Decision.Verdict.APPROVE)
        artifact.decisions.create(
            verdict=Decision.Verdict.REJECT,
            digest=artifact.digest,
            rule="the forge",
            reason="Its pull request was closed.",
        )
        artifact.move_to(Status.REJECTED)


@receiver(moved)
def forget_requests(repository: Repository, **_: Any) -> None:
    """Forget the open requests of a repository that has moved: there their numbers name other requests."""
    for artifact in Artifact.objects.filter(repository=repository, pull_request__state="open"):
        commits = (artifact.pull_request or {})["commits"]
        Artifact.objects.filter(pk=artifact.pk).update(pull_request={"commits": commits})


def _remember(artifact: Artifact, **facts: object) -> None:
    artifact.pull_request = {**(artifact.pull_request or {}), **facts}
    Artifact.objects.filter(pk=artifact.pk).update(pull_request=artifact.pull_request)
    if "state" in facts:
        wakeups.announce(artifact.pk, wakeups.CHANGES)


def evidence(artifact: Artifact, onto: Position) -> str:
    """The request's text. An agent's words go in code blocks, where they cannot mention or command anyone."""

    def block(text: str) -> str:
        return "\n".join(f"    {line}" for line in spell_out(mask(text)).splitlines())

    standing = gate.standing(Artifact.objects.get(pk=artifact.pk))
    facts = [f"Proposed by: {artifact.author}", f"Approved by: {', '.join(standing.approvers)}"]
    facts += [f"Check {each.name}: {each.outcome.replace('_', ' ')}" for each in standing.checks]
    facts += [f"{each.label}: {each.detail}" for each in verdict_of(artifact)]
    facts += [] if standing.checks else ["Checks: this repository has none"]
    facts += [f"Flag: {flag}" for flag in artifact.revision.flags] + [
        f"Note: {each}" for each in artifact.revision.notes[:20]
    ]
    facts += [f"Merged with: {onto.branch} at {onto.commit}", f"Digest: {artifact.review_digest}"]
    review = f"Reviewed in Rice Factor: {site_url(artifact.get_absolute_url())}"
    return "\n\n".join(
        filter(
            None,
            [block(quote_trailers(artifact.description)), review, block(storable("\n".join(facts), 20_000))],
        )
    )
