"""Takes a recipe for a new Python package from tests to evidence."""

import time
from collections.abc import Callable

from executor.cheats import find_stubs, scan_source, scan_tests
from executor.cheats.shortcuts import find_shortcuts, replaced_under_test
from recipes.agents.answers import Work
from recipes.agents.prompts import fenced, listing, section
from recipes.build.agent_runner import AgentRunner
from recipes.build.packaging import as_package, with_import_path
from recipes.build.screening import screen, screen_source, screen_tests
from recipes.build.snapshot import require_real_folders
from recipes.build.stages import Inputs, Stages, Trouble
from recipes.errors import RefusedError, summary
from recipes.files import Files, is_under, read_folders, remove, under, write_files
from recipes.gates.browser import browser_gate
from recipes.gates.completeness import missing_exports, missing_modules
from recipes.gates.green import Verdict, function_of, run_tests
from recipes.gates.matrix import Facts
from recipes.gates.quality import quality_gates
from recipes.gates.red import red_phase
from recipes.gates.strength import mutation_sample
from recipes.layout import Layout
from recipes.state import Checkpoint, FrozenTests

__all__ = ["Inputs", "Pipeline"]


class Pipeline(Stages):
    """The stages of a package, whose gates are pytest, pyright and ruff."""

    def __init__(self, agents: AgentRunner, inputs: Inputs) -> None:
        super().__init__(agents, inputs)
        self.layout = self.brief.layout
        self.source: Files = {}
        self._doubts: list[str] = []  # Code that may be unfinished.
        self._drafted: Files = {}  # Held-out tests that are not frozen yet.
        self._verdict = Verdict(())
        self._tested: Files | None = None
        with self.progress.stage("environment") as stage:
            self._furnish()
            self.runner = agents.set_up_gates(self.brief.packages)
            stage.detail = ", ".join(self.brief.packages) or "no packages to install"

    def run(self) -> Files:
        """The recipe's source and tests, held-out ones included."""
        checkpoint = self.inputs.checkpoint
        try:
            self.tests = checkpoint.tests if checkpoint else self._repairing(self._write_tests)
            write_files(self.agents.worktree, self.tests.visible)
            if checkpoint and checkpoint.source is not None:
                self.source = checkpoint.source
                write_files(self.agents.worktree, self.source)
            else:
                self._save(None)
                self._implement()
            self._review_until_clean()
            self._require_gates()
            files, worktree = self.source | self.tests.visible, str(self.agents.worktree)
            self._validate(
                Facts(self._verdict.passed_ids, self.tests.passed_early, self.report.gates, files, worktree)
            )
            self._require_complete()
            self._sample_mutants(self._verdict)
        finally:
            self.report.gate_seconds += self.runner.seconds
        return self.source | self.tests.visible | self.tests.held_out

    def _ask_for_tests(self, prompt: str, held_out: Files) -> tuple[Files, Files, Work]:
        """The held-out tests are in the worktree only while their writer is. Returns both sets."""
        layout, worktree = self.layout, self.agents.worktree
        (worktree / layout.holdout_dir).mkdir(parents=True, exist_ok=True)
        write_files(worktree, held_out)
        work = self.agents.ask(
            "test_generator", prompt, Work, [layout.tests_dir], holdout_dir=layout.holdout_dir
        )
        held_out = as_package(read_folders(worktree, [layout.holdout_dir]), layout.holdout_dir)
        remove(worktree / layout.holdout_dir)
        return as_package(read_folders(worktree, [layout.tests_dir]), layout.tests_dir), held_out, work

    def _write_tests(self, finding: str) -> FrozenTests:
        layout = self.layout
        with self.progress.stage("tests"):
            earlier = under(self.inputs.earlier, layout.tests_dir)
            earlier = {path: text for path, text in earlier.items() if not is_under(path, layout.holdout_dir)}
            reuse = section(
                "The visible tests of the last build; write again those that still hold", listing(earlier)
            )
            prompt = self.brief.prompt(
                "test_generator", holdout_dir=layout.holdout_dir, earlier=finding + reuse
            )
            visible, self._drafted, _ = self._ask_for_tests(prompt, self._drafted)
            held_out = self._drafted
            if not visible:
                raise RefusedError(f"The test generator wrote no tests in {layout.tests_dir}.")
            doubts, doubted = screen_tests(visible | held_out, visible)
            visible = with_import_path(visible, held_out, layout)
        with self.progress.stage("red") as stage:
            tests = red_phase(self.runner, layout, visible, held_out)
            self._count(tests)
            stage.detail = (
                f"{len(tests.ids) - len(tests.passed_early)} of {len(tests.ids)} tests fail, as they should"
            )
        if not self.report.held_out_tests:
            self.progress.note(
                "There are no held-out tests, so code that special-cases the visible ones could pass."
            )
        if early := list(
            dict.fromkeys(
                function_of(name) for name in tests.passed_early if function_of(name) not in doubted
            )
        ):
            self.progress.note(
                f"These tests pass with no implementation, and prove nothing: {summary(early)}."
            )
        for doubt in doubts:
            self.progress.note(doubt)
        return tests

    def _count(self, tests: FrozenTests) -> None:
        self.report.held_out_tests = sum(is_under(name, self.layout.holdout_dir) for name in tests.ids)
        self.report.visible_tests = len(tests.ids) - self.report.held_out_tests

    def _freeze(self, visible: Files, held_out: Files) -> None:
        """Take these as the tests from now on, if they pass the same screening as the first."""
        remove(self.agents.worktree / self.layout.tests_dir)
        write_files(self.agents.worktree, visible)
        if (visible, held_out) != (self.tests.visible, self.tests.held_out):
            screen_tests(visible | held_out, visible)
            self.tests, self._tested = red_phase(self.runner, self.layout, visible, held_out), None
            self._count(self.tests)
            self._save(self.source)

    def _rewrite_held_out(self, failures: str) -> tuple[Files, Files, Work]:
        before = self.tests.held_out
        prompt = self.brief.prompt("held_out_checker", holdout_dir=self.layout.holdout_dir, failures=failures)
        _, after, work = self._ask_for_tests(prompt, before)
        self._freeze(self.tests.visible, after or before)
        return before, self.tests.held_out, work

    def _write_regression_tests(self, issues: str) -> list[str]:
        visible = self._ask_for_tests(self.brief.prompt("regression_tester", issues=issues), {})[0]
        added = {path: text for path, text in visible.items() if path not in self.tests.visible}
        self._freeze(self.tests.visible | added, self.tests.held_out)
        return list(added)

    def _stubs(self) -> str:
        stubs = [each for each in find_stubs(self.source) if each.kind == "stub"]
        return f" Stubs remain, such as {stubs[0]}." if stubs else ""

    def _screen_code(self) -> None:
        with self.progress.stage("stubs") as stage:
            tests = self.tests.visible | self.tests.held_out
            shown = screen(scan_source(self.source), "The code was refused")
            self.report.suppressions = shown + [str(each) for each in scan_tests(tests) if not each.refuse]
            demands = " ".join(each.text for each in self.brief.recipe.requirements)
            replaced = replaced_under_test(self.source, tests)
            lazy = [*find_shortcuts(self.source, self.tests.visible, demands), *replaced]
            self._doubts = [*screen(find_stubs(self.source), "Stubs detected"), *map(str, lazy)]
            self.report.flags = [*dict.fromkeys([*self.report.flags, *(each.kind for each in replaced)])]
            stage.detail = f"{len(self._doubts)} for the reviewer to look at" if self._doubts else "none"

    def _is_tested(self) -> bool:
        return self._tested == self.source

    def _test(self) -> Trouble | None:
        if not self._is_tested():
            with self.progress.stage("green") as stage:
                nothing = Verdict(
                    (), "the agent wrote no code", f"There is no code in {self.layout.source_dir} yet."
                )
                verdict = (
                    run_tests(self.runner, self.layout, self.source, self.tests) if self.source else nothing
                )
                stage.status = "failed" if verdict.problem else "passed"
                stage.detail = verdict.problem or f"{len(verdict.passed_ids)} passed"
            self._verdict, self._tested, self.report.gates = verdict, self.source, []
        verdict = self._verdict
        return Trouble(verdict.problem, verdict.feedback, verdict.held_out) if verdict.problem else None

    def _code(self) -> str:
        return listing(self.source)

    def _mark(self) -> Callable[[], None]:
        source = self.source

        def restore() -> None:
            remove(self.agents.worktree / self.layout.source_dir)
            write_files(self.agents.worktree, source)
            self.source = source
            self._save(source)

        return restore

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

    def _failing_checks(self) -> str:
        """The gates run before each review, so that a review round can mend what they find."""
        if not self.report.gates:
            with self.progress.stage("gates") as stage:
                gates = self.report.gates = quality_gates(self.runner, self.source, self._verdict)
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
                if sample.tried and not sample.caught:
                    self.report.flags.append("tests_miss_the_code")
                    self.progress.note(f"{sample.survivors[0]}: no fault put into the code made a test fail.")

    def _save(self, source: Files | None) -> None:
        job, stage = self.agents.job, self.report.stages[-1]
        stage.seconds = stage.seconds or time.time() - stage.started
        with job.state.edit(self.report.name) as state:
            state.checkpoint = Checkpoint(
                key=self.inputs.key, build=job.request.id, tests=self.tests, source=source, report=self.report
            )
