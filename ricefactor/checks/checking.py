"""Running a check on a proposal, and again before it lands if the repository has moved on."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from django.db import transaction
from django.db.models import Q

from executor.checks import SuiteRun, run_suite
from executor.code import ExecutorError
from executor.repositories import change_between
from ricefactor.approvals import gate
from ricefactor.artifacts.models import Artifact
from ricefactor.artifacts.requirements import Attempt
from ricefactor.audit.actions import record
from ricefactor.audit.models import AuditEntry
from ricefactor.checks import baselines, flags, proving, trials
from ricefactor.checks.models import Check, CheckResult
from ricefactor.checks.results import new_result, results_of, stale_dependencies
from ricefactor.checks.suite_report import Tests
from ricefactor.lib.errors import Refusal
from ricefactor.messaging import wakeups
from ricefactor.runs.log import RunLog
from ricefactor.runs.models import Run

_PROOF = ("is_proving", "tests", "uncovered", "unmeasured", "problems")


def _blame(result: CheckResult, check: Check, subject: trials.Subject, log: RunLog) -> None:
    """Find out whether the change is to blame for a failure, and say so at the end of the output."""
    try:
        result.fails_on_base = not baselines.baseline_of(check, subject, result.tree, log).passed
        also = "It also fails on the base, without this change."
        verdict = also if result.fails_on_base else "It passes without this change."
    except ExecutorError as error:
        log(str(error), "WARN")
        verdict = "It could not be run without this change."
    if manifests := stale_dependencies(result.artifact):
        verdict += (
            f" It ran with the dependencies from before the change to {', '.join(manifests[:5])}."
            " If it needs the new ones, a reviewer can install them on its review page."
        )
    result.output = f"{result.output} {verdict}"
    _require_not_cancelled(log)


def _require_not_cancelled(log: RunLog) -> None:
    if log.cancelled.is_set():
        raise Refusal("CANCELLED", "The check was cancelled.")


@contextmanager
def _tried(result: CheckResult, check: Check, subject: trials.Subject, log: RunLog) -> Iterator[SuiteRun]:
    """Fill in `result`. The block runs before the scratch copy is removed, which nobody need wait for."""
    log(f"$ {check.command}")
    with trials.workspace(subject, log, subject.change, check) as space:
        run = run_suite(space, check.suite, log=log, cancelled=log.cancelled.is_set)
        _require_not_cancelled(log)
        result.tree, result.sandboxed, result.seconds = (
            space.tree,
            space.sandbox.isolated,
            run.process.seconds,
        )
        result.flaky, result.problems = bool(run.flaky), list(run.problems)
        result.status, remarks = CheckResult.Status.PASSED, list(run.problems)
        if run.flaky:
            remarks.append(f"Flaky, as they passed only on a retry: {', '.join(run.flaky[:10])}.")
        if run.failure:
            result.status, result.error_code = CheckResult.Status.FAILED, "CHECK_FAILED"
            remarks.append(f"The check {run.failure}.")
        result.output = "\n\n".join([run.output.rstrip(), *remarks]).lstrip() if remarks else run.output
        yield run
    if subject.tree and not run.failure:  # Once this lands, it is the base of others.
        baselines.remember(check, subject.tree, run)


@transaction.atomic
def _store(result: CheckResult) -> None:
    result.artifact.lock()
    passed = result.status == CheckResult.Status.PASSED
    record(
        f"check.{result.status}",
        None,
        f"The check “{result.name}” {result.status}{', on a retry' if passed and result.flaky else ''}: "
        f"{result.artifact}",
        subject=result.artifact,
        status=AuditEntry.Status.SUCCESS if passed else AuditEntry.Status.FAILURE,
        check=result.name,
        digest=result.digest,
        tree=result.tree,
        fails_on_base=result.fails_on_base,
        sandboxed=result.sandboxed,
    )
    trials.finish(result, "seconds", "fails_on_base", "flaky", *_PROOF)


@transaction.atomic
def _store_proof(result: CheckResult) -> None:
    """A run at landing may have taken the result's place meanwhile, and waits for the same proof."""
    artifact = result.artifact
    artifact.lock()
    heir = Q(current=True, name=result.name, digest__in=artifact.tried_digests()) & ~Q(run__kind="check")
    waiting = artifact.check_results.filter(Q(pk=result.pk) | heir, is_proving=True)
    waiting.update(**{name: getattr(result, name) for name in _PROOF})
    flags.flag_lost_tests(artifact)
    gate.reconsider(artifact)
    wakeups.announce(artifact.pk, wakeups.CHANGES)


