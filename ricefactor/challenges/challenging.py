"""Running the challenger on a worker: its earlier findings first, and then its agent if that is due."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property, partial

from django.db import transaction
from django.db.models import Q, QuerySet, Sum

from executor.agents import ConfinedAgent, SetupError
from executor.checks import Workspace
from executor.code import Change
from executor.text import storable, storable_json
from recipes import challenges
from ricefactor.accounts.models import User
from ricefactor.approvals.models import Policy
from ricefactor.artifacts.models import Artifact
from ricefactor.audit.actions import record
from ricefactor.builds.agents import find_team_agent, profile_of
from ricefactor.builds.models import Agent, Build
from ricefactor.challenges.models import ChallengerCall, ChallengerFinding
from ricefactor.checks import trials
from ricefactor.checks.models import Check
from ricefactor.lib.db import release_connection
from ricefactor.lib.errors import Refusal
from ricefactor.runs.log import RunLog
from ricefactor.runs.models import Run
from ricefactor.spending.charging import Meter
from ricefactor.spending.models import Charge

#: The agent is called this often for one proposal unasked, since a command need not report its cost.
MOST_CALLS = 5
#: Seconds that one call of the agent may take.
CALL_SECONDS = 15 * 60
#: The characters that are kept of a prompt and of an answer.
_KEPT_TEXT = 200_000
#: The endings of calls in which the agent had no chance to answer.
_NO_TRY = ("not_run", "cancelled")
State = ChallengerFinding.State


@dataclass(frozen=True)
class Record:
    """The calls and findings of one proposal. Until a task has proposed its work, they are the task's."""

    artifact: Artifact | None
    #: Given only for work that the task has yet to propose. That work says nothing about the proposal.
    build: Build | None = None

    @property
    def _filter(self) -> Q:
        of_proposal = Q(artifact=self.artifact) if self.artifact else Q()
        return of_proposal | Q(build=self.build) if self.build else of_proposal

    @property
    def calls(self) -> QuerySet[ChallengerCall]:
        """Every call of the agent, oldest first."""
        return ChallengerCall.objects.filter(self._filter)

    @property
    def findings(self) -> QuerySet[ChallengerFinding]:
        """Every finding, oldest first."""
        return ChallengerFinding.objects.filter(self._filter)

    @property
    def spent_usd(self) -> float:
        """What the calls have cost together."""
        return self.calls.aggregate(total=Sum("cost_usd"))["total"] or 0

    def call_for(self, digests: Sequence[str]) -> ChallengerCall | None:
        """Return the call that these changes have had, so that none is paid for twice unasked."""
        calls = self.calls.filter(digest__in=digests).exclude(ending__in=_NO_TRY)
        return calls.filter(ending="finished").last() or calls.last()

    def why_no_call(self, policy: Policy, *, is_asked: bool, has_open_finding: bool = False) -> str:
        """Say why the agent may not be called now, or return "". A person who asks needs only the money."""
        if not policy.challenger:
            return "The policy names no challenger."
        if (spent := self.spent_usd) >= policy.challenger_max_cost_usd:
            limit = f"its limit of ${policy.challenger_max_cost_usd:.2f}"
            return f"The challenger has spent ${spent:.2f} on this proposal, and has reached {limit}."
        if is_asked:
            return ""
        if has_open_finding:
            return "The challenger is not asked again while a finding is open."
        if self.calls.exclude(ending__in=_NO_TRY).count() >= MOST_CALLS:
            return f"The challenger has been asked {MOST_CALLS} times. A reviewer can ask it again."
        return ""


