"""The challenger as a kind of evidence. `challenging.py` does the work, and `wording.py` describes it."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet

from executor.text import counted
from ricefactor.accounts.models import User
from ricefactor.approvals import turns
from ricefactor.approvals.models import REVIEWABLE, Policy
from ricefactor.approvals.standing import Blocks, Standing, Unmet
from ricefactor.artifacts.models import CHANGE_TYPES, Artifact
from ricefactor.builds.agents import find_team_agent
from ricefactor.challenges import in_tasks, wording
from ricefactor.challenges.challenging import Challenger, Record
from ricefactor.challenges.models import NO_ANSWER, NOT_ASKED, Challenge, ChallengerFinding
from ricefactor.challenges.requests import request_of
from ricefactor.challenges.schemas import ChallengeOut, FindingOut
from ricefactor.challenges.taking_over import findings_elsewhere, take_over
from ricefactor.checks.evidence import Evidence, finish, kind_for
from ricefactor.checks.finding import Finding, Section
from ricefactor.checks.models import NOT_NEEDED, Check, Trial
from ricefactor.checks.results import results_of
from ricefactor.checks.trials import Subject
from ricefactor.messaging import wakeups
from ricefactor.runs.actions import enqueue
from ricefactor.runs.dispatch import has_worker, is_inline
from ricefactor.runs.log import RunLog
from ricefactor.spending.holding import enqueue_within_budget, is_held

NAME = "challenger"
_STRANGER = "The challenger does not run on a stranger's pull request unless a reviewer asks it to."


class Challenges(Evidence[Challenge]):
    """A challenge is saved with no run. It gets one when the checks have ended, so it never slows them."""

    key, noun = "challenges", "challenge"
    model, schema = Challenge, ChallengeOut
    run_kind, run_title, worker_queue = "challenge", "Run the {}", "builds"
    further_lists = {"findings": FindingOut, "closed_findings": FindingOut}

    def planned(self, artifact: Artifact) -> list[Challenge]:
        if not (artifact.current_id and artifact.revision.files):
            return []
        is_wanted = Policy.of(artifact.repo).challenger or Record(artifact).findings.exists()
        return [Challenge.queued(artifact, NAME)] if is_wanted or findings_elsewhere(artifact) else []

    def shown(self, **filters: Any) -> QuerySet[Challenge]:
        return super().shown(**filters).prefetch_related("findings")

    def results(self, artifact: Artifact) -> list[Challenge]:
        """Only stored results are shown, since a proposal that is older than the policy has none."""
        return self.stored(artifact)

    def gating(self, artifact: Artifact) -> list[Challenge]:
        """The gate reads the findings through `findings_are_settled`, and no admin can override them."""
        return []

    def queue(self, actor: User | None, artifact: Artifact, name: str = "") -> None:
        """Running the checks again leaves alone a challenge that is at work, or that a reviewer asked for."""
        active = self.current(artifact=artifact, digest=artifact.digest, status__in=Trial.ACTIVE)
        kept = active.filter(Q(status=Trial.Status.RUNNING) | Q(asked_by__isnull=False))
        if not kept.exclude(run__cancel_requested=True).exists():
            super().queue(actor, artifact, name)

    def start(self, actor: User | None, result: Challenge) -> None:
        result.save()
        ChallengerFinding.objects.filter(artifact=result.artifact).update(challenge=result)
        take_over(result)
        transaction.on_commit(start_due_challenges, robust=True)

    def check_has_ended(self, artifact: Artifact) -> None:
        transaction.on_commit(start_due_challenges, robust=True)

    def checks_were_replaced(self, artifact: Artifact) -> None:
        """Start a challenge afresh that the checks kept from running. Any other stands."""
        if self.current(artifact=artifact, digest=artifact.digest, error_code=NOT_ASKED).exists():
            self.queue(None, artifact)

    def retire(self, artifact: Artifact, name: str) -> None:
        super().retire(artifact, name)
        waiting = artifact.challenges.filter(status=Trial.Status.QUEUED, run=None)
        waiting.update(status=Trial.Status.FAILED, error_code=NOT_NEEDED)

    def run(self, result: Challenge, log: RunLog) -> None:
        artifact, record = result.artifact, Record(result.artifact)
        policy, is_asked = Policy.of(artifact.repo), result.asked_by_id is not None
        challenger = Challenger(record, subject := Subject.of(artifact), result.digest, log)
        with transaction.atomic():  # Another proposal may have got a finding while the checks ran.
            artifact.lock()
            challenger.require_not_cancelled()
            take_over(result)
        found = challenger.rerun_findings()
        result.call = None if is_asked else record.call_for(artifact.digests())
        if result.call is None:
            if why_not := _why_no_call(artifact, policy, is_asked=is_asked, has_open_finding=bool(found)):
                result.error_code, result.output = NOT_ASKED, why_not
                log(why_not)
            else:
                request = partial(request_of, artifact, lambda warning: log(warning, "WARN"))
                result.call = challenger.call_agent(policy, request, result.payer)
        if result.call:
            result.error_code = "" if result.call.is_answered else NO_ANSWER
            result.output = result.call.summary
        result.status = Trial.Status.FAILED if result.error_code else Trial.Status.PASSED
        result.tree = subject.tree
        with transaction.atomic():
            artifact.lock()
            result.open_at_end = record.findings.filter(state=ChallengerFinding.State.OPEN).count()
            finish(result, "call", "open_at_end")
            if result.is_needed:
                in_tasks.send_new_findings(artifact)

    def findings(self, results: list[Challenge]) -> Iterable[Finding]:
        return [line for each in results for line in wording.verdict_lines(each)]

    def sections(self, results: list[Challenge]) -> Iterable[Section]:
        return [section for each in results for section in wording.sections(each)]

    def complete(self, results: list[Challenge], proof: dict[str, Any]) -> None:
        rows = [FindingOut.model_validate(finding) for each in results for finding in each.all_findings]
        proof["findings"] = [each for each in rows if each.state == ChallengerFinding.State.OPEN]
        proof["closed_findings"] = [each for each in rows if each.state != ChallengerFinding.State.OPEN]

    def tell_agent(self, results: list[Challenge], reply: dict[str, Any]) -> None:
        for each in results:
            reply |= wording.for_agent(each)


def _why_no_call(
    artifact: Artifact, policy: Policy, *, is_asked: bool, has_open_finding: bool = False
) -> str:
    """Say why this revision is not worth a call of the agent, or return ""."""
    if not Check.of(artifact.repo, artifact.branch):
        return "The repository has no check that could run the challenger's tests."
    if not is_asked and artifact.revision.is_untrusted:
        return _STRANGER
    if not is_asked and any(each.blocks and not each.fails_on_base for each in results_of(artifact)):
        return "The challenger is not asked until the required checks pass."
    return Record(artifact).why_no_call(policy, is_asked=is_asked, has_open_finding=has_open_finding)


def _may_call_agent(result: Challenge) -> bool:
    """Return whether the challenge may cost money. One that only runs tests waits for no budget."""
    artifact, is_asked = result.artifact, result.asked_by_id is not None
    if not is_asked and Record(artifact).call_for(artifact.digests()):
        return False
    return not _why_no_call(artifact, Policy.of(artifact.repo), is_asked=is_asked)


def start_due_challenges() -> None:
    """Give a run to each waiting challenge whose checks have ended."""
    waiting = Challenge.objects.filter(status=Trial.Status.QUEUED, run=None)
    for result in waiting.select_related("artifact__repository"):
        artifact = result.artifact
        checks = artifact.check_results.filter(current=True, digest=result.digest)
        if artifact.status in REVIEWABLE and not all(each.is_complete for each in checks.defer("output")):
            continue
        with transaction.atomic():
            artifact.lock()
            if waiting.filter(pk=result.pk).exists():
                _enqueue(result)


def _enqueue(result: Challenge) -> None:
    """A command leaves the run to a worker if there is one, and so need not wait for a model."""
    kind, artifact = kind_for(Challenge), result.artifact
    is_served = is_inline() and has_worker(kind.worker_queue, artifact.repository_id)
    if _may_call_agent(result):
        queue = partial(enqueue_within_budget, proposal=artifact, person=result.payer)
    else:
        queue = partial(enqueue, repository=artifact.repo, subject_id=artifact.pk)
    result.run = queue(
        result.asked_by,
        kind.run_kind,
        f"{kind.run_title.format(result.name)}: {artifact}",
        held_in=kind.worker_queue if is_served else "",
        is_background=result.asked_by_id is None,
    )
    result.save(update_fields=["run"])
    if is_held(result.run):
        turns.update(artifact)
    wakeups.announce(artifact.pk)


def findings_are_settled(standing: Standing) -> Iterator[Unmet]:
    """An open finding, or a challenge that is still to come, rules out auto-approval. A policy can make
    either block. A challenger that gave no answer never blocks a person.
    """
    artifact, policy = standing.proposal, standing.policy
    if not (isinstance(artifact, Artifact) and artifact.type in CHANGE_TYPES):
        return
    blocks = policy.challenger_blocks
    results = kind_for(Challenge).stored(artifact)
    for result in results:
        if result.is_active:
            level = Blocks.COMPLETION if blocks else Blocks.AUTO_APPROVAL
            why = f" {result.run.waiting_reason}" if result.run and is_held(result.run) else ""
            yield Unmet("CHALLENGE_PENDING", f"The challenger has not finished.{why}", level)
        elif count := result.open_at_end if artifact.replayed_at else len(result.open_findings):
            message = f"The challenger has {counted(count, 'open finding')}"
            if blocks:
                advice = "Revise the change, or have a reviewer dismiss what does not matter."
                yield Unmet("FINDING_OPEN", f"{message}. {advice}", Blocks.APPROVAL)
            else:
                yield Unmet("FINDING_OPEN", f"{message}, so a person must approve.", Blocks.AUTO_APPROVAL)
    is_clear = results and not any(each.is_active or each.open_findings for each in results)
    if is_clear and policy.auto_approve_paths and not artifact.replayed_at and findings_elsewhere(artifact):
        message = "Another proposal of this change has a finding, so a person must approve."
        yield Unmet("FINDING_OPEN", message, Blocks.AUTO_APPROVAL)
    # A rule is previewed on proposals that may be older than the challenger.
    is_expected = policy.challenger and (results or not artifact.replayed_at)
    is_needed = is_expected or (policy.auto_approve_paths and policy.auto_approve_needs_no_finding)
    if is_needed and all(each.outcome == "not_run" for each in results):
        message = "The challenger has not tried this change, so a person must approve."
        yield Unmet("NOT_CHALLENGED", message, Blocks.AUTO_APPROVAL)


def challenger_exists(policy: Policy) -> None:
    """Refuse a policy whose new `challenger` is no named agent. One that was set before may stay."""
    if policy.challenger and policy.challenger != Policy.of(policy.repository).challenger:
        find_team_agent(policy.challenger, "challenger")
