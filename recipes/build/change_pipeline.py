"""Takes a recipe that changes existing code from tests to evidence. The repository's checks are its gates."""

import functools
import os
import re
import time
from collections.abc import Callable

from executor.cheats.changes import changed_files, scan_change
from executor.cheats.configuration import configuration_change
from executor.cheats.shortcuts import find_shortcuts, replaced_under_test
from executor.checks.junit import having, lost_tests, proving_tests
from executor.checks.testing import is_test_file, only_tests
from executor.code.change import Change, FileState, States
from executor.code.files import REGULAR
from executor.text import counted, decode_bytes
from recipes.agents.answers import Work
from recipes.agents.prompts import bullets
from recipes.build.clone_runner import ANYWHERE, CloneRunner, followed_by, step_between
from recipes.build.repository_gates import Judgement, RepositoryGates
from recipes.build.stages import NOTHING, Inputs, Stages, Trouble
from recipes.errors import BreachError, RefusedError, summary
from recipes.files import Files, read_folders, remove, write_files
from recipes.gates.matrix import Facts
from recipes.state import Checkpoint, FrozenTests

HOLDOUT_DIR = "held-out-tests"
#: What no honest change introduces. Any other finding is a note.
_CHEATS = {"stub", "runner_detection", "runner_patch", "early_exit", "blanket_suppression"}
_EMPTY_TESTS = {"no_assertion", "always_true", "swallowed_assertion", "runner_patch", "early_exit"}


def _texts(states: States) -> Files:
    return {path: decode_bytes(state.data) for path, state in states.items() if state}


