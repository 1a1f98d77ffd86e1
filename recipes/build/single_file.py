"""`impl`: an agent writes the one file of an ImplementationPlan, under the rules for a recipe's code."""

import functools
from collections.abc import Callable, Sequence
from pathlib import PurePosixPath

from executor.cheats import Finding, find_stubs, scan_source
from executor.code.artifacts import ImplementationPlan
from executor.code.change import Change
from executor.code.guards import check_permitted
from executor.code.tree import Tree
from recipes.agents.answers import Work
from recipes.agents.prompts import bullets, render, section
from recipes.build.loop import AgentLoop, BuildResult
from recipes.build.screening import screen, screen_source
from recipes.build.snapshot import take_snapshot
from recipes.build.write_limits import require_inside, require_text
from recipes.changes import NOTHING, files_of
from recipes.checks.related import RelatedTests
from recipes.checks.repository import RepositoryChecks
from recipes.checks.results import CheckRun
from recipes.config import Config
from recipes.context import BuildContext, Request
from recipes.errors import FixableError, RefusedError, WriteLimitError
from recipes.files import Files, read_folders
from recipes.progress import Progress
from recipes.report import RecipeReport


def implement(
    plan: ImplementationPlan,
    request: Request,
    config: Config,
    reasons: Sequence[str] = (),
    work: Change | None = None,
) -> BuildResult:
    """Have an agent write the plan's target.

    `reasons` say why earlier attempts were turned down, and `work` is what an earlier run of this build left.
    """
    target = Tree(request.repo).real_path(plan.target, follow_last=True)
    context = BuildContext(request, config)
    progress = Progress(context, RecipeReport(name=target, reason="an approved plan"))
    loop = FileBuild(progress, plan, target, reasons, work)
    with context.running():
        return loop.build_alone()


class FileBuild(AgentLoop[Work]):
    """The file is judged by the repository's checks or, if it has none, by its pytest files."""

    answer_type = Work
    _run: Callable[[Change], CheckRun]

    def __init__(
        self,
        progress: Progress,
        plan: ImplementationPlan,
        target: str,
        reasons: Sequence[str],
        work: Change | None,
    ) -> None:
        """A target that is protected or locked is refused here, before any agent is called."""
        super().__init__(progress)
        self.plan, self.target, self.reasons, repo = plan, target, reasons, self.context.request.repo
        self.earlier = work
        self.original, self.before = Tree(repo).original(target), read_folders(repo, [target])
        check_permitted(repo, [target], None)

    def set_up(self) -> None:
        agents, folder = self.agents, PurePosixPath(self.target).parent
        # The target is added to the snapshot, which lacks it if git does not track it.
        agents.open(take_snapshot(self.context, agents.folder, adding=self.before))
        if self.earlier and agents.carry(self.earlier).files:
            self.progress.note(f"{self.target}: it has changed since the last run, so it is written afresh.")
        agents.on_change = lambda _: self.keep(self.work())
        tools, settings = agents.set_up_tools([]), self.context.request.repo_settings
        agents.task |= {
            "recipe": self.target,
            "target": self.target,
            "package": folder.name,
            "source_dir": str(folder),
            "tests_dir": self.config.tests_root,
            "requirements": [
                {"id": f"step_{number}", "level": "MUST", "text": step}
                for number, step in enumerate(self.plan.steps, 1)
            ],
        }
        if settings and settings.checks:
            self._run = functools.partial(RepositoryChecks(self.progress).run, may_go=lambda test: False)
        else:
            self._run = RelatedTests(tools, self.target, self.plan.related_tests).run

    def run_stages(self) -> None:
        """After a cheat the file is not kept, so that Resume starts afresh, as it does for a recipe."""
        try:
            self.write_code("implement", "implementer")
            self.make_checks_pass()
        except RefusedError as refusal:
            if not isinstance(refusal, FixableError | WriteLimitError):
                self.keep(NOTHING)
            raise
        self.report.flags = [] if self.report.gates else ["untested"]

    def require_acceptable(self, change: Change) -> None:
        require_text(change)
        super().require_acceptable(change)
        self.report.suppressions = screen_source(self._introduced(scan_source))

    def screen_passing_code(self) -> None:
        if not (after := files_of(self.work())):
            raise RefusedError(f"The agent did not write {self.target}.")
        with self.progress.stage("stubs"):
            screen(self._introduced(find_stubs), "Stubs detected", FixableError)
            self.report.notes += [f"Still a stub: {each}" for each in find_stubs(after)]

    def prompt(self, role: str, **values: object) -> str:
        shared = {
            "may_write": self.target,
            "subject": f"`{self.target}`",
            "held_out": "",
            "code_rules": render("code_rules", {"may_write": self.target, "unseen": ""}),
            "recipe": f"# The plan\n\n{bullets(self.plan.steps)}\n"
            + section("Related tests", bullets(self.plan.related_tests))
            + section("A person rejected an earlier result; meet their reasons", bullets(self.reasons)),
        }
        return render("file_implementer" if role == "implementer" else role, shared | values)

    def screen(self, role: str, step: Change) -> None:
        require_inside(role, step, [self.target])

    def work(self) -> Change:
        """The change is made against the file as it was when the build started."""
        written = self.agents.change.after.get(self.target, self.original)
        return Change.between({self.target: self.original}, {self.target: written})

    def run_checks(self) -> CheckRun:
        return self._run(self.work())

    def _introduced(self, scan: Callable[[Files], list[Finding]]) -> list[Finding]:
        """Return what `scan` finds in the new file, except what the old one had already."""

        def identity(finding: Finding, files: Files) -> tuple[str, ...]:
            line = files[self.target].split("\n")[finding.line - 1 : finding.line]
            return finding.kind, finding.message, *line

        after = files_of(self.work())
        known = {identity(each, self.before) for each in scan(self.before)}
        return [each for each in scan(after) if identity(each, after) not in known]
