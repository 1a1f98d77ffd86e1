"""Takes one recipe from tests to evidence."""

import time
from dataclasses import dataclass

from executor.cheats import find_stubs, scan_source, scan_tests
from recipes.agents.answers import Review, Validation, Work
from recipes.agents.prompts import bullets, fenced, listing, section
from recipes.build.agent_runner import AgentRunner
from recipes.build.brief import Brief
from recipes.build.packaging import as_package, with_import_path
from recipes.build.screening import screen, screen_source
from recipes.build.snapshot import require_real_folders
from recipes.errors import RefusedError, summary
from recipes.files import Files, is_under, read_folders, remove, under, write_files
from recipes.gates.browser import browser_gate
from recipes.gates.completeness import missing_exports, missing_modules
from recipes.gates.green import Verdict, function_of, run_tests
from recipes.gates.matrix import Facts, compliance_matrix
from recipes.gates.quality import quality_gates
from recipes.gates.red import red_phase
from recipes.gates.strength import mutation_sample
from recipes.layout import Layout
from recipes.state import Checkpoint, FrozenTests


@dataclass(frozen=True)
class Inputs:
    """What a recipe's build starts from."""

    brief: Brief
    dependency_files: Files
    earlier: Files  # The recipe's last result, if it has one.
    key: str  # Covers all of the above; a checkpoint with another key is of no use.
    checkpoint: Checkpoint | None


