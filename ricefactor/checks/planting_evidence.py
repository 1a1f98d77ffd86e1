"""Planted faults as a kind of evidence. They are notes, which the gate does not read as a check."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from django.db import transaction
from django.utils.text import capfirst

from executor.checks import OVER_THE_LIMIT, source_files
from executor.text import counted, name_some
from ricefactor.accounts.models import User
from ricefactor.approvals import gate
from ricefactor.approvals.models import REVIEWABLE
from ricefactor.artifacts.models import Artifact
from ricefactor.checks import planting
from ricefactor.checks.evidence import Evidence, kind_for
from ricefactor.checks.finding import Finding
from ricefactor.checks.models import NO_PASSING_CHECK, NOT_NEEDED, Check, CheckResult, Planting
from ricefactor.checks.planting_report import Mutants
from ricefactor.checks.schemas import PlantingOut
from ricefactor.lib.dicts import present
from ricefactor.messaging import wakeups

NAME = "Planted faults"


class Plantings(Evidence[Planting]):
    """A change has one result for all its checks. That is saved at once, and gets its run after them."""

    key, noun = "plantings", "planting"
    model, schema = Planting, PlantingOut
    run_kind, run_title = "plant_faults", "Plant faults"
    worker_queue = "faults"
    follows_checks = True
    run = staticmethod(planting.run_planting)

    def planned(self, artifact: Artifact) -> list[Planting]:
        names = [each.name for each in Check.of(artifact.repo, artifact.branch) if each.plants_faults]
        if not (names and artifact.revision.files):
            return []
        return [Planting.queued(artifact, NAME, mutants={name: Mutants().model_dump() for name in names})]

    def results(self, artifact: Artifact) -> list[Planting]:
        return self.stored(artifact)

    def gating(self, artifact: Artifact) -> list[Planting]:
        return []

    def queue(self, actor: User | None, artifact: Artifact, name: str = "") -> None:
        planned = self.planned(artifact)
        self.current(artifact=artifact, status=Planting.Status.QUEUED, run=None).delete()
        self.retire(artifact, NAME)
        for result in planned:
            change = artifact.revision.change
            if not (change and source_files(change, artifact.repo.test_globs)):
                result.status, result.output = Planting.Status.PASSED, planting.NOTHING_TO_PLANT
            result.save()
            if artifact.status in REVIEWABLE:
                self._start_if_ready(artifact)

    def checks_were_replaced(self, artifact: Artifact) -> None:
        if self.stored(artifact) or self.planned(artifact):
            self.queue(None, artifact)

    def check_has_ended(self, artifact: Artifact) -> None:
        if self.current(artifact=artifact, status=Planting.Status.QUEUED, run=None).exists():
            with transaction.atomic():
                artifact.lock()
                artifact = Artifact.objects.get(pk=artifact.pk)
                if self._start_if_ready(artifact):
                    gate.reconsider(artifact)
                    wakeups.announce(artifact.pk, wakeups.CHANGES)

    def _start_if_ready(self, artifact: Artifact) -> bool:
        """Give a waiting result its run, or say why it gets none. Return whether it has stopped waiting."""
        result = self.current(artifact=artifact, status=Planting.Status.QUEUED, run=None).last()
        if result is None or not all(each.is_complete for each in kind_for(CheckResult).results(artifact)):
            return False
        result.artifact = artifact
        if artifact.status not in REVIEWABLE:
            result.error_code, result.output = NOT_NEEDED, f"Not run: the proposal is {artifact.status}."
        elif not any(each.budget for each in planting.passed_checks(artifact).values()):
            result.error_code, result.output = NO_PASSING_CHECK, "Not run: the tests must pass first."
        else:
            self.start(None, result)
            return True
        result.status = Planting.Status.FAILED
        result.save()
        return True

    def findings(self, results: list[Planting]) -> Iterator[Finding]:
        for result in results:
            if result.is_active:
                if result.run_id:  # While it waits for the checks, their own line says enough.
                    yield Finding("running", "Planting faults", "Would the tests notice?")
            elif result.why_not_run and result.error_code not in (NO_PASSING_CHECK, NOT_NEEDED):
                yield Finding("warning", "No faults planted", f"{capfirst(result.why_not_run)}.")
            else:
                yield from _of_faults(result)

    def tell_agent(self, results: list[Planting], reply: dict[str, Any]) -> None:
        for result in results:
            for entry in (each for each in reply["checks"] if each["name"] in result.mutants):
                if result.status == Planting.Status.PASSED and result.outcome != "nothing_to_plant":
                    mutants = result.by_check[entry["name"]]
                    advice = "No test fails with `after` for `before`. Add one that does, if it matters."
                    entry["mutants"] = mutants.model_dump(
                        include={"caught", "survived", "not_tried"}
                    ) | present(
                        reasons=mutants.reasons,
                        notes=[*mutants.notes, *([advice] if mutants.survived else [])],
                    )
                elif result.is_active and result.run_id:
                    entry["is_planting"] = True

    def complete(self, results: list[Planting], proof: dict[str, Any]) -> None:
        for result in results:
            for check in (each for each in proof["checks"] if each.name in result.mutants):
                check.is_planting = result.is_active
                check.mutants = result.by_check[check.name] if result.status == "passed" else None


def _of_faults(result: Planting) -> Iterator[Finding]:
    if places := [f"{each.path}:{each.line}" for each in result.survivors]:
        detail = f"The tests still pass with a fault planted at {name_some(places)}"
        yield Finding("warning", f"{counted(len(places), 'fault')} unnoticed", detail)
    # A large change always gets only a sample, which is no cause for a look.
    is_sample = set(causes := untried(result)) == {OVER_THE_LIMIT}
    if causes:
        label = f"{counted(result.not_tried, 'fault')} not tried"
        yield Finding("note" if is_sample else "warning", label, capfirst("; ".join(causes)))
    if result.caught and not places:
        label = f"{counted(result.caught, 'planted fault')} caught"
        yield Finding("note" if causes else "passed", label, "A test failed with each.")


def untried(result: Planting) -> Counter[str]:
    """Count the faults that have no result, by cause."""
    return sum((Counter(each.reasons) for each in result.by_check.values()), Counter())
