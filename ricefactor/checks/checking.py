"""Running a check on a proposal, and again before it lands if the repository has moved on."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from django.db import transaction
from django.db.models import Q

from executor.checks import Suite, SuiteRun, run_suite
from executor.code import ExecutorError
from executor.repositories import change_between
from executor.text import name_some, storable, storable_json
from ricefactor.approvals import gate
from ricefactor.approvals.models import REVIEWABLE
from ricefactor.artifacts.models import Artifact
from ricefactor.artifacts.requirements import Attempt
from ricefactor.checks import baselines, flags, proving, rewritten, trials
from ricefactor.checks.evidence import finish
from ricefactor.checks.models import CHECK_FAILED, NOT_NEEDED, Check, CheckResult, Environment
from ricefactor.checks.results import results_of, stale_dependencies
from ricefactor.checks.suite_report import Tests
from ricefactor.lib.errors import Refusal
from ricefactor.messaging import wakeups
from ricefactor.runs.log import RunLog
from ricefactor.runs.models import Run

_PROOF = ("is_proving", "tests", "covered", "uncovered", "unmeasured", "problems")


def _blame(result: CheckResult, check: Check, subject: trials.Subject, log: RunLog) -> None:
    """Find out whether the change is to blame for a failure, and say so at the end of the output."""
    try:
        result.fails_on_base = not baselines.baseline_of(check, subject, result.tree, log).passed
        also = "It also fails on the base, without this change."
        verdict = also if result.fails_on_base else "It passes without this change."
    except ExecutorError as error:
        log(str(error), "WARN")
        verdict = "It could not be run without this change."
    if result.outdated:
        verdict += (
            f" It ran with the dependencies from before the change to {', '.join(result.outdated[:5])}."
            " If it needs the new ones, a reviewer can install them on its review page."
        )
    result.output = f"{result.output} {verdict}"
    _require_not_cancelled(log)


def _require_not_cancelled(log: RunLog) -> None:
    if log.cancelled.is_set():
        raise Refusal("CANCELLED", "The check was cancelled.")


def _fill_in(result: CheckResult, run: SuiteRun, log: RunLog) -> None:
    """Copy a run's outcome to the result, with secrets masked."""
    result.seconds = run.process.seconds
    result.flaky, result.problems = bool(run.flaky), list(run.problems)
    result.status, remarks = CheckResult.Status.PASSED, list(run.problems)
    if run.flaky:
        remarks.append(f"Flaky, as they passed only on a retry: {', '.join(run.flaky[:10])}.")
    if run.failure:
        result.status, result.error_code = CheckResult.Status.FAILED, CHECK_FAILED
        remarks.append(f"The check {run.failure}.")
    output = "\n\n".join([run.output.rstrip(), *remarks]).lstrip() if remarks else run.output
    result.output, result.problems = log.masker.text(output), log.masker.json(result.problems)


@contextmanager
def _tried(result: CheckResult, check: Check, subject: trials.Subject, log: RunLog) -> Iterator[SuiteRun]:
    """Fill in `result`. The block runs before the scratch copy is removed, which nobody need wait for."""
    log(f"$ {check.command}")
    with trials.workspace(subject, log, subject.change, check) as space:
        run = run_suite(space, check.suite, log=log, cancelled=log.cancelled.is_set)
        _require_not_cancelled(log)
        result.tree, result.sandboxed = space.tree, space.sandbox.isolated
        result.outdated = storable_json(list(space.outdated))
        _fill_in(result, run, log)
        yield run
    if subject.tree and not (run.failure or result.outdated):  # Once this lands, it is the base of others.
        baselines.remember(check, subject.tree, run, subject.environment)


@transaction.atomic
def _store(result: CheckResult, flaky: Sequence[str]) -> None:
    """Save and audit an outcome. `flaky` names the tests that needed a retry in this very run."""
    result.artifact.lock()
    passed = result.status == CheckResult.Status.PASSED
    when = " at landing" if result.ran_at_landing else ""
    how = f", on a retry (flaky: {name_some(flaky)})" if passed and flaky else ""
    trials.audit(
        result,
        f"The check “{result.name}” {result.status}{when}{how}",
        fails_on_base=result.fails_on_base,
        flaky=list(flaky[:100]),
        at_landing=result.ran_at_landing,
    )
    finish(result, "seconds", "fails_on_base", "flaky", "outdated", *_PROOF)