class Pipeline:
    """The stages of one recipe. Each raises RefusedError if the work is not good enough."""

    def __init__(self, agents: AgentRunner, inputs: Inputs) -> None:
        self.agents = agents
        self.inputs = inputs
        self.brief, self.layout, self.config = inputs.brief, inputs.brief.layout, inputs.brief.config
        self.progress, self.report = agents.progress, agents.progress.report
        self.source: Files = {}
        self._doubts: list[str] = []  # Code that may be unfinished.
        self._tested: tuple[Files, Verdict] | None = None
        with self.progress.stage("environment") as stage:
            self._furnish()
            self.runner = agents.set_up_gates(self.brief.packages)
            stage.detail = ", ".join(self.brief.packages) or "no packages to install"

    def run(self) -> Files:
        """The recipe's source and tests, held-out ones included."""
        checkpoint = self.inputs.checkpoint
        try:
            self.tests = checkpoint.tests if checkpoint else self._write_tests()
            write_files(self.agents.worktree, self.tests.visible)
            if checkpoint and checkpoint.source is not None:
                self.source = checkpoint.source
                write_files(self.agents.worktree, self.source)
            else:
                self._save(None)
                self._implement()
            verdict = self._review_until_clean()
            self._require_gates()
            self._validate(verdict)
            self._require_complete()
            self._sample_mutants(verdict)
        finally:
            self.report.gate_seconds += self.runner.seconds
        return self.source | self.tests.visible | self.tests.held_out

    def _furnish(self) -> None:
        """The recipe's own folders start empty, and its dependencies are there without held-out tests."""
        worktree = self.agents.worktree
        layouts = [Layout.of(each.name, self.config) for each in self.brief.dependencies]
        for folder in (folder for each in (self.layout, *layouts) for folder in each.folders):
            require_real_folders(worktree, folder)
            remove(worktree / folder)
        secret = [each.holdout_dir for each in layouts]
        shown = {
            path: text for path, text in self.inputs.dependency_files.items() if not is_under(path, *secret)
        }
        write_files(worktree, shown)
        (worktree / self.layout.source_dir).mkdir(parents=True)
        self.agents.task |= self.brief.task()

    def _write_tests(self) -> FrozenTests:
        layout, worktree = self.layout, self.agents.worktree
        with self.progress.stage("tests"):
            (worktree / layout.holdout_dir).mkdir(parents=True)
            earlier = under(self.inputs.earlier, layout.tests_dir)
            earlier = {path: text for path, text in earlier.items() if not is_under(path, layout.holdout_dir)}
            reuse = section(
                "The visible tests of the last build; write again those that still hold", listing(earlier)
            )
            prompt = self.brief.prompt("test_generator", holdout_dir=layout.holdout_dir, earlier=reuse)
            self.agents.ask(
                "test_generator", prompt, Work, [layout.tests_dir], holdout_dir=layout.holdout_dir
            )
            held_out = as_package(read_folders(worktree, [layout.holdout_dir]), layout.holdout_dir)
            remove(worktree / layout.holdout_dir)
            visible = as_package(read_folders(worktree, [layout.tests_dir]), layout.tests_dir)
            if not visible:
                raise RefusedError(f"The test generator wrote no tests in {layout.tests_dir}.")
            screen(scan_tests(visible | held_out), "The tests were refused")
            visible = with_import_path(visible, held_out, layout)
        with self.progress.stage("red") as stage:
            tests = red_phase(self.runner, layout, visible, held_out)
            self.report.held_out_tests = sum(is_under(name, layout.holdout_dir) for name in tests.ids)
            self.report.visible_tests = len(tests.ids) - self.report.held_out_tests
            stage.detail = (
                f"{len(tests.ids) - len(tests.passed_early)} of {len(tests.ids)} tests fail, as they should"
            )
        if not self.report.held_out_tests:
            self.progress.note(
                "There are no held-out tests, so code that special-cases the visible ones could pass."
            )
        if early := list(dict.fromkeys(map(function_of, tests.passed_early))):
            self.progress.note(
                f"These tests pass with no implementation, and prove nothing: {summary(early)}."
            )
        return tests

    def _implement(self) -> None:
        with self.progress.stage("implement"):
            earlier = listing(under(self.inputs.earlier, self.layout.source_dir))
            reuse = section(
                "The code of the last build; write again what still holds, and change little", earlier
            )
            self._write_code("implementer", tests=listing(self.tests.visible), earlier=reuse)

    def _write_code(self, role: str, **values: object) -> Work:
        folder = self.layout.source_dir
        work = self.agents.ask(role, self.brief.prompt(role, **values), Work, [folder])
        self.source = as_package(read_folders(self.agents.worktree, [folder]), folder)
        write_files(self.agents.worktree, self.source)
        screen_source(scan_source(self.source))
        self.report.fix_rounds += role == "test_solver"
        self._save(self.source)
        return work

    def _make_tests_pass(self) -> Verdict:
        limit = self.config.max_test_fix_iterations
        while (verdict := self._test()).problem:
            if self.report.fix_rounds >= limit:
                stubs = [
                    f" Stubs remain, such as {each}."
                    for each in find_stubs(self.source)
                    if each.kind == "stub"
                ]
                raise RefusedError(
                    f"The tests still fail after {limit} fix rounds: {verdict.problem}.{''.join(stubs[:1])}"
                )
            number = self.report.fix_rounds + 1
            with self.progress.stage(f"fix {number}") as stage:
                before = self.source
                self._write_code("test_solver", failures=verdict.feedback, round=number, rounds=limit)
                if self.source == before:
                    stage.status, stage.detail = "failed", "the agent changed nothing"
        with self.progress.stage("stubs") as stage:
            shown = screen(scan_source(self.source), "The code was refused")
            self.report.suppressions = shown + screen(
                scan_tests(self.tests.visible | self.tests.held_out), ""
            )
            self._doubts = screen(find_stubs(self.source), "Stubs detected")
            stage.detail = f"{len(self._doubts)} for the reviewer to look at" if self._doubts else "none"
        return verdict

    def _test(self) -> Verdict:
        """Code that has not changed is not tested again."""
        if self._tested and self._tested[0] == self.source:
            return self._tested[1]
        with self.progress.stage("green") as stage:
            nothing = Verdict(
                (), "the agent wrote no code", f"There is no code in {self.layout.source_dir} yet."
            )
            verdict = run_tests(self.runner, self.layout, self.source, self.tests) if self.source else nothing
            stage.status = "failed" if verdict.problem else "passed"
            stage.detail = verdict.problem or f"{len(verdict.passed_ids)} passed"
        self._tested, self.report.gates = (self.source, verdict), []
        return verdict

    def _review_until_clean(self) -> Verdict:
        limit, history = self.config.max_review_iterations, ""
        while True:
            verdict, number = self._make_tests_pass(), self.report.review_rounds + 1
            checks = self._failing_checks(verdict)
            with self.progress.stage(f"review {number}") as stage:
                values = {"round": number, "rounds": limit, "checks": checks, "history": history}
                prompt = self.brief.prompt("reviewer", source=listing(self.source), **values)
                issues = self.agents.ask("reviewer", prompt, Review).issues
                critical = [str(issue) for issue in issues if issue.severity == "critical"]
                self.report.suggestions = [str(issue) for issue in issues if issue.severity != "critical"]
                self.report.review_rounds = number
                stage.status = "failed" if critical else "passed"
                stage.detail = f"{len(critical)} critical, {len(issues) - len(critical)} suggested"
            if not critical:
                return verdict
            if number >= limit:
                raise RefusedError(
                    f"Critical issues remain after {limit} review rounds: {'; '.join(critical)}"
                )
            with self.progress.stage(f"respond {number}"):
                work = self._write_code("review_responder", issues=bullets(critical), checks=checks)
            history = section("The last review, and the response", f"{bullets(critical)}\n\n{work.summary}")

    def _failing_checks(self, verdict: Verdict) -> str:
        """The gates run before each review, so that a review round can mend what they find."""
        if not self.report.gates:
            with self.progress.stage("gates") as stage:
                gates = self.report.gates = quality_gates(self.runner, self.source, verdict)
                if acceptance := self.brief.recipe.acceptance:
                    gates.append(browser_gate(self.runner, self.source, acceptance))
                stage.status = "passed" if all(gate.passed for gate in gates) else "failed"
                stage.detail = "; ".join(f"{gate.name}: {gate.summary}" for gate in gates)
        failed = [
            f"{gate.name}: {gate.summary}\n{gate.output}" for gate in self.report.gates if not gate.passed
        ]
        failed += [
            f"{name} is promised and not defined" for name in missing_exports(self.brief.recipe, self.source)
        ]
        return section("Checks that fail", fenced("\n".join(failed)) if failed else "")

    def _require_gates(self) -> None:
        failed = [gate for gate in self.report.gates if not gate.passed]
        if causes := [
            f"{gate.name}: {gate.summary}: {summary(gate.output.splitlines(), 3)}" for gate in failed
        ]:
            raise RefusedError(f"Quality gate failed: {'; '.join(causes)}")

    def _validate(self, verdict: Verdict) -> None:
        with self.progress.stage("validate") as stage:
            prompt = self.brief.prompt(
                "validator",
                gates=bullets(f"`{gate.name}`: {gate.summary}" for gate in self.report.gates),
                tests=bullets(dict.fromkeys(map(function_of, verdict.passed_ids))),
                source=listing(self.source),
            )
            claims = self.agents.ask("validator", prompt, Validation).requirements
            files, worktree = self.source | self.tests.visible, str(self.agents.worktree)
            facts = Facts(verdict.passed_ids, self.tests.passed_early, self.report.gates, files, worktree)
            rows = self.report.matrix = compliance_matrix(self.brief.recipe.requirements, claims, facts)
            if unmet := [
                f"{row.id}: {row.problem}" for row in rows if row.level == "MUST" and not row.satisfied
            ]:
                raise RefusedError(f"MUST requirements are not met: {summary(unmet, 10)}.")
            stage.detail = (
                f"{sum(row.satisfied for row in rows)} of {len(rows)} requirements have verified evidence"
            )

    def _require_complete(self) -> None:
        with self.progress.stage("completeness"):
            if names := missing_exports(self.brief.recipe, self.source):
                raise RefusedError(f"The package is incomplete: it never defines {summary(names, 10)}.")
            if paths := missing_modules(self.brief.recipe, self.source):
                self.progress.note(f"The recipe lists modules that were not written: {summary(paths, 10)}.")
            for doubt in self._doubts:
                self.progress.note(doubt)

    def _sample_mutants(self, verdict: Verdict) -> None:
        if self.config.mutants and self.config.mutation_seconds:
            with self.progress.stage("mutation") as stage:
                sample = self.report.mutation = mutation_sample(
                    self.runner, self.layout, self.source, self.tests, verdict
                )
                stage.detail = f"the tests caught {sample.caught} of {sample.tried} mutants"

    def _save(self, source: Files | None) -> None:
        job, stage = self.agents.job, self.report.stages[-1]
        stage.seconds = stage.seconds or time.time() - stage.started
        with job.state.edit(self.report.name) as state:
            state.checkpoint = Checkpoint(
                key=self.inputs.key, build=job.request.id, tests=self.tests, source=source, report=self.report
            )
