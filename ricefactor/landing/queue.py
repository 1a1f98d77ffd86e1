"""The job that works a branch's merge queue off: stack what waits, check the top, push, and bisect a failure.

It keeps no state but what it has learned about trees, so another worker can take over at any moment.
"""

import time
from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

from django.db import transaction
from django.utils import timezone

from executor.code import ExecutorError
from executor.code.git import Position
from executor.repositories import ForgeUnavailable, InvalidRemoteError, PushRefusedError, Remote, RemoteError
from executor.text import counted, lines_of
from ricefactor.approvals.models import Policy
from ricefactor.approvals.rulebook import rules
from ricefactor.artifacts.commits import ground_of
from ricefactor.artifacts.models import Artifact
from ricefactor.artifacts.requirements import Attempt, refactors_give_the_same_diff
from ricefactor.artifacts.staleness import follow_remote
from ricefactor.landing import pull_requests
from ricefactor.landing.entries import (
    Changed,
    Stacked,
    claim,
    entries,
    note,
    record_landing,
    settle,
    stack_on,
    throw_out,
)
from ricefactor.landing.recording import record_success, step_for
from ricefactor.lib.db import advisory_lock
from ricefactor.lib.errors import Refusal
from ricefactor.repos.models import Repository
from ricefactor.repos.remotes import fetch
from ricefactor.runs.dispatch import is_inline
from ricefactor.runs.ending import succeed
from ricefactor.runs.log import RunLog
from ricefactor.runs.models import Run

#: The most changes in one round.
MAX_STACK = 100
#: Before a round of checks, more entries are awaited until none has come for this long, but no longer than
#: that.
_QUIET_SECONDS, _GATHERING_SECONDS = 0.5, 3.0


def work_off(run: Run, log: RunLog) -> None:
    """Land all that waits. While the remote is out of reach the entries stay, and a later run takes them."""
    assert run.repository is not None
    queue = _Queue(run.repository, run.params["branch"], run, log)
    while not log.cancelled.is_set():
        try:
            if queue.take_a_round():
                continue
        except (RemoteError, ForgeUnavailable) as error:
            log(f"{error} The queue waits.", "WARN")
            for entry in queue.waiting():
                note(entry, "blocked", f"Waiting for the remote. {error}")
            return
        except Changed:
            continue
        with transaction.atomic():
            advisory_lock(
                f"landing {run.repository_id}"
            )  # An entry that comes later finds no run, and starts one.
            if not queue.waiting():
                succeed(run, log)
                break
    follow_remote(run.repository)


