"""Running a check on a proposal, and again before it lands if the repository has moved on."""

import copy
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from django.db import transaction

from executor.checks import explain
from executor.code import ExecutorError
from executor.repositories import change_between
from executor.text import storable, without_colours
from ricefactor.artifacts.models import Artifact
from ricefactor.artifacts.requirements import Attempt
from ricefactor.audit.actions import record
from ricefactor.audit.models import AuditEntry
from ricefactor.checks import trials
from ricefactor.checks.models import Check, CheckResult
from ricefactor.checks.results import new_result, results_of
from ricefactor.lib.errors import Refusal
from ricefactor.runs.log import RunLog
from ricefactor.runs.models import Run


def _readable(output: str) -> str:
    """Text for a page, from what was meant for a terminal."""
    return storable(re.sub(r"\r\n?", "\n", without_colours(output)))


def _blame(result: CheckResult, check: Check, subject: trials.Subject, log: RunLog) -> None:
    """Find out whether the change is to blame for a failure, and say so at the end of the output."""
    base = subject.artifacts[0].repo.codebase().fingerprint(subject.at.commit) if subject.at else ""
    verdict = "It passes without this change."
    if not (base and _has_passed(check, base)):
        log("Running it without the change, to see whether it fails there too.")
        try:
            with trials.workspace(subject, log, changed=False) as space:
                quietly = partial(log, level="DEBUG")
                outcome = space.run(
                    check.command, timeout=check.timeout, log=quietly, cancelled=log.cancelled.is_set
                )
            if not outcome.ok:
                result.fails_on_base, verdict = True, "It also fails on the base, without this change."
        except ExecutorError as error:
            log(str(error), "WARN")
            verdict = "It could not be run without this change."
    result.output = f"{result.output} {verdict}"
    _require_not_cancelled(log)


def _has_passed(check: Check, tree: str) -> bool:
    """Whether the check has passed on this tree of a remote, as it is set up now."""
    same = {"artifact__repository": check.repository_id, "name": check.name, "command": check.command}
    return CheckResult.objects.filter(
        tree=tree, status=CheckResult.Status.PASSED, current=True, **same
    ).exists()


def _require_not_cancelled(log: RunLog) -> None:
    if log.cancelled.is_set():
        raise Refusal("CANCELLED", "The check was cancelled.")


@contextmanager
def _tried(result: CheckResult, check: Check, subject: trials.Subject, log: RunLog) -> Iterator[None]:
    """Fill in `result`. The block runs before the scratch copy is removed, which nobody need wait for."""
    log(f"$ {check.command}")
    with trials.workspace(subject, log, changed=True) as space:
        outcome = space.run(check.command, timeout=check.timeout, log=log, cancelled=log.cancelled.is_set)
        result.tree, result.sandboxed, result.seconds = space.tree, space.sandbox.isolated, outcome.seconds
        result.status = CheckResult.Status.PASSED
        result.output = _readable(outcome.output)
        if not outcome.ok:
            result.status, result.error_code = CheckResult.Status.FAILED, "CHECK_FAILED"
            result.output = (
                f"{result.output.rstrip()}\n\nThe check {explain(outcome, check.timeout)}.".lstrip()
            )
        _require_not_cancelled(log)
        yield


@transaction.atomic
def _store(result: CheckResult) -> None:
    result.artifact.lock()
    passed = result.status == CheckResult.Status.PASSED
    record(
        f"check.{result.status}",
        None,
        f"The check “{result.name}” {result.status}: {result.artifact}",
        subject=result.artifact,
        status=AuditEntry.Status.SUCCESS if passed else AuditEntry.Status.FAILURE,
        check=result.name,
        digest=result.digest,
        tree=result.tree,
        fails_on_base=result.fails_on_base,
        sandboxed=result.sandboxed,
    )
    trials.finish(result, "seconds", "fails_on_base")


def run_check(run: Run, log: RunLog) -> None:
    """The job. It fails when the check does."""
    if result := trials.begin(CheckResult, run, log):
        check = result.artifact.repo.checks.filter(name=result.name, command=result.command).first()
        if check is None:
            raise Refusal(trials.NOT_NEEDED, "The check was changed or removed.")
        subject = trials.Subject.of(result.artifact)
        with _tried(result, check, subject, log):
            if result.status == CheckResult.Status.FAILED:
                _blame(result, check, subject, log)
            _store(result)
    else:  # It is not needed, or an interrupted attempt got as far as its outcome.
        result = CheckResult.objects.get(run=run)
    if result.status == CheckResult.Status.FAILED:
        raise Refusal(result.error_code, result.output.rpartition("\n")[2])
    log("Passed.")


def required_checks_pass(attempt: Attempt) -> None:
    """A pass vouches for one tree. On any other, the required checks must pass again.

    A failure is held against a proposal only when that was tried on its own.
    """
    artifacts, top = [merged.artifact for merged in attempt.changes], attempt.changes[-1]
    relied_on = [each for each in results_of(top.artifact) if each.required and not each.overridden_by_id]
    if not relied_on:
        return
    tree, subject = top.tree or attempt.codebase.fingerprint(""), _subject_of(attempt)
    for check in top.artifact.repo.checks.filter(name__in=[each.name for each in relied_on]):
        if any((old.name, old.tree, old.status) == (check.name, tree, "passed") for old in relied_on):
            continue
        result = attempt.known.get(key := (tree, check.name, check.command))
        if result is None:
            attempt.log(f"The repository has changed since the check “{check}” ran; running it again.")
            with _tried(result := new_result(top.artifact, check), check, subject, attempt.log):
                result.run = attempt.run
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


def _subject_of(attempt: Attempt) -> trials.Subject:
    artifacts, top = [merged.artifact for merged in attempt.changes], attempt.changes[-1]
    if not top.tree:
        return trials.Subject(artifacts, top.change)
    together = change_between(attempt.codebase.root, attempt.onto.commit, top.tree)
    return trials.Subject(artifacts, together, attempt.onto, top.tree)


def _replace(artifacts: Sequence[Artifact], outcome: CheckResult) -> None:
    """The rows are written only with their outcome: a crash before then must leave the approvals standing."""
    for artifact in artifacts:
        with transaction.atomic():
            digest = artifact.digest
            artifact.lock()
            if artifact.digest == digest:
                artifact.check_results.filter(name=outcome.name, current=True).update(current=False)
                result = copy.copy(outcome)
                result.artifact, result.digest = artifact, digest
                result.save()
                _store(result)