@transaction.atomic
def _store_proof(result: CheckResult) -> None:
    """Store the test proof on the result, and on any result from a landing that has replaced it since."""
    artifact = result.artifact
    artifact.lock()
    successor = Q(current=True, name=result.name, digest__in=artifact.tried_digests()) & ~Q(run__kind="check")
    waiting = artifact.check_results.filter(Q(pk=result.pk) | successor, is_proving=True)
    is_current = waiting.filter(current=True).exists()
    waiting.update(**{name: getattr(result, name) for name in _PROOF})
    if is_current and artifact.status in REVIEWABLE and result.digest in artifact.tried_digests():
        rewritten.follow_proof(result, is_recheck=False)
    flags.flag_lost_tests(artifact)
    gate.reconsider(artifact)
    wakeups.announce(artifact.pk, wakeups.CHANGES)


@transaction.atomic
def _store_recheck(result: CheckResult, flaky: Sequence[str]) -> None:
    """Save a recheck with its proof. Old tests that have run for this revision do not run again."""
    _store(result, flaky)
    if result.current:
        rewritten.follow_proof(result, is_recheck=True)


def run_check(result: CheckResult, log: RunLog) -> None:
    """Run a check during review. Its status is stored as soon as it is known, and its test proof follows."""
    subject = trials.Subject.of(result.artifact)
    checks = Check.of(subject.repository, subject.branch)
    check = checks.filter(name=result.name, command=result.command).first()
    if check is None:
        raise Refusal(NOT_NEEDED, "The check was changed or removed.")
    with _tried(result, check, subject, log) as run:
        if run.failure:
            _blame(result, check, subject, log)
        proving.mark_uncovered(result, run, subject)
        result.is_proving = bool(check.junit)
        # A recheck replaces a complete result, so it is stored only when it is complete too.
        waits_for_proof = result.is_proving and result.is_recheck
        if not waits_for_proof:
            _store(result, run.flaky)
    if check.junit:
        proving.prove(result, run, check, subject, log)
        _require_not_cancelled(log)
        if waits_for_proof:
            _store_recheck(result, run.flaky)
        _store_proof(result)


def store_without_change(result: CheckResult, run: SuiteRun, log: RunLog) -> None:
    """Store a run on the repository as it is. With no change, its tests have nothing to be compared with."""
    _fill_in(result, run, log)
    if run.results or run.problems:
        result.tests = log.masker.json(proving.reported(run).model_dump())
    _store(result, run.flaky)


def store_not_run(result: CheckResult, error: ExecutorError, log: RunLog) -> None:
    """Store why a check that no worker was given could not start."""
    result.status, result.error_code = CheckResult.Status.FAILED, error.code
    result.output = storable(log.masker.text(str(error)))
    finish(result)


def abandon_proof(run: Run) -> None:
    """Record that a run stopped after the check's status was stored, but before its tests were compared."""
    for result in CheckResult.objects.filter(run=run, is_proving=True):
        result.problems.append(f"The tests were not compared with the base's. {' '.join(run.errors)}")
        result.is_proving, result.tests = False, Tests().model_dump()
        _store_proof(result)


def run_before_landing(attempt: Attempt, tree: str) -> bool:
    """Run each required check that has not passed on `tree`. Return whether there was one."""
    checks = Check.of(attempt.changes[-1].artifact.repo, attempt.onto.branch).filter(required=True)
    due = [check for check in checks if _is_due(attempt, check, tree)]
    for check in due:
        _run_at_landing(attempt, check, tree)
    return bool(due)


def _result_of(artifact: Artifact, check: Check) -> CheckResult:
    results = (each for each in results_of(artifact) if each.name == check.name)
    return next(results, None) or check.new_result(artifact)


def _is_excused(result: CheckResult, reviewed: CheckResult) -> bool:
    """Whether a failure at landing is the one that an admin overrode."""
    return bool(reviewed.overridden_by_id and reviewed.failed_tests) and result.fails_only_as(reviewed)


