"""Carries out an ImplementationPlan: one file, under the same rules as a recipe's code."""

from collections.abc import Callable, Sequence
from pathlib import PurePosixPath

from executor.cheats import Finding, find_stubs, scan_source
from executor.code.artifacts import ImplementationPlan
from executor.code.change import Change
from executor.code.guards import check_permitted
from executor.code.tree import Tree
from recipes.agents.answers import Work
from recipes.agents.prompts import bullets, render, section
from recipes.build.agent_runner import AgentRunner
from recipes.build.job import Crew, Job, Request
from recipes.build.progress import Progress
from recipes.build.repository_gates import Judgement, RepositoryGates
from recipes.build.run import Outcome
from recipes.build.screening import screen, screen_source
from recipes.build.snapshot import require_real_folders
from recipes.config import Config
from recipes.errors import RefusedError
from recipes.files import Files, read_folders, write_files
from recipes.gates.green import describe, failures
from recipes.gates.pytest_run import PytestRun, run_pytest
from recipes.gates.red import missing_import
from recipes.report import GateResult, Log, RecipeReport


def implement(
    plan: ImplementationPlan, request: Request, config: Config, reasons: Sequence[str] = ()
) -> Outcome:
    """Has an agent write the plan's target. `reasons` say why earlier attempts were rejected."""
    tree = Tree(request.repo)
    target = tree.real_path(plan.target, follow_last=True)
    tree.original(target)  # The change is made against the file as it is now, or is refused as protected.
    check_permitted(request.repo, [target], None)
    job = Job(request, config)
    progress = Progress(job, RecipeReport(name=target, reason="an approved plan"))

    def work() -> Change | None:
        with progress.attempt(), AgentRunner(progress, "file") as agents:
            tree.write(target, _FileBuild(agents, plan, target, reasons).run().encode())
            progress.end("built")
            return tree.change()
        return None

    with job.running():
        job.emit(Log("info", f"Agent: {job.agent.label}"))
        with Crew[Change | None](job) as crew:
            crew.start(target, work)
            change = crew.finished()[target]
    return Outcome([progress.report], change, job.agent_label, job.stop_reason)


