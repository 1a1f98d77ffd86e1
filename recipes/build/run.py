"""Builds a project: decomposes, schedules recipes as their dependencies finish, and gathers one change."""

import functools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from graphlib import TopologicalSorter
from typing import Any

from executor.agents import SetupError
from executor.code.change import Change
from executor.code.errors import TestsLockedError
from executor.code.testlock import read_lock
from executor.code.tree import Tree
from executor.repositories.merging import merge_change
from recipes import graph
from recipes.agents.answers import TaskAnswer
from recipes.build.agent_runner import AgentRunner
from recipes.build.brief import Brief
from recipes.build.change_pipeline import ChangePipeline
from recipes.build.clone_runner import CloneRunner, followed_by
from recipes.build.job import CANCELLED, Crew, Job, Request
from recipes.build.pipeline import Pipeline
from recipes.build.progress import Progress
from recipes.build.splitting import decompose, undecided
from recipes.build.stages import Inputs
from recipes.decomposition import build_units
from recipes.errors import summary
from recipes.files import Files, read_folders, under
from recipes.layout import Layout
from recipes.model import Recipe, digest_of
from recipes.plan import Planner
from recipes.project import Project, dependency_graph
from recipes.report import Log, RecipeReport
from recipes.state import Result

_DONE = ("built", "skipped")
_FEEDBACK_KEPT = 5


@dataclass(frozen=True)
class Outcome:
    """How a build ended. The change holds every finished recipe that the repository does not have yet."""

    recipes: list[RecipeReport]
    change: Change | None
    agent: str
    stop_reason: str
    answer: TaskAnswer | None = None  # What the agent said of a task.

    @property
    def succeeded(self) -> bool:
        """Whether every recipe was built or needed no building."""
        return all(recipe.status in _DONE for recipe in self.recipes)


def build(project: Project, request: Request) -> Outcome:
    """Runs a build, or resumes the one with the same id. Raises SetupError or TestsLockedError."""
    job = Job(request, project.config)
    with job.running():
        return _Build(job, project).run()


