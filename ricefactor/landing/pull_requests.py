"""Landing through a forge: push a branch of our own, open a pull request, and follow it to its end.

The entry stays in the queue meanwhile. `Artifact.pull_request` holds what is known of the request.
"""

import time
from typing import Any

from django.db import transaction
from django.dispatch import receiver

from executor.code import quote_trailers
from executor.code.git import Position
from executor.repositories import Forge, PullRequest, Remote, Step, find_forge
from executor.secret_scan import mask
from executor.text import storable
from ricefactor.approvals import gate
from ricefactor.approvals.models import FINAL, Decision, Policy, Status
from ricefactor.artifacts.models import Artifact
from ricefactor.audit.actions import record
from ricefactor.checks.verdict import verdict_of
from ricefactor.landing.entries import Stacked, claim, entries, note, record_landing, throw_out
from ricefactor.lib.errors import Refusal
from ricefactor.lib.hidden import spell_out
from ricefactor.lib.home import site_url
from ricefactor.messaging import wakeups
from ricefactor.repos.models import Repository, moved
from ricefactor.runs.ending import fail
from ricefactor.runs.log import RunLog
from ricefactor.runs.models import Run

#: The states of an entry whose pull request is up to date, and of one whose branch has moved since.
OPEN, BEHIND = "pull_request", "behind"
#: Forges limit how often they may be asked.
_ASK_SECONDS = 10


def forge_for(policy: Policy) -> Forge:
    """The forge that hosts the policy's repository."""
    repository = policy.repository
    return find_forge(repository.url, repository.credentials, kind=policy.forge, address=policy.forge_url)


def offer(policy: Policy, remote: Remote, onto: Position, entry: Stacked, step: Step) -> None:
    """Put a change that has passed on our branch, and open or update its pull request. Safe to repeat."""
    artifact, forge = entry.merged.artifact, forge_for(policy)
    branch, known = f"rice-factor/{artifact.pk}", artifact.pull_request or {}
    there = remote.branches(branch).get(branch, "")
    if there and there not in known.get("commits", ()):
        raise Refusal(
            "BRANCH_EDITED", f"Someone else has pushed to {branch}. Delete that branch, and apply again."
        )
    [commit] = remote.commit(onto.commit, [step])
    claim([entry], [commit], Run.Status.QUEUED)
    ours = {"commits": {**known.get("commits", {}), commit: artifact.review_digest}, "base": onto.commit}
    _remember(artifact, **ours)
    remote.push(commit, branch, expected=there)
    text = {"title": mask(artifact.title), "body": evidence(artifact, onto)}
    request = forge.find(branch, onto.branch)
    request = forge.update(request.number, **text) if request else forge.open(branch, onto.branch, **text)
    with transaction.atomic():
        opened = {"number": request.number, "url": request.url, "title": text["title"]}
        _remember(artifact, **opened, state="open", warned=False, asked=0)
        if known.get("number") != request.number:
            record("artifact.pull_request", None, f"Opened {request.url}", subject=artifact, commit=commit)
        note(entry.run, OPEN, f"{request.url} holds it as {commit[:12]}.", pull_request=request.url)


def follow(repository: Repository, patiently: bool) -> None:
    """Bring each proposal in line with its open pull request, and the request with the proposal."""
    policy, forge = Policy.of(repository), None
    for artifact in Artifact.objects.filter(repository=repository, pull_request__state="open"):
        known, run = artifact.pull_request or {}, entries(repository).filter(subject_id=artifact.pk).first()
        tip = repository.remote().branches(artifact.branch).get(artifact.branch)
        if run and run.result.get("state") != OPEN:
            continue  # The queue is at it.
        is_news = tip != known["base"] if run else not known["warned"]
        if is_news or not patiently or time.time() - known["asked"] > _ASK_SECONDS:
            forge = forge or forge_for(policy)
            _follow(forge, artifact, run, tip)


def _follow(forge: Forge, artifact: Artifact, run: Run | None, tip: str | None) -> None:
    known = artifact.pull_request or {}
    request = forge.get(known["number"])
    _remember(artifact, asked=time.time())
    if request.state == "merged":
        _record_merge(artifact, run, request)
    elif request.state == "closed":
        _record_closing(artifact, run, request)
    elif run and gate.standing(artifact).missing:
        throw_out(run, Refusal("NOT_APPROVED", "It is no longer approved."), RunLog(run))
    elif run and tip != known["base"]:
        note(run, BEHIND, f"{artifact.branch} has moved, so the pull request is brought up to date.")
    elif not run and artifact.status in FINAL:
        forge.close(request.number)
        _remember(artifact, state="closed")
    elif not run and not known["warned"]:
        warning = (
            f"**Do not merge.** This has left Rice Factor's queue: {site_url(artifact.get_absolute_url())}"
        )
        # The proposal's title may have changed since, and nobody has approved the new one.
        forge.update(request.number, title=f"WIP: {known.get('title', artifact.pk)}", body=warning)
        _remember(artifact, warned=True)


@transaction.atomic
def _record_merge(artifact: Artifact, run: Run | None, request: PullRequest) -> None:
    artifact.lock()
    _remember(artifact, state="merged")
    is_approved = (artifact.pull_request or {})["commits"].get(request.head) in artifact.review_digests()
    if run and is_approved:
        record_landing(
            run, request.commit, run.result["commits"].get(request.head, []), pull_request=request.url
        )
        return
    summary = f"{request.url} was merged, though not as this proposal stands approved"
    record("artifact.pull_request", None, summary, subject=artifact, status="failure", commit=request.commit)
    if run:
        fail(run, RunLog(run), "MERGED_WITH_OTHER_COMMITS", f"{summary}: someone pushed to its branch.")


@transaction.atomic
def _record_closing(artifact: Artifact, run: Run | None, request: PullRequest) -> None:
    """Someone said no on the forge, so the approvals here stop counting."""
    artifact.lock()
    _remember(artifact, state="closed")
    record("artifact.pull_request", None, f"{request.url} was closed", subject=artifact)
    if run and fail(run, RunLog(run), "PULL_REQUEST_CLOSED", f"{request.url} was closed without a merge."):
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
    """In a different repository, the number of an open request would name someone else's."""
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