@dataclass(frozen=True)
class Challenger:
    """Works on one change. It stores each result as soon as it has it, so an interruption loses no cost."""

    record: Record
    subject: trials.Subject
    digest: str
    log: RunLog

    @cached_property
    def checks(self) -> list[Check]:
        """The checks through which the challenger's tests can be run."""
        return list(Check.of(self.subject.repository, self.subject.branch))

    @cached_property
    def _target(self) -> "challenges.Target":
        subject, log = self.subject, self.log
        assert subject.change is not None

        def open_for(check: Check, change: Change | None) -> AbstractContextManager[Workspace]:
            return trials.workspace(subject, log, change, check)

        checks = [
            challenges.TargetCheck(each.name, each.suite, each.select, partial(open_for, each))
            for each in self.checks
        ]
        globs = subject.repository.test_globs
        return challenges.Target(subject.change, checks, globs, log, log.cancelled.is_set, log.masker.knows)

    def rerun_findings(self) -> list[ChallengerFinding]:
        """Run each finding's test on the change, and return those that are open for it.

        A fixed one runs too, since a revision may undo the fix.
        """
        findings = list(self.record.findings.exclude(state=State.DISMISSED))
        for finding in findings:
            self.log(f"Running {finding.test} again.")
            rerun, was = challenges.reproduce(finding.as_reproduced(), self._target), finding.state
            finding.state = {"passes": State.FIXED, "fails": State.OPEN}.get(rerun.state, was)
            finding.output = self._clean(rerun.output) or finding.output
            finding.problem = self._clean(rerun.problem)
            self._store_rerun(finding, was)
        return [each for each in findings if each.is_open]

    @transaction.atomic
    def _store_rerun(self, finding: ChallengerFinding, was: str) -> None:
        if self.record.artifact:
            self.record.artifact.lock()
        self.require_not_cancelled()  # Under the lock, so that it cannot overwrite a newer revision's result.
        if self.record.build and finding.artifact_id:  # A fix counts only once the task has proposed it.
            return
        row = ChallengerFinding.objects.filter(pk=finding.pk).exclude(state=State.DISMISSED)
        values = {"state": finding.state, "output": finding.output, "problem": finding.problem}
        if not row.update(digest=self.digest, **values):
            finding.state = State.DISMISSED
        elif finding.state != was:
            self._audit(finding, "reopened" if finding.is_open else "fixed")

    def call_agent(self, policy: Policy, request: Callable[[], str], person: User) -> ChallengerCall:
        """Have the agent try to break the change, and store the claims that hold.

        The team's key pays, and the cost counts against the budget of `person`.
        """
        if not Agent.objects.filter(name=policy.challenger).exists():
            problem = f"The agent {policy.challenger}, which the policy names, has been removed."
            return self._store(policy, challenges.Challenge("not_run", problem=problem))
        proposal = self.record.build or self.record.artifact
        assert proposal is not None
        try:
            profile = profile_of(find_team_agent(policy.challenger, "challenger"))
            meter = Meter(proposal, person, Charge.Purpose.CHALLENGE, profile.name, profile.model_name)
            agent = ConfinedAgent.of(replace(profile, charge=meter))
        except (SetupError, Refusal) as error:
            problem = f"The challenger could not start. {error}"
            return self._store(policy, challenges.Challenge("not_run", problem=problem))
        budget = policy.challenger_max_cost_usd - self.record.spent_usd
        known, text, target = [each.claim for each in self.record.findings], request(), self._target
        self.log(f"Asking the challenger, {policy.challenger}.")
        release_connection()
        outcome = challenges.challenge(
            agent, text, target, seconds=CALL_SECONDS, budget_usd=budget, known=known
        )
        call = self._store(policy, outcome)
        self.require_not_cancelled()
        return call

    def require_not_cancelled(self) -> None:
        """Refuse to go on with a run that was cancelled."""
        is_requested = Run.objects.filter(pk=self.log.run.pk, cancel_requested=True).exists()
        if is_requested or self.log.cancelled.is_set():
            raise Refusal("CANCELLED", "The challenge was cancelled.")

    @transaction.atomic
    def _store(self, policy: Policy, outcome: "challenges.Challenge") -> ChallengerCall:
        artifact, masker = self.record.artifact, self.log.masker
        if artifact:
            artifact.lock()
        owner = {"build": self.record.build, "digest": self.digest}
        dropped = [
            {"claim": each.claim, "test": each.test, "reason": each.reason, "why": each.why}
            for each in outcome.dropped
        ]
        call = ChallengerCall.objects.create(
            **owner,
            artifact=artifact,
            agent=policy.challenger,
            ending=outcome.ending,
            summary=self._clean(outcome.summary),
            dropped=masker.json(storable_json(dropped)),
            notes=masker.json(storable_json(outcome.notes)),
            cost_usd=outcome.cost_usd,
            prompt=self._clean(outcome.prompt),
            answer=self._clean(outcome.answer),
        )
        record(
            "challenger.called",
            None,
            f"Challenged {artifact or self.record.build}: {call.summary}",
            subject=artifact or self.record.build,
            digest=self.digest,
            agent=call.agent,
            ending=call.ending,
            cost_usd=call.cost_usd,
            dropped=outcome.dropped_counts,
        )
        proposal = None if self.record.build else artifact
        shown_by = proposal.challenges.filter(current=True).last() if proposal else None
        for found in outcome.findings:
            # A finding that a person dismissed does not come back because the agent hands it in again.
            if not self.record.findings.exclude(state=State.FIXED).filter(source=found.source).exists():
                finding = ChallengerFinding.objects.create(
                    **owner,
                    artifact=proposal,
                    challenge=shown_by,
                    claim=self._clean(found.claim),
                    kind=found.kind,
                    quote=self._clean(found.quote),
                    test=found.test,
                    source=found.source,
                    check_name=found.check,
                    names=found.names,
                    output=self._clean(found.output),
                    output_before=self._clean(found.output_before),
                )
                self._audit(finding, "reproduced")
        self.log(call.summary)
        return call

    def _audit(self, finding: ChallengerFinding, event: str) -> None:
        record(
            f"finding.{event}",
            None,
            f"Finding {event}: {finding.claim}",
            subject=self.record.artifact or self.record.build,
            digest=self.digest,
            finding=finding.pk,
            kind=finding.kind,
            test=finding.test,
        )

    def _clean(self, text: str) -> str:
        return storable(self.log.masker.text(text), _KEPT_TEXT)