def _is_due(attempt: Attempt, check: Check, tree: str) -> bool:
    """Whether the check has yet to run on `tree`.

    An override excuses only the proposal that it is for and, if its report names them, the tests that failed.
    """
    artifact = attempt.changes[-1].artifact
    result = _result_of(artifact, check)
    if result.overridden_by_id:
        if not all(_result_of(each.artifact, check).overridden_by_id for each in attempt.changes):
            return True
        return bool(result.failed_tests) and result.tree != tree
    if (result.status, result.tree) != (CheckResult.Status.PASSED, tree):
        return True
    return not result.ran_at_landing and bool(stale_dependencies(artifact))


def _settings(subject: trials.Subject, name: str) -> tuple[Suite | None, str]:
    """Read from the database the settings that decide how a check runs."""
    check = Check.of(subject.repository, subject.branch).filter(name=name).first()
    return check.suite if check else None, Environment.of(subject.repository, subject.branch).key


def _run_at_landing(attempt: Attempt, check: Check, tree: str) -> None:
    """Refuse unless the check passes. A failure is held against a proposal only if it was tried alone."""
    artifacts, subject = [merged.artifact for merged in attempt.changes], subject_of(attempt)
    settings = _settings(subject, check.name)
    result = attempt.known.get(key := (tree, check.name, settings))
    if result is None:
        attempt.log(f"The check “{check}” has not run on what is about to land; running it again.")
        with _tried(result := check.new_result(artifacts[-1]), check, subject, attempt.log) as run:
            result.run = attempt.run
            result.tests = (
                attempt.log.masker.json(proving.reported(run).model_dump()) if check.junit else None
            )
        if _settings(subject, check.name) != settings or settings[0] != check.suite:
            raise Refusal("NOT_APPROVED", f"The check “{check}” was changed while it ran. Land it again.")
        if check.junit and not (run.failure or run.tests_ran):
            _fail_unless_reviewed(result, [_result_of(artifact, check) for artifact in artifacts])
    if result.status == CheckResult.Status.PASSED:
        if result.flaky:
            attempt.log(f"The check “{check}” passed only on a retry.", "WARN")
        _replace(artifacts, result)
        return
    if all(_is_excused(result, _result_of(artifact, check)) for artifact in artifacts):
        attempt.log(f"The check “{check}” fails only as it did when it was overridden.", "WARN")
        return
    attempt.known[key] = result
    if len(artifacts) == 1:
        _blame(attempt.known.pop(key), check, subject, attempt.log)
        _replace(artifacts, result)
    message = f"The required check “{check}” fails on the repository as it is now."
    shows_output = subject.tree and len(artifacts) == 1
    raise Refusal(CHECK_FAILED, f"{message}\n{result.output[-3000:]}" if shows_output else message)


def _fail_unless_reviewed(result: CheckResult, reviewed: Sequence[CheckResult]) -> None:
    """Fail a run that reports no tests, unless each change was approved with such a run."""
    if any(each.tests["ran"] if each.tests else not each.problems for each in reviewed):
        result.status, result.error_code = CheckResult.Status.FAILED, CHECK_FAILED
        result.output += "\n\nThe check shows no test that ran, though it did when the change was reviewed."


def subject_of(attempt: Attempt) -> trials.Subject:
    """What an attempt would land, as one change that a check or a walkthrough can try."""
    artifacts, top = [merged.artifact for merged in attempt.changes], attempt.changes[-1]
    if not top.tree:
        return trials.Subject(top.artifact.repo, artifacts, top.change, is_approved=True)
    together = change_between(attempt.codebase.root, attempt.onto.commit, top.tree)
    return trials.Subject(top.artifact.repo, artifacts, together, attempt.onto, top.tree, is_approved=True)


def _replace(artifacts: Sequence[Artifact], outcome: CheckResult) -> None:
    """Make `outcome` each change's current result. Nothing is saved earlier, so a crash voids nothing."""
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
                _store(result, outcome.tests["flaky"] if outcome.tests else [])


def _inherit_proof(result: CheckResult, own: CheckResult) -> None:
    """Copy the test proof from the change's own run, since a landing may run several changes together."""
    flaky, problems = result.tests["flaky"] if result.tests else [], result.problems
    for name in _PROOF:
        setattr(result, name, getattr(own, name))
    result.flaky, result.problems = result.flaky or own.flaky, list(dict.fromkeys([*own.problems, *problems]))
    if result.tests:
        result.tests = {**result.tests, "flaky": list(dict.fromkeys([*result.tests["flaky"], *flaky]))}