def run_check(run: Run, log: RunLog) -> None:
    """The job. It fails when the check does."""
    stored = CheckResult.objects.select_related("artifact").get(run=run)
    if result := stored if stored.is_proving else trials.begin(CheckResult, run, log):
        check = result.artifact.repo.checks.filter(name=result.name, command=result.command).first()
        if check is None:
            raise Refusal(trials.NOT_NEEDED, "The check was changed or removed.")
        _judge(result, check, log)
    else:  # It is not needed, or an interrupted attempt got as far as its outcome.
        result = CheckResult.objects.get(run=run)
    if result.status == CheckResult.Status.FAILED:
        raise Refusal(result.error_code, result.output.rpartition("\n")[2])
    log("Passed.")


def _judge(result: CheckResult, check: Check, log: RunLog) -> None:
    """The status is stored as soon as it is known, and what the tests prove follows it."""
    subject = trials.Subject.of(result.artifact)
    with _tried(result, check, subject, log) as run:
        if run.failure:
            _blame(result, check, subject, log)
        proving.mark_uncovered(result, run, subject)
        result.is_proving = bool(check.junit)
        _store(result)
    if check.junit:
        proving.prove(result, run, check, subject, log)
        _require_not_cancelled(log)
        _store_proof(result)


def abandon(run: Run) -> None:
    """A run that ended early fails its check, or leaves the proof unfinished and says so."""
    trials.abandon(CheckResult, run)
    for result in CheckResult.objects.filter(run=run, is_proving=True):
        result.problems.append(f"The tests were not compared with the base's. {' '.join(run.errors)}")
        result.is_proving, result.tests = False, Tests().model_dump()
        _store_proof(result)


def required_checks_pass(attempt: Attempt) -> None:
    """A pass vouches for one tree. On any other, the required checks must pass again.

    A failure is held against a proposal only when that was tried on its own.
    """
    artifacts, top = [merged.artifact for merged in attempt.changes], attempt.changes[-1]
    relied_on = [each for each in results_of(top.artifact) if each.required and not each.overridden_by_id]
    if not relied_on:
        return
    tree, subject = top.tree or attempt.codebase.fingerprint(""), subject_of(attempt)
    for check in top.artifact.repo.checks.filter(name__in=[each.name for each in relied_on]):
        if any((old.name, old.tree, old.status) == (check.name, tree, "passed") for old in relied_on):
            continue
        result = attempt.known.get(key := (tree, check.name, check.command))
        if result is None:
            attempt.log(f"The repository has changed since the check “{check}” ran; running it again.")
            with _tried(result := new_result(top.artifact, check), check, subject, attempt.log) as run:
                result.run = attempt.run
                result.tests = proving.reported(run).model_dump() if check.junit else None
        if result.status == CheckResult.Status.PASSED:
            _replace(artifacts, result)
            continue
        attempt.known[key] = result
        if len(artifacts) == 1:
            _blame(attempt.known.pop(key), check, subject, attempt.log)
            _replace(artifacts, result)
        message = f"The required check “{check}” fails on the repository as it is now."
        raise Refusal(
            "CHECK_FAILED",
            f"{message}\n{result.output[-3000:]}" if top.tree and len(artifacts) == 1 else message,
        )


def subject_of(attempt: Attempt) -> trials.Subject:
    """What an attempt would land, as one change that a check or a walkthrough can try."""
    artifacts, top = [merged.artifact for merged in attempt.changes], attempt.changes[-1]
    if not top.tree:
        return trials.Subject(top.artifact.repo, artifacts, top.change)
    together = change_between(attempt.codebase.root, attempt.onto.commit, top.tree)
    return trials.Subject(top.artifact.repo, artifacts, together, attempt.onto, top.tree)


def _replace(artifacts: Sequence[Artifact], outcome: CheckResult) -> None:
    """The rows are written only with their outcome: a crash before then must leave the approvals standing."""
    for artifact in artifacts:
        with transaction.atomic():
            digest = artifact.digest
            artifact.lock()
            if artifact.digest == digest:
                earlier = artifact.check_results.filter(name=outcome.name, current=True)
                result = copy.copy(outcome)
                result.artifact, result.digest = artifact, digest
                if (own := earlier.last()) and result.status == CheckResult.Status.PASSED:
                    _inherit_proof(result, own)
                earlier.update(current=False)
                result.save()
                _store(result)


def _inherit_proof(result: CheckResult, own: CheckResult) -> None:
    """What the tests prove about one change is known only from the run of that change alone."""
    flaky = result.tests["flaky"] if result.tests else []
    for name in _PROOF:
        setattr(result, name, getattr(own, name))
    result.flaky = result.flaky or own.flaky
    if result.tests:
        result.tests = {**result.tests, "flaky": list(dict.fromkeys([*result.tests["flaky"], *flaky]))}
