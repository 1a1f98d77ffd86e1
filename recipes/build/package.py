"""A recipe for a new Python package. Its checks are built in: pytest, pyright, ruff and coverage."""

from dataclasses import replace

from executor.cheats import find_stubs, scan_source, scan_tests
from executor.checks.junit import having
from executor.code.change import Change
from executor.text import name_some
from recipes.agents.prompts import fenced, listing, section
from recipes.build.packaging import as_package, with_import_path
from recipes.build.screening import screen, screen_source, screen_tests
from recipes.build.snapshot import take_snapshot
from recipes.build.stages import RecipeBuild
from recipes.build.write_limits import require_inside, require_text
from recipes.changes import creating, files_of
from recipes.checks.browser import browser_check
from recipes.checks.completeness import missing_exports, missing_modules
from recipes.checks.green import PackageTests, function_of
from recipes.checks.matrix import Facts
from recipes.checks.quality import quality_checks
from recipes.checks.red import red_phase
from recipes.checks.results import CheckRun
from recipes.checks.strength import mutation_sample
from recipes.errors import FixableError, RefusedError
from recipes.files import Files, is_under, under
from recipes.layout import Layout


class PackageBuild(RecipeBuild):
    """Builds a package from nothing, in its own source folder and its own folder of tests."""

    def set_up(self) -> None:
        """The recipe's own folders start empty, and its dependencies are there without held-out tests."""
        super().set_up()
        self.layout, self.holdout_dir = self.brief.layout, self.brief.layout.holdout_dir
        layouts = [Layout.of(each.name, self.config) for each in self.brief.dependencies]
        folders = [folder for each in (self.layout, *layouts) for folder in each.folders]
        secret, files = [each.holdout_dir for each in layouts], self.inputs.dependency_files
        shown = {path: text for path, text in files.items() if not is_under(path, *secret)}
        self.agents.open(take_snapshot(self.context, self.agents.folder, without=folders, adding=shown))
        self.agents.task |= self.brief.task()
        self.tools = self.agents.set_up_tools(self.brief.packages)
        self.report.stages[-1].detail = ", ".join(self.brief.packages) or "no packages to install"

    def run_stages(self) -> None:
        super().run_stages()
        self._require_complete()
        if self.config.mutants and self.config.mutation_seconds:
            self._sample_mutants()

    @property
    def code(self) -> Files:
        """The package's files."""
        return files_of(self.source)

    def prompt(self, role: str, **values: object) -> str:
        """The first prompts for tests and for code also show what the last build wrote."""
        if role == "test_generator":
            tests = under(self.inputs.earlier, self.layout.tests_dir)
            shown = {path: text for path, text in tests.items() if not is_under(path, self.holdout_dir)}
            title = "The visible tests of the last build; write again those that still hold"
            values["earlier"] = f"{values['earlier']}{section(title, listing(shown))}"
        elif role == "implementer":
            title = "The code of the last build; write again what still holds, and change little"
            values["earlier"] = section(title, listing(under(self.inputs.earlier, self.layout.source_dir)))
            values["tests"] = listing(self.frozen.visible)
        return super().prompt(role, **values)

    def code_for_prompt(self) -> str:
        return listing(self.code)

    def is_test(self, path: str) -> bool:
        return is_under(path, self.layout.tests_dir)

    def screen(self, role: str, step: Change) -> None:
        folder = self.layout.tests_dir if role == "test_generator" else self.layout.source_dir
        require_inside(role, step, [folder])

    def collect(self) -> None:
        self.source = creating(as_package(files_of(self.split_clone()[1]), self.layout.source_dir))
        self.fill_clone()
        self.save()

    def require_acceptable(self, change: Change) -> None:
        require_text(change)
        super().require_acceptable(change)

    def complete_tests(self, visible: Change, held_out: Files) -> tuple[Change, Files]:
        files = as_package(files_of(visible), self.layout.tests_dir)
        held_out = as_package(held_out, self.holdout_dir)
        return creating(files and with_import_path(files, held_out, self.layout)), held_out

    def screen_tests(self) -> list[str]:
        visible = files_of(self.visible)
        notes, self._doubted_tests = screen_tests(visible | self.held_out, visible)
        return notes

    def run_red(self) -> str:
        tests = self.frozen = red_phase(self.tools, self.layout, files_of(self.visible), self.held_out)
        self.report.held_out_tests = sum(is_under(name, self.holdout_dir) for name in tests.ids)
        self.report.visible_tests = len(tests.ids) - self.report.held_out_tests
        passing = dict.fromkeys(map(function_of, tests.passed_early))
        if early := [name for name in passing if name not in self._doubted_tests]:
            self.progress.note(
                f"These tests pass with no implementation, and prove nothing: {name_some(early)}."
            )
        return f"{len(tests.ids) - len(tests.passed_early)} of {len(tests.ids)} tests fail, as they should"

    def run_visible(self) -> CheckRun:
        """The report lists no check yet. `checks_for_review` lists them all, once every test passes."""
        screen_source(scan_source(self.code))
        self._tests = PackageTests(self.tools, self.layout, self.code, self.frozen)
        return replace(self._tests.run_visible(), results=[])

    def run_held_out(self, visible: CheckRun) -> CheckRun:
        return self._tests.run_held_out()

    def screen_code(self) -> list[str]:
        code, tests = self.code, self.frozen.visible | self.held_out
        shown = screen(scan_source(code), "The code was refused")
        self.report.suppressions = shown + [str(each) for each in scan_tests(tests) if not each.refuse]
        return screen(find_stubs(code), "Stubs detected", FixableError)

    def checks_for_review(self) -> str:
        """The quality checks run before each review, so that a review round can mend what they find."""
        if not self.report.gates:
            with self.progress.stage("gates") as stage:
                results = self.report.gates = quality_checks(self.tools, self.code, self._tests.runs)
                if acceptance := self.brief.recipe.acceptance:
                    results.append(browser_check(self.tools, self.code, acceptance))
                stage.status = "passed" if all(each.passed for each in results) else "failed"
                stage.detail = CheckRun(results).summary
        failed = [
            f"{each.name}: {each.summary}\n{each.output}" for each in self.report.gates if not each.passed
        ]
        failed += [
            f"{name} is promised and not defined" for name in missing_exports(self.brief.recipe, self.code)
        ]
        return section("Checks that fail", fenced("\n".join(failed)) if failed else "")

    def require_final_checks(self) -> None:
        failed = [each for each in self.report.gates if not each.passed]
        if causes := [
            f"{each.name}: {each.summary}: {name_some(each.output.splitlines(), 3)}" for each in failed
        ]:
            raise FixableError(f"Quality gate failed: {'; '.join(causes)}")

    def facts(self) -> Facts:
        passed, files = having(self.check().outcomes, "passed"), self.code | self.frozen.visible
        cwd = str(self.agents.clone.space.cwd)
        return Facts(passed, self.frozen.passed_early, self.report.gates, files, cwd)

    def _require_complete(self) -> None:
        with self.progress.stage("completeness"):
            if names := missing_exports(self.brief.recipe, self.code):
                raise RefusedError(f"The package is incomplete: it never defines {name_some(names, 10)}.")
            if paths := missing_modules(self.brief.recipe, self.code):
                self.progress.note(f"The recipe lists modules that were not written: {name_some(paths, 10)}.")

    def _sample_mutants(self) -> None:
        with self.progress.stage("mutation") as stage:
            sample = self.report.mutation = mutation_sample(self._tests)
            stage.detail = f"the tests caught {sample.caught} of {sample.tried} mutants"
            if sample.tried and not sample.caught:
                self.report.flags.append("tests_miss_the_code")
                self.progress.note(f"{sample.survivors[0]}: no fault put into the code made a test fail.")