class _Queue:
    def __init__(self, repository: Repository, branch: str, run: Run, log: RunLog) -> None:
        self.repository, self.branch, self.run, self.log = repository, branch, run, log
        self.failing: set[str] = set()
        self.known: dict[Any, Any] = {}
        self.refusals: Counter[str] = Counter()

    def waiting(self) -> list[Run]:
        """The entries that there is something to do for."""
        rows = entries(self.repository, self.branch)
        return [run for run in rows[: 10 * MAX_STACK] if run.result.get("state") != pull_requests.OPEN]

    def take_a_round(self) -> bool:
        """Land some entries, throw one out, or learn that a stack fails. False if nothing waits."""
        if not self.waiting():
            return False
        self._gather()
        self.repository.refresh_from_db()
        fetch(self.repository)
        policy = Policy.of(self.repository)
        remote = self.repository.remote(lines_of(policy.binary_files))
        try:
            onto = remote.position(self.branch)
        except InvalidRemoteError as error:
            self._throw_out(self.waiting(), error)
            return True
        settle(remote, self.repository, onto)
        by_request = policy.landing == Policy.Landing.PULL_REQUEST
        stack = self._stack(policy, onto, 1 if by_request else MAX_STACK)
        # Half of the shortest stack that is known to fail. With one entry left, that is the culprit.
        culprits = [at for at, entry in enumerate(stack) if entry.merged.tree in self.failing]
        stack = stack[: (culprits[0] + 1) // 2 or 1] if culprits else stack
        if stack and self._passes(remote, onto, stack):
            self._land(policy, remote, onto, stack)
        return True

    def _gather(self) -> None:
        """One round for many costs no more than a round for one."""
        trials = (self.repository.checks, self.repository.walkthroughs)
        if is_inline() or not any(rows.filter(required=True).exists() for rows in trials):
            return
        deadline = time.monotonic() + _GATHERING_SECONDS
        while newest := entries(self.repository, self.branch).last():
            pause = _QUIET_SECONDS - (timezone.now() - newest.created_at).total_seconds()
            if pause <= 0 or time.monotonic() > deadline:
                return
            time.sleep(min(pause, _QUIET_SECONDS))

    def _stack(self, policy: Policy, onto: Position, most: int) -> list[Stacked]:
        """The entries that fit, in order.

        One that does not is judged only once those before it have landed.
        """
        stack: list[Stacked] = []
        for run in self.waiting():
            top = stack[-1].merged.tree if stack else onto.commit
            try:
                entry = stack_on(policy, run, top, [each.merged.artifact.pk for each in stack])
            except RemoteError:
                raise
            except (Refusal, ExecutorError) as error:
                if stack:
                    break
                throw_out(run, error, self.log)
                continue
            if stack and (entry.skips_a_check or entry.merged.artifact.revision.tree):
                break
            stack.append(entry)
            if len(stack) == most or entry.skips_a_check or entry.merged.tree in self.failing:
                break
        return stack

    def _passes(self, remote: Remote, onto: Position, stack: list[Stacked]) -> bool:
        self.log(f"Trying {counted(len(stack), 'change')} on {onto.branch} at {onto.commit[:12]}.")
        for entry in stack:
            note(
                entry.run,
                "checking",
                "It is being tried on the branch, with the changes that are ahead of it.",
            )
        attempt = Attempt(remote, onto, [entry.merged for entry in stack], self.run, self.log, self.known)
        try:
            for requirement in rules().landing:
                requirement(attempt)
        except (Refusal, ExecutorError) as error:
            if isinstance(error, RemoteError) or self.log.cancelled.is_set():
                raise
            if len(stack) == 1:
                throw_out(stack[0].run, error, self.log)
            else:
                self.log(f"{error} Looking for the change that is to blame.", "WARN")
                self.failing.add(stack[-1].merged.tree)
                for entry in stack:
                    note(entry.run, "suspect")
            return False
        return True

    def _land(self, policy: Policy, remote: Remote, onto: Position, stack: list[Stacked]) -> None:
        steps = [step_for(entry.run, entry.merged, entry.standing.approvers) for entry in stack]
        try:
            if policy.landing == Policy.Landing.PULL_REQUEST:
                pull_requests.offer(policy, remote, onto, stack[0], steps[0])
                return
            commits = remote.land(onto, steps, partial(claim, stack), self.log)
        except PushRefusedError as error:
            self._after_refusal(remote, onto, stack, error)
        except (RemoteError, ForgeUnavailable):
            raise
        except (Refusal, ExecutorError) as error:
            self._throw_out([entry.run for entry in stack], error)
        else:
            for entry, commit in zip(stack, commits, strict=True):
                record_landing(entry.run, str(commit), entry.standing.approvers)

    def _after_refusal(
        self, remote: Remote, onto: Position, stack: list[Stacked], error: PushRefusedError
    ) -> None:
        """If the branch has moved, the next round starts from there. If not, a second refusal is final."""
        self.log(str(error), "WARN")
        fetch(self.repository)
        now = Position(onto.branch, remote.branches(onto.branch).get(onto.branch, onto.commit))
        settle(remote, self.repository, now)
        self.refusals[onto.commit] += 1
        if now == onto and self.refusals[onto.commit] > 1:
            advice = (
                "Its approval holds. If the branch is protected, set the policy's landing to pull_request."
            )
            self._throw_out([entry.run for entry in stack], PushRefusedError(f"{error} {advice}"))

    def _throw_out(self, runs: Sequence[Run], error: Refusal | ExecutorError) -> None:
        for run in runs:
            throw_out(run, error, self.log)


def dry_run(run: Run, log: RunLog) -> None:
    """Say whether the change would merge with the branch as it is now."""
    artifact = Artifact.of_run(run)
    fetch(artifact.repo)
    policy, remote = Policy.of(artifact.repo), artifact.repo.remote()
    onto, ahead = remote.position(artifact.branch), [artifact.parent.pk] if artifact.parent else []
    entry = stack_on(policy, run, ground_of(remote, artifact, onto.commit), ahead)
    refactors_give_the_same_diff(Attempt(policy.codebase(), onto, [entry.merged], run, log))
    for file in entry.merged.change.files:
        log(f"Would change {file.path}")
    with transaction.atomic():
        record_success(run, log, artifact, entry.standing.approvers, None)
