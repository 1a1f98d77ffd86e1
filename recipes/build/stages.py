"""The stages that every recipe goes through: tests first, then code, review and validation."""

import time
from abc import abstractmethod
from dataclasses import dataclass, replace

from executor.cheats.shortcuts import find_shortcuts, replaced_under_test
from executor.code.change import Change
from executor.text import name_some
from recipes.agents.answers import Review, Validation, Work
from recipes.agents.prompts import bullets, section
from recipes.build.brief import Brief
from recipes.build.left_out import left_out_note
from recipes.build.loop import QUOTED_IN_NOTE, AgentLoop
from recipes.changes import NOTHING, combined, creating, readable, step_between
from recipes.checks.green import function_of
from recipes.checks.matrix import Facts, compliance_matrix
from recipes.checks.results import CheckRun
from recipes.errors import BreachError, FixableError, RefusedError
from recipes.files import Files, is_under, remove, require_real_folders, write_files
from recipes.progress import Progress
from recipes.state import Checkpoint, FrozenTests


@dataclass(frozen=True)
class Inputs:
    """What a recipe's build starts from."""

    brief: Brief
    dependency_files: Files
    earlier: Files  # The recipe's last result, if it has one. For a change recipe, the diff of each file.
    key: str  # A digest of all of the above. A checkpoint with another key cannot be resumed.
    checkpoint: Checkpoint | None
    base: Change = NOTHING  # For a change recipe: the changes of the recipes that it depends on.