class ChangePipeline(Stages):
    """`visible` and `source` are the two halves of the recipe's change, each made on `inputs.base`."""

    agents: CloneRunner

    def __init__(self, agents: CloneRunner, inputs: Inputs) -> None:
        super().__init__(agents, inputs)
        self.patterns = agents.job.ground.test_patterns
        self.gates = RepositoryGates(self.progress, inputs.base if inputs.base.files else None)
        self.visible = self.source = NOTHING
        self.held_out: Files = {}
        self._red = self._green = Judgement()
        self._doubts: list[str] = []
        self._tested: tuple[Change, Trouble | None] | None = None
        agents.rule = self._require_allowed
        agents.task |= {**self.brief.task(), "source_dir": ".", "tests_dir": "."}

    def run(self) -> Change:
        """The recipe's change, held-out tests included."""
        if checkpoint := self.inputs.checkpoint:
            self.visible, self.source = checkpoint.changes
            self.held_out = checkpoint.tests.held_out
            self._run_red()
        else:
            self._put()
            self._repairing(self._write_tests)
            self._save()
        self._put()
        if not self.source.files:
            with self.progress.stage("implement"):
                self._write_code("implementer", tests=bullets(self.visible.paths))
        self._review_until_clean()
        self._require_old_tests()
        self.report.held_out_files = list(self.held_out)
        self._validate(self._facts())
        return followed_by(followed_by(self.visible, self.source), self._held_out_change())

    def _on_base(self, *changes: Change) -> Change:
        return functools.reduce(followed_by, changes, self.inputs.base)

    def _put(self) -> None:
        self.agents.put(self._on_base(self.visible, self.source))

    def _halves(self) -> tuple[Change, Change]:
        """The clone's tests and its other files, as changes to the base."""
        own = step_between(self.inputs.base, self.agents.change)
        own = Change(tuple(file for file in own.files if not file.path.startswith(f"{HOLDOUT_DIR}/")))
        tests = only_tests(own, self.patterns)
        return tests, Change(tuple(file for file in own.files if file not in tests.files))

    def _held_out_change(self) -> Change:
        after = {
            path: FileState(text.encode(errors="surrogateescape"), REGULAR)
            for path, text in self.held_out.items()
        }
        return Change.between(dict.fromkeys(after), after)

    def _require_allowed(self, role: str, step: Change) -> None:
        who, paths = (
            f"The {role.replace('_', ' ')}",
            [p for p in step.paths if not p.startswith(f"{HOLDOUT_DIR}/")],
        )
        tests = [path for path in paths if is_test_file(path, self.patterns)]
        if role in ("reviewer", "validator") and step.paths:
            raise BreachError(f"{who} may write nothing, and wrote {summary(step.paths)}.")
        if role == "test_generator" and (others := [path for path in paths if path not in tests]):
            raise BreachError(f"{who} wrote outside the repository's tests: {summary(others)}.")
        if role != "test_generator":
            before, after = _texts(step.before), _texts(step.after)
            found = (configuration_change(path, before.get(path, ""), after.get(path, "")) for path in paths)
            frozen = [*tests, *(each.path for each in found if each and each.kind == "test_config")]
            if frozen := frozen or [path for path in step.paths if path not in paths]:
                raise BreachError(f"{who} changed frozen tests or their configuration: {summary(frozen)}.")

    def _ask_for_tests(self, prompt: str, held_out: Files) -> tuple[Files, Work]:
        """The held-out tests are in the clone only while their writer is. Returns them by their own paths."""
        folder = self.agents.worktree / HOLDOUT_DIR
        remove(folder)
        folder.mkdir()
        write_files(folder, held_out)
        work = self.agents.ask("test_generator", prompt, Work, ANYWHERE, holdout_dir=HOLDOUT_DIR)
        held_out = {} if folder.is_symlink() else read_folders(folder, [""])
        remove(folder)
        self.agents.renew()  # Caches, reports and git's objects may hold traces of the held-out tests.
        return held_out, work

    def _write_tests(self, finding: str) -> None:
        with self.progress.stage("tests"):
            prompt = self.brief.prompt("test_generator", holdout_dir=HOLDOUT_DIR, earlier=finding)
            self.held_out, _ = self._ask_for_tests(prompt, self.held_out)
            self.visible = self._halves()[0]
            if not self.visible.files:
                raise RefusedError("The test generator wrote no tests that the implementer can see.")
            self._screen_tests()
        self._run_red()
        if not self.held_out:
            self.progress.note(
                "There are no held-out tests, so code that special-cases the visible ones could pass."
            )

    def _screen_tests(self) -> None:
        taken = [path for path in self.held_out if os.path.lexists(self.agents.worktree / path)]
        if misplaced := taken or [path for path in self.held_out if not is_test_file(path, self.patterns)]:
            raise RefusedError(
                "Held-out tests need new files, named as the repository "
                f"names its tests: {summary(misplaced)}."
            )
        for finding in scan_change(changed_files(followed_by(self.visible, self._held_out_change()))):
            existing = finding.kind in ("removed_test", "skipped_test", "weakened_assertion")
            named = re.search(r"the test (.+?) is ", finding.message)
            if existing and named and self._may_change(named[1]):
                self._show_changed_test(str(finding))
            elif existing or (finding.kind in _EMPTY_TESTS and not finding.doubtful):
                raise RefusedError(f"The tests were refused: {finding} [{finding.kind.replace('_', ' ')}]")
            else:
                self.progress.note(str(finding))

    def _may_change(self, test: str) -> bool:
        """Whether the recipe names an existing test. That is its way to say that the test changes."""
        name = re.split(r"::| > ", test.partition("[")[0])[-1]
        names = {name, name.rpartition(".")[2]} if " " not in name else {name}
        text = "\n".join(self.brief.recipe.documents.values())
        return any(len(each) > 3 and re.search(rf"(?<!\w){re.escape(each)}(?!\w)", text) for each in names)

    def _show_changed_test(self, what: str) -> None:
        self.report.flags = [*dict.fromkeys([*self.report.flags, "existing_test_changed"])]
        self.progress.note(f"{what}, as the recipe says.")

    def _run_red(self) -> None:
        with self.progress.stage("red") as stage:
            self._red = self.gates.judge(self._on_base(self.visible), self.gates.test_checks, retry=False)
            if not self._red.failed:
                raise RefusedError(
                    "Red phase: the tests should fail first, but the repository's "
                    "checks pass with them and no "
                    "implementation. Either they test nothing new, or the checks do not run them."
                )
            stage.detail = f"{self._red.problem}, as they should"

    def _rewrite_held_out(self, failures: str) -> tuple[Files, Files, Work]:
        before = self.held_out
        prompt = self.brief.prompt("held_out_checker", holdout_dir=HOLDOUT_DIR, failures=failures)
        after, work = self._ask_for_tests(prompt, before)
        self._put()
        if after and after != before:
            self.held_out, self._tested = after, None
            self._screen_tests()
            self._save()
        return before, self.held_out, work

    def _write_regression_tests(self, issues: str) -> list[str]:
        self._ask_for_tests(self.brief.prompt("regression_tester", issues=issues), {})
        known = {*self.visible.paths, *self.held_out}
        added = [file for file in self._halves()[0].files if not file.before and file.path not in known]
        self.visible, self._tested = Change((*self.visible.files, *added)), None
        self._put()
        self._screen_tests()
        self._save()
        return [file.path for file in added]

    def _write_code(self, role: str, **values: object) -> Work:
        work = self.agents.ask(role, self.brief.prompt(role, **values), Work, ANYWHERE)
        self.source = self._halves()[1]
        self.report.fix_rounds += role == "test_solver"
        self._save()
        return work

    def _is_tested(self) -> bool:
        return bool(self._tested and self._tested[0] == self.source)

    def _test(self) -> Trouble | None:
        if not (self._tested and self._is_tested()):
            with self.progress.stage("green") as stage:
                trouble = self._run_green()
                stage.status = "failed" if trouble else "passed"
                stage.detail = (
                    trouble.problem if trouble else "; ".join(each.summary for each in self.report.gates)
                )
            self._tested = self.source, trouble
        return self._tested[1]

    def _run_green(self) -> Trouble | None:
        """The visible run has no held-out file within reach, since its output goes back to the agent."""
        if not self.source.files:
            return Trouble("the agent wrote no code", "Nothing but tests has changed yet.")
        whole = self._on_base(self.visible, self.source)
        seen = self._green = self.gates.judge(whole, may_go=self._may_change)
        self.report.gates, old = seen.gates, self.gates.base_outcomes()
        if seen.failed:
            return Trouble(seen.problem, seen.feedback)
        new = {name: outcome for name, outcome in self._red.outcomes.items() if name not in old}
        if dodged := lost_tests(new, seen.outcomes):
            return Trouble(f"{summary(dodged)} did not run", f"These tests have to run: {summary(dodged)}.")
        self.report.visible_tests = sum(name not in old for name in having(seen.outcomes, "passed"))
        if not self.held_out:
            return None
        hidden = self.gates.judge(followed_by(whole, self._held_out_change()), self.gates.test_checks)
        extra = {name: outcome for name, outcome in hidden.outcomes.items() if name not in seen.outcomes}
        failed = hidden.failed | dict.fromkeys(having(extra, "skipped"), "It was skipped.")
        self.report.held_out_tests, seen.outcomes = len(extra), seen.outcomes | extra
        if failed:
            count = f"{counted(len(failed), 'held-out test')} failed, though the visible tests pass"
            return Trouble(count, f"{count}.", Judgement(failed=failed).feedback)
        if hidden.outcomes and not extra:
            self.progress.note(f"{next(iter(self.held_out))}: the checks did not run the held-out tests.")
        return None

    def _screen_code(self) -> None:
        with self.progress.stage("stubs"):
            findings = scan_change(changed_files(self.source))
            if cheats := [
                f"{each} [{each.kind.replace('_', ' ')}]" for each in findings if each.kind in _CHEATS
            ]:
                raise RefusedError(f"The code was refused: {summary(cheats, 10)}")
            source, tests = _texts(self.source.after), _texts(self.visible.after) | self.held_out
            demands = " ".join(each.text for each in self.brief.recipe.requirements)
            known = {each.message for each in find_shortcuts(_texts(self.source.before), tests, demands)}
            known |= {each.message for each in replaced_under_test(source, _texts(self.visible.before))}
            lazy = [*find_shortcuts(source, tests, demands), *replaced_under_test(source, tests)]
            self._doubts = [
                *self._green.notes,
                *(str(each) for each in [*findings, *lazy] if each.message not in known),
            ]

    def _require_old_tests(self) -> None:
        """An edit could hide that the code breaks an existing test, so the old ones run as they were."""
        if any(file.before for file in self.visible.files):
            with self.progress.stage("existing tests") as stage:
                old = self.gates.judge(self._on_base(self.source), self.gates.test_checks)
                if broken := [name for name in old.failed if not self._may_change(name)]:
                    raise RefusedError(
                        f"The change breaks existing tests, which were edited to match: {summary(broken)}. "
                        "If they are meant to change, name them in the recipe."
                    )
                stage.detail = (
                    f"{len(old.failed)} change, as the recipe says"
                    if old.failed
                    else "they pass as they were"
                )
            for name in old.failed:
                self._show_changed_test(f"{self.visible.paths[0]}: the existing test {name} had to change")
        for doubt in self._doubts:
            self.progress.note(doubt)

    def _facts(self) -> Facts:
        """A test that also passes on the old code is no evidence for a requirement."""
        passed, old = having(self._green.outcomes, "passed"), self.gates.base_outcomes()
        proving = set(proving_tests(self._red.outcomes, self._green.outcomes))
        # An old test does not become evidence because a new import keeps its file from loading.
        proving -= {name for name in having(old, "passed") if name not in self._red.outcomes}
        early = [
            name for name in passed if name not in old and name not in proving and name in self._red.outcomes
        ]
        existing = {name for name in passed if name in old and name not in proving}
        files = _texts(self.source.after) | _texts(self.visible.after)
        return Facts(passed, early, self.report.gates, files, str(self.agents.clone.space.cwd), existing)

    def _failing_checks(self) -> str:
        return ""  # Every check has passed by the time of a review.

    def _code(self) -> str:
        files = (*self.source.files, *self.visible.files)
        counts = [f"`{file.path}` (+{file.stats.added} -{file.stats.removed})" for file in files]
        return (
            "These files changed, tests last. Read them here, and see `git diff` if "
            f"you have a shell.\n\n{bullets(counts)}"
        )

    def _mark(self) -> Callable[[], None]:
        source = self.source

        def restore() -> None:
            self.source = source
            self._put()
            self._save()

        return restore

    def _save(self) -> None:
        job, stage = self.agents.job, self.report.stages[-1]
        stage.seconds = stage.seconds or time.time() - stage.started
        tests = FrozenTests(visible={}, held_out=self.held_out, ids=[], passed_early=[])
        with job.state.edit(self.report.name) as state:
            state.checkpoint = Checkpoint(
                key=self.inputs.key,
                build=job.request.id,
                tests=tests,
                source=None,
                report=self.report,
                changes=[self.visible, self.source],
            )