class _FileBuild:
    """Writes the file, and mends it until the plan's related tests pass."""

    def __init__(
        self, agents: AgentRunner, plan: ImplementationPlan, target: str, reasons: Sequence[str]
    ) -> None:
        self.agents, self.progress, self.target = agents, agents.progress, target
        require_real_folders(agents.worktree, target)
        self.before = read_folders(agents.job.request.repo, [target])
        write_files(agents.worktree, self.before)
        folder = PurePosixPath(target).parent
        (agents.worktree / folder).mkdir(parents=True, exist_ok=True)
        self.tests = [name for name in plan.related_tests if self._is_test_file(name.partition("::")[0])]
        agents.task |= {
            "recipe": target,
            "target": target,
            "package": folder.name,
            "source_dir": str(folder),
            "tests_dir": agents.job.config.tests_root,
            "requirements": [
                {"id": f"step_{number}", "level": "MUST", "text": step}
                for number, step in enumerate(plan.steps, 1)
            ],
        }
        self.values = {
            "may_write": target,
            "subject": f"`{target}`",
            "held_out": "",
            "code_rules": render("code_rules", {"may_write": target, "unseen": ""}),
            "recipe": f"# The plan\n\n{bullets(plan.steps)}\n"
            + section("Related tests", bullets(plan.related_tests))
            + section("A person rejected an earlier result; meet their reasons", bullets(reasons)),
        }
        self.runner = agents.set_up_gates([])
        ground = agents.job.request.ground
        self.gates = RepositoryGates(self.progress) if ground and ground.checks else None

    def run(self) -> str:
        """The file's new text."""
        report, limit = self.progress.report, self.agents.job.config.max_test_fix_iterations
        expected = None if self.gates else self._baseline()
        after = self._write("implement", "implementer", render("file_implementer", self.values))
        while (judged := self._judge(after, expected)).failed:
            if report.fix_rounds >= limit:
                raise RefusedError(
                    f"The tests still fail after {limit} fix rounds: {judged.gates[0].summary}."
                )
            report.fix_rounds += 1
            values = {"failures": judged.feedback, "round": report.fix_rounds, "rounds": limit}
            after = self._write(
                f"fix {report.fix_rounds}", "test_solver", render("test_solver", self.values | values)
            )
        report.gates, report.flags = judged.gates, [] if judged.gates else ["untested"]
        report.notes += judged.notes
        if not after or after == self.before:
            raise RefusedError(f"The agent did not write {self.target}.")
        with self.progress.stage("stubs"):
            screen(self._new(find_stubs, after), "Stubs detected")
            self.progress.report.notes += [f"Still a stub: {each}" for each in find_stubs(after)]
        return after[self.target]

    def _judge(self, after: Files, expected: list[str] | None) -> Judgement:
        """By the repository's checks if it has any, and otherwise by its pytest files."""
        if self.gates and after:
            tree = Tree(self.agents.job.request.repo)
            tree.write(self.target, after[self.target].encode())
            with self.progress.stage("checks"):
                judged = self.gates.judge(tree.change(), may_go=lambda test: False)
            judged.gates.sort(key=lambda gate: gate.passed)
            return judged
        if expected is None:
            return Judgement()
        failed = failures(run := self._test("green"), expected)
        words = describe(run, failed) if failed else f"{len(run.outcomes)} passed"
        details = {name: run.details.get(name) or f"{run.breakdown}\n{run.output}".strip() for name in failed}
        return Judgement([GateResult(name="pytest", passed=not failed, summary=words)], failed=details)

    def _other_tests(self) -> list[str]:
        """The repository's other pytest tests that pass now, and so have to afterwards."""
        related, root = list(self.tests), self.agents.job.config.tests_root
        if not (self.agents.worktree / root).is_dir():
            return []
        self.tests = [root]
        passing = self._test("other tests").having("passed")
        self.tests = related
        return [
            name
            for name in passing
            if not any(name == each or name.startswith((f"{each}::", f"{each}[")) for each in related)
        ]

    def _baseline(self) -> list[str] | None:
        """The ids of the tests to pass, or None if they cannot be run here."""
        self.tests += self._other_tests() if self.target.endswith(".py") else []
        if not self.tests:
            self.progress.note("The plan names no pytest file that exists, so no test was run.")
            return None
        run = self._test("baseline")
        missing = missing_import(run)
        own_names = {f"'{part.removesuffix('.py')}" for part in PurePosixPath(self.target).parts}
        if missing.startswith("ModuleNotFoundError") and not any(name in missing for name in own_names):
            self.progress.note(f"The related tests were not run, as they need more than pytest ({missing}).")
            return None
        self.tests += [f"--deselect={name}" for name in run.having("skipped")]
        return [name for name in run.collected if run.outcomes.get(name) != "skipped"]

    def _write(self, stage: str, role: str, prompt: str) -> Files:
        with self.progress.stage(stage):
            self.agents.ask(role, prompt, Work, [self.target])
            after = read_folders(self.agents.worktree, [self.target])
            self.progress.report.suppressions = screen_source(self._new(scan_source, after))
            return after

    def _new(self, scan: Callable[[Files], list[Finding]], after: Files) -> list[Finding]:
        """What was in the file already is not held against the agent."""

        def identity(finding: Finding, files: Files) -> tuple[str, ...]:
            return (
                finding.kind,
                finding.message,
                *files[self.target].split("\n")[finding.line - 1 : finding.line],
            )

        known = {identity(each, self.before) for each in scan(self.before)}
        return [each for each in scan(after) if identity(each, after) not in known]

    def _test(self, stage: str) -> PytestRun:
        """The related tests may need any file of the repository, so they get a copy of all of them."""
        with self.progress.stage(stage):
            files = read_folders(self.agents.worktree, [""])
            files.pop(".git")
            frozen = sorted({name.partition("::")[0] for name in self.tests if not name.startswith("-")})
            return run_pytest(self.runner, files, self.tests, frozen)

    def _is_test_file(self, path: str) -> bool:
        file = self.agents.worktree / path
        inside = file.resolve().is_relative_to(self.agents.worktree) and not path.startswith(("-", "/"))
        return path.endswith(".py") and path != self.target and inside and file.is_file()
