"""Which promises a change has rewritten: the base's tests that fail on its code, and that it edited.

A check's proof says whether its old tests need to run. They then follow the first verdict, once a revision.
"""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from typing import Any

from executor.checks import MOST_DESCRIBED, OldTests
from executor.code import Change
from executor.text import counted, name_some, storable_json
from ricefactor.approvals.standing import Blocks, Standing, Unmet
from ricefactor.artifacts.models import Artifact
from ricefactor.checks import trials
from ricefactor.checks.baselines import baseline_of
from ricefactor.checks.evidence import Evidence, finish, kind_for
from ricefactor.checks.finding import Finding, Item, Section
from ricefactor.checks.models import NOT_NEEDED, Check, CheckResult, OldTestRun
from ricefactor.checks.schemas import OldTestRunOut
from ricefactor.checks.secrets import values_in
from ricefactor.checks.suite_report import rewrite_text
from ricefactor.lib.dicts import present
from ricefactor.lib.errors import Refusal
from ricefactor.runs.log import RunLog

#: An agent is shown the details of this many tests, each text cut to this many characters.
_TOLD, _TOLD_LENGTH = 10, 600


class RewrittenTests(Evidence[OldTestRun]):
    key, noun = "old_tests", "run of the old tests"
    model, schema = OldTestRun, OldTestRunOut
    run_kind, run_title = "old_tests", "Old tests of {}"
    large_fields = ("details",)
    follows_checks = True

    def planned(self, artifact: Artifact) -> list[OldTestRun]:
        proofs = kind_for(CheckResult).current(
            artifact=artifact, digest__in=artifact.tried_digests(), tests__edits_old_tests=True
        )
        return [OldTestRun.queued(artifact, name) for name in proofs.values_list("name", flat=True)]

    def gating(self, artifact: Artifact) -> list[OldTestRun]:
        """They are no checks. `rewritten_tests_need_a_person` is what the gate asks."""
        return []

    def checks_were_replaced(self, artifact: Artifact) -> None:
        if names := set(self.current(artifact=artifact).values_list("name", flat=True)):
            for name in names - {each.name for each in self.planned(artifact)}:
                self.retire(artifact, name)

    def run(self, result: OldTestRun, log: RunLog) -> None:
        subject = trials.Subject.of(result.artifact)
        check = Check.of(subject.repository, subject.branch).filter(name=result.name).first()
        proof = kind_for(CheckResult).current(artifact=result.artifact, name=result.name).last()
        if not (check and proof and proof.tests):
            raise Refusal(NOT_NEEDED, "The check was changed or removed.")
        change = subject.change or Change(())
        log.masker.learn(values_in(change))
        base = baseline_of(check, subject, proof.tree, log).outcomes
        old = OldTests(change, subject.repository.test_globs, base or {})
        log("Running the base's tests, as they were written, on the new code.")
        # As a subject of its own, the code gets the same dependencies as the whole change.
        code = replace(subject, change=old.change, tree="", proposed=subject.environment)
        with trials.workspace(code, log, old.change, check) as space:
            broken = {*proof.tests["failed"], *proof.tests["not_run"]}
            outcome = old.run(space, check, broken, log=log, cancelled=log.cancelled.is_set)
            result.tree, result.sandboxed = subject.tree or space.tree, space.sandbox.isolated
        if log.cancelled.is_set():
            raise Refusal("CANCELLED", "The run of the old tests was cancelled.")
        found = [asdict(each) for each in outcome.rewritten]
        result.rewritten = log.masker.json(storable_json([each["test"] for each in found]))
        result.details = log.masker.json(storable_json(found[:MOST_DESCRIBED]))
        problem = "Without the change there is no test report." if base is None else outcome.problem
        result.status, result.output = OldTestRun.Status.PASSED, log.masker.text(problem)
        log(result.sentence)
        finish(result, "rewritten", "details")

    def findings(self, results: list[OldTestRun]) -> Iterator[Finding]:
        if names := _names(results):
            detail = f"Edited, and failing on the new code as first written: {name_some(names)}"
            yield Finding("warning", f"{counted(len(names), 'test')} rewritten", detail)
        if going := [each.name for each in results if each.is_active]:
            yield Finding("running", "Running the old tests", name_some(going))
        if unknown := [each for each in results if each.unknown and each.error_code != NOT_NEEDED]:
            yield Finding("warning", "Old tests not seen", unknown[0].unknown[:400])

    def sections(self, results: list[OldTestRun]) -> list[Section]:
        texts = {one["test"]: rewrite_text(one) for each in results for one in each.details}
        return [Section("Rewritten tests", [Item(name, texts.get(name, "")) for name in _names(results)])]

    def complete(self, results: list[OldTestRun], proof: dict[str, Any]) -> None:
        names = {each.name: each.rewritten for each in results}
        for check in (each for each in proof["checks"] if each.tests):
            check.tests.rewritten = names.get(check.name, [])

    def tell_agent(self, results: list[OldTestRun], reply: dict[str, Any]) -> None:
        def shortened(rewrite: dict[str, Any]) -> dict[str, Any]:
            cut = {key: rewrite[key][:_TOLD_LENGTH] for key in ("before", "after", "failure")}
            return present(**{key: value or None for key, value in (rewrite | cut).items()})

        names = {each.name: each.rewritten for each in results if each.rewritten}
        for check in (each for each in reply["checks"] if each["name"] in names):
            check.setdefault("tests", {})["rewritten"] = names[check["name"]]
        reply[self.key] = [
            present(
                name=each.name,
                outcome=each.outcome,
                note=each.sentence,
                details=[shortened(rewrite) for rewrite in each.details[:_TOLD]],
            )
            for each in results
        ]