class _Build:
    """The scheduling of one build. Only `_build_one` runs in other threads."""

    def __init__(self, job: Job, project: Project) -> None:
        self.job = job
        self.project = project
        self.planner = Planner(job.request.repo, job.config, job.state, job.request.verdicts)
        self.changes_code = any(recipe.changes_code for recipe in project.recipes.values())
        if self.changes_code and not job.ground.checks:
            raise SetupError(
                "A recipe that changes existing code is judged by the repository's checks, and there is no "
                "required one. Add one with a test report; `rice-factor check suggest` says how."
            )
        self._require_unlocked(build_units(project, job.state))
        if undecided(job, project):
            job.emit(Log("info", f"Agent: {job.agent.label}"))
        self.decomposed = decompose(job, project)
        self.units = build_units(project, job.state)
        self.graph = dependency_graph(self.units)
        self.reasons = self._reasons(self.units)
        self.progress = {name: self._start_report(unit) for name, unit in self.units.items()}
        self.results: dict[str, Result] = {}
        self.waiting: set[str] = set()  # Results that the repository does not have yet.

    def run(self) -> Outcome:
        if any(each.report.reason != "unchanged" for each in self.progress.values()) and not self.decomposed:
            self.job.emit(Log("info", f"Agent: {self.job.agent.label}"))
        for progress in self.progress.values():
            progress.publish()
        sorter = TopologicalSorter(self.graph)
        sorter.prepare()
        with Crew[Result | None](self.job) as crew:
            while sorter.is_active():
                settled = [name for name in sorter.get_ready() if not self._start(name, crew)]
                finished = {} if settled else crew.finished()
                built = {name: result for name, result in finished.items() if result}
                self.results |= built
                self.waiting |= built.keys()
                sorter.done(*settled, *finished)
        reports = self._reports()
        return Outcome(reports, self._deliver(reports), self.job.agent_label, self.job.stop_reason)

    def _reasons(self, units: Mapping[str, Recipe]) -> dict[str, str]:
        """A forced build that is resumed keeps what it has built itself."""
        reasons = self.planner.reasons(units)
        if not self.job.request.force:
            return reasons
        stored = {name: self.job.state.read(name).result for name in units}
        forced = [
            name for name, result in stored.items() if not result or result.built_by != self.job.request.id
        ]
        return dict.fromkeys(forced, "forced") | reasons

    def _require_unlocked(self, units: Mapping[str, Recipe]) -> None:
        """Refuses now what the test lock would refuse once the agents have been paid."""
        if (lock := read_lock(self.job.request.repo)) is None:
            return
        layouts = [Layout.of(name, self.job.config) for name in self._reasons(units)]
        locked = [each.tests_dir for each in layouts if lock.covers(f"{each.tests_dir}/test_it.py")]
        if locked := ["the repository"] if self.changes_code and layouts else locked:
            raise TestsLockedError(
                f"Tests are locked, and this build would write tests in {summary(locked)}, so no agent was "
                "called. Have an administrator run `rice-factor unlock --reason ...`, then build again."
            )

    def _start_report(self, unit: Recipe) -> Progress:
        progress = self.decomposed.get(unit.name) or Progress(self.job, RecipeReport(name=unit.name))
        report = progress.report
        report.status = "failed" if report.status == "failed" else "waiting"
        report.reason = self.reasons.get(unit.name, "unchanged")
        report.dependencies, report.part_of = list(unit.dependencies), unit.part_of
        report.source_dir = "" if unit.changes_code else Layout.of(unit.name, self.job.config).source_dir
        report.requirements = len(unit.requirements)
        for notice in self.project.recipes[unit.part_of or unit.name].notices:
            progress.note(notice)
        return progress

    def _start(self, name: str, crew: Crew[Result | None]) -> bool:
        """Hands a recipe to the crew, unless its status can be settled at once."""
        progress, unit = self.progress[name], self.units[name]
        if progress.report.status == "failed":
            return False
        if unmet := [each for each in unit.dependencies if each not in self.results]:
            progress.end("blocked", f"It depends on {', '.join(unmet)}, which did not build.")
            return False
        stored = self.job.state.read(name).result
        if stored and name not in self.reasons:
            self._reuse(progress, stored)
            return False
        crew.start(name, functools.partial(self._build_one, self._inputs(unit), progress))
        return True

    def _joined(self, names: Iterable[str]) -> Change:
        """The waiting changes of these recipes as one. Those that were built side by side are merged."""
        joined = Change(())
        for name in (name for name in self.units if name in names and name in self.waiting):
            if change := self.results[name].change:
                now = {**change.before, **joined.after}
                joined = followed_by(joined, merge_change(change, now, "another recipe"))
        return joined

    def _reuse(self, progress: Progress, result: Result) -> None:
        name = progress.report.name
        self.results[name] = result
        if waiting := self.planner.is_waiting(self.units[name], result):
            self.waiting.add(name)
        if result.built_by == self.job.request.id:
            progress.report = result.report.model_copy(deep=True)
            progress.end("built")
            return
        reason = "unchanged; its result is still waiting" if waiting else "unchanged"
        unspent = {"cost_usd": 0, "agent_seconds": 0, "gate_seconds": 0, "stages": []}
        progress.report = result.report.model_copy(update={"reason": reason, **unspent}, deep=True)
        progress.end("skipped")

    def _files(self, name: str) -> Files:
        """A finished recipe's files, as they will be once this build's change is applied."""
        folders = Layout.of(name, self.job.config).folders
        return (
            self.results[name].files if name in self.waiting else read_folders(self.job.request.repo, folders)
        )

    def _inputs(self, unit: Recipe) -> Inputs:
        job, state = self.job, self.job.state.read(unit.name)
        needed = graph.ancestors(self.graph, unit.name)
        earlier = read_folders(job.request.repo, Layout.of(unit.name, job.config).folders)
        feedback: list[str] = []
        if last := state.result:
            earlier = last.files if self.planner.is_waiting(unit, last) else earlier
            rejection = self.planner.rejection(unit, last)
            feedback = list(dict.fromkeys(filter(None, [*last.feedback, rejection])))[-_FEEDBACK_KEPT:]
        key = digest_of(self.planner.digest(unit), feedback, [self.results[name].stamp for name in needed])
        base, saved = self._joined(needed), state.checkpoint
        if saved and any(set(each.stale_paths(job.request.repo)) - set(base.paths) for each in saved.changes):
            saved = None
        failure = state.last_failure
        in_tests = failure and failure.stages and failure.stages[-1].name in ("tests", "red")
        refusal = (failure.error or "") if failure and in_tests else ""
        resumable = saved and saved.key == key and (saved.build == job.request.id or not job.request.force)
        return Inputs(
            brief=Brief(
                unit,
                job.config,
                [self.units[name] for name in needed],
                feedback,
                refusal,
                ground=job.request.ground,
            ),
            dependency_files={path: text for name in needed for path, text in self._files(name).items()},
            earlier={path: text for path, text in earlier.items() if path.endswith(".py")},
            key=key,
            checkpoint=saved if resumable else None,
            base=base,
        )

    def _build_one(self, inputs: Inputs, progress: Progress) -> Result | None:
        unit, result = inputs.brief.recipe, None
        if inputs.checkpoint:
            progress.resume(inputs.checkpoint.report)
        with progress.attempt():
            result = self._change(inputs, progress) if unit.changes_code else self._package(inputs, progress)
            with self.job.state.edit(unit.name) as state:
                state.result, state.checkpoint, state.last_failure = result, None, None
            progress.end("built")
            return result
        with self.job.state.edit(unit.name) as state:
            state.last_failure = progress.report
            state.checkpoint = None if progress.refused else state.checkpoint
        return None

    def _change(self, inputs: Inputs, progress: Progress) -> Result:
        with CloneRunner(progress) as agents:
            return self._result(
                inputs, progress, files={}, obsolete=[], change=ChangePipeline(agents, inputs).run()
            )

    def _package(self, inputs: Inputs, progress: Progress) -> Result:
        """Files that are neither Python nor from an earlier build are the user's, and are left alone."""
        unit, job, folders = inputs.brief.recipe, self.job, inputs.brief.layout.folders
        with AgentRunner(progress, inputs.brief.layout.package) as agents:
            files = Pipeline(agents, inputs).run()
        last, present = job.state.read(unit.name).result, read_folders(job.request.repo, folders)
        ours = {*under(last.files, *folders), *last.obsolete} if last else set()
        if present and not last:
            progress.note(f"This replaces code in {' and '.join(folders)} that no recorded build wrote.")
        obsolete = sorted((ours | {path for path in present if path.endswith(".py")}) - files.keys())
        return self._result(inputs, progress, files=files, obsolete=obsolete)

    def _result(self, inputs: Inputs, progress: Progress, **made: Any) -> Result:
        unit, build = inputs.brief.recipe, self.job.request.id
        return Result(
            digest=self.planner.digest(unit),
            inputs={name: self.results[name].stamp for name in unit.dependencies},
            built_by=build,
            delivered_by=build,
            feedback=list(inputs.brief.feedback),
            report=progress.report,
            **made,
        )

    def _reports(self) -> list[RecipeReport]:
        """Every unit's report, with one after the parts of a split recipe that sums them up."""
        by_recipe: dict[str, list[RecipeReport]] = {}
        for name, unit in self.units.items():
            by_recipe.setdefault(unit.part_of or name, []).append(self.progress[name].report)
        for name, parts in by_recipe.items():
            if parts[0].name != name:
                whole = self.decomposed.get(name) or Progress(self.job, RecipeReport(name=name))
                whole.sum_up(parts)
                parts.append(whole.report)
        return [report for reports in by_recipe.values() for report in reports]

    def _deliver(self, reports: list[RecipeReport]) -> Change | None:
        """A build that was cancelled, or that failed with nothing new to show, delivers nothing."""
        job, statuses = self.job, {report.status for report in reports}
        if job.stop_reason == CANCELLED or not ("built" in statuses or statuses == {"skipped"}):
            return None
        tree = Tree(job.request.repo)
        for name in sorted(self.waiting):
            result = self.results[name]
            for path in result.obsolete:
                tree.put(path, None)
            for path, text in result.files.items():
                tree.write(path, text.encode())
            if result.delivered_by != job.request.id:
                with job.state.edit(name) as state:
                    state.result = result.model_copy(update={"delivered_by": job.request.id})
        for path in self._retired(reports):
            tree.put(path, None)
        change = self._joined(self.waiting) if self.changes_code else tree.change()
        return change if change.files else None

    def _retired(self, reports: list[RecipeReport]) -> Iterator[str]:
        """The files of parts, or of a whole, that a recipe in this change is no longer built as."""
        in_change = {self.units[name].part_of or name for name in self.waiting}
        for whole in in_change.intersection(report.name for report in reports if report.status in _DONE):
            for name in {whole, *self.job.state.read(whole).part_names} - self.units.keys():
                result = self.job.state.read(name).result
                if result and (result.report.part_of or name) == whole:
                    yield from result.files


#: The name at the top of the package, where `build` is this subpackage.
build_recipes = build