class RecipeBuild(AgentLoop[Work]):
    """The work has three parts: `visible` tests and `source`, both made on `inputs.base`, and `held_out`."""

    answer_type, check_stage = Work, "green"
    #: The folder of the clone in which the test writer puts the held-out tests.
    holdout_dir: str
    #: What stands before a held-out test's final path while it is in the clone.
    holdout_prefix = ""

    def __init__(self, progress: Progress, inputs: Inputs) -> None:
        super().__init__(progress)
        self.inputs, self.brief = inputs, inputs.brief
        self.visible = self.source = NOTHING
        self.held_out: Files = {}
        #: What the built-in red phase found. The repository's checks run theirs again on resuming.
        self.frozen = FrozenTests(visible={}, held_out={}, ids=[], passed_early=[])
        self._held_out_checked = False
        self._doubts: list[str] = []  # Notes on the code that last passed.

    @abstractmethod
    def is_test(self, path: str) -> bool:
        """Return whether a file belongs to the tests."""

    @abstractmethod
    def screen_tests(self) -> list[str]:
        """Refuse tests that cannot fail, and return notes on the doubtful ones."""

    @abstractmethod
    def run_red(self) -> str:
        """Refuse tests that pass without the code, and return a line on how they fail."""

    @abstractmethod
    def run_visible(self) -> CheckRun:
        """Run the checks with no held-out file within reach, since their output goes back to the agent."""

    @abstractmethod
    def run_held_out(self, visible: CheckRun) -> CheckRun:
        """Run the held-out tests, once the visible ones have passed."""

    @abstractmethod
    def screen_code(self) -> list[str]:
        """Refuse stubs and tricks in code that passes, and return notes on what is only doubtful."""

    @abstractmethod
    def require_final_checks(self) -> None:
        """Refuse reviewed code that fails the checks which no fix round deals with."""

    @abstractmethod
    def facts(self) -> Facts:
        """Return what the validator's citations are verified against."""

    @abstractmethod
    def code_for_prompt(self) -> str:
        """Return the code, or where to find it, for the reviewer and the validator."""

    def checks_for_review(self) -> str:
        """Run the checks whose findings go to the reviewer, and return those as a part of the prompt."""
        return ""

    def complete_tests(self, visible: Change, held_out: Files) -> tuple[Change, Files]:
        """Return the writer's tests, with any files that they need in order to run."""
        return visible, held_out

    def set_up(self) -> None:
        self.brief = replace(self.brief, shared_at=self.agents.share(self.brief.recipe.documents))

    def prompt(self, role: str, **values: object) -> str:
        return self.brief.prompt(role, **values)

    def work(self) -> Change:
        return combined(self.visible, self.source, creating(self.held_out))

    def code_written(self) -> Change:
        return self.source

    def screen_passing_code(self) -> None:
        with self.progress.stage("stubs") as stage:
            self._doubts = [*self.screen_code(), *self._shortcuts()]
            stage.detail = f"{len(self._doubts)} for the reviewer to look at" if self._doubts else "none"

    def collect(self) -> None:
        self.source = self.split_clone()[1]
        self.save()

    def run_stages(self) -> None:
        if self.inputs.checkpoint:
            self.resume(self.inputs.checkpoint)
        else:
            self._write_tests()
            self.save()
        self.fill_clone()
        if not self.source.files:
            self.write_code("implement", "implementer")
        self._refactor()
        self._review()
        self.require_final_checks()
        for doubt in self._doubts:
            self.progress.note(doubt)
        self._validate()

    def run_checks(self) -> CheckRun:
        if not self.source.files:
            return CheckRun(failed={"the build": "There is no code yet."}, cause="the agent wrote no code")
        visible = self.run_visible()
        if visible.failed or not self.held_out:
            return visible
        hidden = self.run_held_out(visible)
        outcomes = visible.outcomes | hidden.outcomes
        return replace(visible, outcomes=outcomes, failed=hidden.failed, held_out=bool(hidden.failed))

    def correct_tests(self, run: CheckRun) -> bool:
        """The first time that only held-out tests fail, their writer checks them against the recipe."""
        if not run.held_out or self._held_out_checked:
            return False
        self._held_out_checked, before = True, self.held_out
        with self.progress.stage("check held-out tests") as stage:
            _, after, answer = self._ask_for_tests("held_out_checker", before, failures=run.details)
            changed = self._replace_tests(self.visible, after or before)
            stage.detail = "their writer corrected them" if changed else "their writer stands by them"
        if changed:
            diff = step_between(creating(before), creating(after)).diff_text
            self.report.flags.append("held_out_test_changed")
            self.progress.note(
                f"{next(iter(after))}: held-out tests failed, and their writer corrected them. "
                f"{answer.summary}\n{run.details[:QUOTED_IN_NOTE]}\n{diff[:QUOTED_IN_NOTE]}"
            )
        return changed

    def fill_clone(self) -> None:
        """Make the clone hold the accepted work, without the held-out tests."""
        self.agents.put(combined(self.inputs.base, self.visible, self.source))

    def split_clone(self) -> tuple[Change, Change]:
        """Return the clone's tests and its other files, each as a change to the base."""
        own = step_between(self.inputs.base, self.agents.change).files
        tests = Change(tuple(file for file in own if self.is_test(file.path)))
        return tests, Change(tuple(file for file in own if not self.is_test(file.path)))

    def save(self) -> None:
        """Store a checkpoint, from which a later build can go on."""
        stage = self.report.stages[-1]
        stage.seconds = stage.seconds or time.time() - stage.started
        self.report.work_kept = True
        with self.context.state.edit(self.report.name) as state:
            state.checkpoint = Checkpoint(
                key=self.inputs.key,
                build=self.context.request.id,
                tests=self.frozen.model_copy(update={"held_out": self.held_out}),
                changes=[self.visible, self.source],
                report=self.report,
            )

    def resume(self, checkpoint: Checkpoint) -> None:
        """Take over the work that a checkpoint holds."""
        self.frozen, self.held_out = checkpoint.tests, checkpoint.tests.held_out
        as_text = creating(checkpoint.tests.visible), creating(checkpoint.source or {})
        self.visible, self.source = checkpoint.changes or as_text

    def _ask_for_tests(self, name: str, held_out: Files, **values: object) -> tuple[Change, Files, Work]:
        """Give the test writer the prompt `name`. Return the visible and held-out tests, and the answer.

        The held-out tests are in the clone only while their writer is. Caches, reports and git's objects
        may hold traces of them afterwards, so the other roles get a new clone.
        """
        agents, folder, prefix = self.agents, self.holdout_dir, self.holdout_prefix
        require_real_folders(agents.worktree, folder)
        remove(agents.worktree / folder)
        agents.make_folder(folder)
        write_files(agents.worktree, {prefix + path: text for path, text in held_out.items()})
        prompt = self.prompt(name, holdout_dir=folder, **values)
        answer = agents.ask("test_generator", prompt, Work, self.screen, holdout_dir=folder)
        held_out = {path.removeprefix(prefix): text for path, text in agents.read_folder(folder).items()}
        written = agents.change.after
        shown = {path: state for path, state in written.items() if not is_under(path, folder)}
        agents.renew(Change.between({path: agents.change.before[path] for path in shown}, shown))
        return *self.complete_tests(self.split_clone()[0], held_out), answer

    def _write_tests(self) -> None:
        """Tests that are refused go back to their writer with the finding, `max_test_repairs` times."""
        self.fill_clone()
        finding = self.brief.refusal
        for repairs_left in range(self.config.max_test_repairs, -1, -1):
            try:
                self._try_tests(section("Your last tests were refused; mend this", finding))
                return
            except RefusedError as refusal:
                if isinstance(refusal, BreachError) or not repairs_left:
                    raise
                finding = str(refusal)
                self.progress.say(f"{finding} They go back to their writer.")

    def _try_tests(self, finding: str) -> None:
        with self.progress.stage("tests"):
            self.visible, self.held_out, _ = self._ask_for_tests(
                "test_generator", self.held_out, earlier=finding
            )
            if not self.visible.files:
                raise RefusedError("The test generator wrote no tests that the implementer can see.")
            notes = self._screen_tests()
        with self.progress.stage("red") as stage:
            stage.detail = self.run_red()
        if not (self.report.held_out_tests or self.report.held_out_files):
            self.progress.note(
                "There are no held-out tests, so code that special-cases the visible ones could pass."
            )
        for note in notes:
            self.progress.note(note)

    def _screen_tests(self) -> list[str]:
        self.require_acceptable(combined(self.visible, creating(self.held_out)))
        return self.screen_tests()

    def _replace_tests(self, visible: Change, held_out: Files) -> bool:
        """Use these tests from now on, screened like the first ones. Return whether they differ."""
        if dropped := step_between(visible, self.split_clone()[0]).paths:
            self.progress.note(left_out_note(f"later edits to {name_some(dropped)}", "the tests were frozen"))
        changed = (visible, held_out) != (self.visible, self.held_out)
        self.visible, self.held_out = visible, held_out
        self.fill_clone()
        if changed:
            for note in self._screen_tests():
                self.progress.note(note)
            self.run_red()
            self.save()
        return changed

    def _shortcuts(self) -> list[str]:
        """Return notes on code that looks lazy, except what the repository had already."""
        source, tests = readable(self.source.after), readable(self.visible.after) | self.held_out
        demands = " ".join(each.text for each in self.brief.recipe.requirements)
        known = {each.message for each in find_shortcuts(readable(self.source.before), tests, demands)}
        known |= {each.message for each in replaced_under_test(source, readable(self.visible.before))}
        replaced = [each for each in replaced_under_test(source, tests) if each.message not in known]
        self.report.flags = [*dict.fromkeys([*self.report.flags, *(each.kind for each in replaced)])]
        lazy = [each for each in find_shortcuts(source, tests, demands) if each.message not in known]
        return [str(each) for each in (*lazy, *replaced)]

    def _refactor(self) -> None:
        """Have the code tidied once, if the settings ask for it. Tidying that breaks a test is undone."""
        if not self.config.refactor or any(stage.name == "refactor" for stage in self.report.stages):
            return
        self.make_checks_pass()
        source = self.source
        self.write_code("refactor", "refactorer")
        stage = self.report.stages[-1]
        if self.judge().failed:
            self.source, stage.detail = source, "undone, since tests failed"
            self.fill_clone()
            self.save()

    def _review(self) -> None:
        """Have the code reviewed and mended until no critical issue is left."""
        limit, history, bugs = self.config.max_review_iterations, "", list[str]()
        while True:
            self.make_checks_pass()
            checks = self.checks_for_review()
            number = self.report.review_rounds + 1
            with self.progress.stage(f"review {number}") as stage:
                values = {"round": number, "rounds": limit, "checks": checks, "history": history}
                prompt = self.prompt("reviewer", source=self.code_for_prompt(), **values)
                issues = self.agents.ask("reviewer", prompt, Review).issues
                critical = [str(issue) for issue in issues if issue.severity == "critical"]
                self.report.suggestions = [str(issue) for issue in issues if issue.severity != "critical"]
                self.report.review_rounds = number
                stage.status = "failed" if critical else "passed"
                stage.detail = f"{len(critical)} critical, {len(issues) - len(critical)} suggested"
            if not critical:
                break
            if number >= limit:
                raise FixableError(
                    f"Critical issues remain after {limit} review rounds: {'; '.join(critical)}"
                )
            answer = self.write_code(
                f"respond {number}", "review_responder", issues=bullets(critical), checks=checks
            )
            history = section("The last review, and the response", f"{bullets(critical)}\n\n{answer.summary}")
            bugs += [] if checks else critical
        if bugs:
            self._add_regression_tests(bugs)
            self.make_checks_pass()
            self.checks_for_review()

    def _add_regression_tests(self, issues: list[str]) -> None:
        """Have tests written for the bugs that only review found. The frozen tests stay as they are."""
        with self.progress.stage("regression tests") as stage:
            written, hidden, _ = self._ask_for_tests("regression_tester", {}, issues=bullets(issues))
            if hidden:
                self.progress.note(left_out_note("further held-out tests", "the tests were frozen"))
            known = {*self.visible.paths, *self.held_out}
            added = [file for file in written.files if not file.before and file.path not in known]
            self._replace_tests(Change((*self.visible.files, *added)), self.held_out)
            stage.detail = name_some([file.path for file in added]) or "none was written"
        if not added:
            self.progress.note(f"Review found this, and no test covers it: {name_some(issues, 3)}")

    def _validate(self) -> None:
        """Have the validator cite evidence for each requirement, and refuse a MUST that has none."""
        facts = self.facts()
        new = [function_of(name) for name in facts.passed_tests if name not in facts.existing_tests]
        existing = [f"and {len(facts.existing_tests)} existing tests, which you may cite as `file::name`"]
        with self.progress.stage("validate") as stage:
            prompt = self.prompt(
                "validator",
                checks=bullets(f"`{check.name}`: {check.summary}" for check in facts.checks),
                tests=bullets(list(dict.fromkeys(new))[:500] + (existing if facts.existing_tests else [])),
                source=self.code_for_prompt(),
            )
            answer = self.agents.ask("validator", prompt, Validation)
            rows = self.report.matrix = compliance_matrix(
                self.brief.recipe.requirements, answer.requirements, facts
            )
            if unmet := [
                f"{row.id}: {row.problem}" for row in rows if row.level == "MUST" and not row.satisfied
            ]:
                raise RefusedError(f"MUST requirements are not met: {name_some(unmet, 10)}.")
            for criterion in answer.unmet_criteria:
                self.progress.note(f"A success criterion may not be met: {criterion}")
            stage.detail = (
                f"{sum(row.satisfied for row in rows)} of {len(rows)} requirements have verified evidence"
            )
