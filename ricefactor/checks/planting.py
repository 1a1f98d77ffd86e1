"""Planting a proposal's faults on a worker, once its checks are in."""

from executor.checks import PassedCheck, Planted, default_budget, plant_faults
from executor.text import storable_json
from ricefactor.approvals.models import REVIEWABLE
from ricefactor.artifacts.models import Artifact
from ricefactor.checks import trials
from ricefactor.checks.evidence import finish, kind_for
from ricefactor.checks.models import Check, CheckResult, Planting
from ricefactor.checks.planting_report import Mutants, Survivor
from ricefactor.lib.db import release_connection
from ricefactor.lib.errors import Refusal
from ricefactor.runs.log import RunLog

NOTHING_TO_PLANT = "No changed line that the tests run can take a fault."


def passed_checks(artifact: Artifact) -> dict[Check, PassedCheck]:
    """Return the checks that passed with the change."""
    results = {each.identity: each for each in kind_for(CheckResult).stored(artifact)}
    passed = {}
    for check in Check.of(artifact.repo, artifact.branch):
        result = results.get((check.name, check.command))
        if result and result.status == CheckResult.Status.PASSED:
            seconds, flaky = result.seconds or 0, result.tests["flaky"] if result.tests else ()
            budget = (check.fault_budget or default_budget(seconds)) if check.plants_faults else 0
            passed[check] = PassedCheck(
                check.name, check.suite, check.select, seconds, result.covered, flaky, budget
            )
    return passed


def run_planting(result: Planting, log: RunLog) -> None:
    """Plant the faults, and store what came of them. If the proposal is decided meanwhile, it stops early."""
    artifact = result.artifact
    subject, passed = trials.Subject.of(artifact), passed_checks(artifact)
    assert artifact.revision.change is not None

    def why_stop() -> str:
        status = Artifact.objects.values_list("status", flat=True).get(pk=artifact.pk)
        release_connection()
        return "" if status in REVIEWABLE else f"the proposal is {status}"

    with trials.workspace(subject, log, subject.change, *passed) as space:
        result.tree, result.sandboxed = space.tree, space.sandbox.isolated
        planted = plant_faults(
            space, artifact.revision.change, list(passed.values()),
            patterns=artifact.repo.test_globs, log=log, cancelled=log.cancelled.is_set, why_stop=why_stop,
        )  # fmt: skip
    if log.cancelled.is_set() and not why_stop():
        raise Refusal("CANCELLED", "The planting of faults was cancelled.")
    mutants = {name: _stored(each) for name, each in planted.items()}
    for check in Check.of(artifact.repo, artifact.branch):
        if check.plants_faults and check.name not in mutants:
            mutants[check.name] = Mutants(notes=["No fault was planted, since the check did not pass."])
    result.mutants = log.masker.json(
        storable_json({name: each.model_dump() for name, each in mutants.items()})
    )
    result.status, result.output = Planting.Status.PASSED, _tally(result)
    log(result.output)
    finish(result, "mutants")


def _stored(planted: Planted) -> Mutants:
    return Mutants(
        caught=planted.caught,
        survived=[Survivor.model_validate(each, from_attributes=True) for each in planted.survived],
        not_tried=planted.not_tried.total(),
        reasons=dict(planted.not_tried),
        notes=planted.notes,
    )


def _tally(result: Planting) -> str:
    counts = {"caught": result.caught, "unnoticed": len(result.survivors), "not tried": result.not_tried}
    parts = [f"{count} {words}" for words, count in counts.items() if count]
    return f"{', '.join(parts)}." if parts else NOTHING_TO_PLANT
