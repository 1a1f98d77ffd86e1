"""Running a check on a proposal, and again at its apply if the repository has moved on."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import transaction

from executor.checks.workspace import explain
from executor.code.errors import ExecutorError
from executor.code.worktree import tree_fingerprint
from ricefactor.artifacts.models import Artifact
from ricefactor.audit.actions import record
from ricefactor.audit.models import AuditEntry
from ricefactor.checks import trials
from ricefactor.checks.models import Check, CheckResult
from ricefactor.checks.standing import new_result, results_of
from ricefactor.errors import Refusal
from ricefactor.runs.log import RunLog
from ricefactor.runs.models import Run
from ricefactor.text import storable

#: Some tools colour their output whatever NO_COLOR says.
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;?]*[ -/]*[@-~]")


def _readable(output: str) -> str:
    """Text for a page, from what was meant for a terminal."""
    return storable(re.sub(r"\r\n?", "\n", _COLOUR_CODE.sub("", output)))


def _try_base(result: CheckResult, check: Check, log: RunLog) -> str:
    """Find out whether the change is to blame for a failure, and say so."""
    log("Running it without the change, to see whether it fails there too.")
    try:
        with trials.workspace(result.artifact, log, changed=False) as base:
            outcome = base.run(
                check.command,
                timeout=check.timeout,
                log=lambda line: log(line, "DEBUG"),
                cancelled=log.cancelled.is_set,
            )
    except ExecutorError as error:
        log(str(error), "WARN")
        return "It could not be run without this change."
    result.fails_on_base = not outcome.ok
    return (
        "It passes without this change." if outcome.ok else "It also fails on the base, without this change."
    )


@contextmanager
def _tried(result: CheckResult, check: Check, log: RunLog) -> Iterator[None]:
    """Fill in `result`. The block runs before the scratch copy is removed, which nobody need wait for."""
    log(f"$ {check.command}")
    with trials.workspace(result.artifact, log, changed=True) as space:
        outcome = space.run(check.command, timeout=check.timeout, log=log, cancelled=log.cancelled.is_set)
        result.tree, result.sandboxed, result.seconds = space.tree, space.sandbox.isolated, outcome.seconds
        result.status = CheckResult.Status.PASSED
        result.output = _readable(outcome.output)
        if not outcome.ok and not log.cancelled.is_set():
            result.status, result.error_code = CheckResult.Status.FAILED, "CHECK_FAILED"
            verdict = f"The check {explain(outcome, check.timeout)}. {_try_base(result, check, log)}"
            result.output = f"{result.output.rstrip()}\n\n{verdict}".lstrip()
        if log.cancelled.is_set():
            raise Refusal("CANCELLED", "The check was cancelled.")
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
        with _tried(result, check, log):
            _store(result)
    else:  # It is not needed, or an interrupted attempt got as far as its outcome.
        result = CheckResult.objects.get(run=run)
    if result.status == CheckResult.Status.FAILED:
        raise Refusal(result.error_code, result.output.rpartition("\n")[2])
    log("Passed.")


def confirm_before_apply(artifact: Artifact, run: Run, log: RunLog) -> None:
    """A pass vouches for one tree. On any other, the required checks must pass again."""
    relied_on = [result for result in results_of(artifact) if result.required and not result.overridden_by_id]
    tree = tree_fingerprint(artifact.repo.root) if relied_on else ""
    for old in relied_on:
        check = artifact.repo.checks.filter(name=old.name).first()
        if check is None or (old.tree == tree and old.status == CheckResult.Status.PASSED):
            continue
        log(f"The repository has changed since the check “{check}” ran; running it again.")
        result = new_result(artifact, check)
        result.run = run
        # The row is written only with its outcome: a crash before then must leave the approval standing.
        with _tried(result, check, log), transaction.atomic():
            artifact.lock()
            artifact.check_results.filter(name=check.name, current=True).update(current=False)
            result.save()
            _store(result)
        if result.status == CheckResult.Status.FAILED:
            raise Refusal(
                "CHECK_FAILED", f"The required check “{check}” fails on the repository as it is now."
            )