def _names(results: Sequence[OldTestRun]) -> list[str]:
    """Return the names of the rewritten tests. One that several checks run is named once."""
    return list(dict.fromkeys(name for each in results for name in each.rewritten))


def follow_proof(proof: CheckResult, *, is_recheck: bool) -> None:
    """Queue the old tests if a check's new proof calls for them. The caller holds the change's lock."""
    kind, artifact = kind_for(OldTestRun), proof.artifact
    if not (proof.tests and proof.tests["edits_old_tests"]):
        kind.retire(artifact, proof.name)
    elif not (is_recheck and any(each.name == proof.name for each in kind.stored(artifact))):
        kind.queue(None, artifact, proof.name)


def rewritten_tests_need_a_person(standing: Standing) -> Iterator[Unmet]:
    """Auto-approval waits for the old tests, and needs to have seen that none was rewritten."""
    if not (
        isinstance(standing.proposal, Artifact) and standing.checks and standing.policy.auto_approve_paths
    ):
        return
    artifact = standing.proposal
    results = kind_for(OldTestRun).results(artifact)
    # A past revision may have been decided or replaced before its old tests were queued.
    proofs = kind_for(CheckResult).stored(artifact) if artifact.replayed_at else []
    owed = {each.name for each in proofs if each.tests and each.tests.get("edits_old_tests")}
    if names := _names(results):
        message = f"It rewrites {counted(len(names), 'test')}, so a person must approve it."
        yield Unmet("TESTS_REWRITTEN", message, Blocks.AUTO_APPROVAL)
    elif any(each.is_active for each in results):
        message = "Auto-approval waits for the tests that it edits to run as they were written."
        yield Unmet("OLD_TESTS_PENDING", message, Blocks.AUTO_APPROVAL)
    elif any(each.unknown for each in results) or owed - {each.name for each in results}:
        message = "It is not known whether the tests that it edits pass as written, so a person must approve."
        yield Unmet("OLD_TESTS_NOT_SEEN", message, Blocks.AUTO_APPROVAL)
    elif not standing.unmet and _edits_tests_without_report(artifact):
        message = "It edits tests with their code, and no check has a test report. A person must approve it."
        yield Unmet("OLD_TESTS_NOT_SEEN", message, Blocks.AUTO_APPROVAL)


def _edits_tests_without_report(artifact: Artifact) -> bool:
    """Whether the change may have rewritten tests, while no check has the report that would show it."""
    if any(each.tests for each in kind_for(CheckResult).stored(artifact)):
        return False
    change = artifact.revision.change
    return bool(change and OldTests(change, artifact.repo.test_globs, {}).may_be_rewritten)
