"""Builds a folder of recipes. Each starts when its dependencies are done, and all end in one change."""

import functools
from collections.abc import Iterable, Iterator, Mapping
from graphlib import TopologicalSorter
from typing import Any

from executor.agents import SetupError
from executor.code.change import Change
from executor.code.errors import TestsLockedError
from executor.code.sources import Folder
from executor.code.testlock import read_lock
from executor.code.tree import Tree
from executor.repositories.merging import merge_change
from executor.text import name_some
from recipes import graph
from recipes.build.brief import Brief
from recipes.build.change import ChangeBuild
from recipes.build.loop import BuildResult
from recipes.build.package import PackageBuild
from recipes.build.splitting import decompose, undecided
from recipes.build.stages import Inputs
from recipes.changes import NOTHING, combined, files_of
from recipes.context import CANCELLED, BuildContext, Request, ThreadPool
from recipes.decomposition import build_units
from recipes.files import Files, read_folders, under
from recipes.layout import Layout
from recipes.model import Recipe, digest_of
from recipes.plan import Planner
from recipes.progress import Progress
from recipes.project import Project, dependency_graph
from recipes.report import Log, RecipeReport
from recipes.state import Checkpoint, Result

#: How many reasons for earlier rejections the agents are told.
_FEEDBACK_KEPT = 5


def build_recipes(project: Project, request: Request) -> BuildResult:
    """Run a build, or resume the one with the same id. Raises SetupError or TestsLockedError."""
    context = BuildContext(request, project.config)
    with context.running():
        return _Build(context, project).run()


def _with_new_rounds(saved: Checkpoint, build: str) -> Checkpoint:
    """Return the checkpoint from which this build, if it is resumed, gets all its rounds again."""
    report = saved.report.model_copy(update={"fix_rounds": 0, "review_rounds": 0})
    return saved.model_copy(update={"refused": True, "build": build, "report": report})


def _visible_diffs(result: Result) -> Files:
    """Return the diff of each file in a change recipe's result, except its held-out tests."""
    files = result.change.files if result.change else ()
    return {file.path: file.diff_text for file in files if file.path not in result.report.held_out_files}


class _Build:
    """Schedules the recipes of one build. Only `_build_one` runs in other threads."""

    def __init__(self, context: BuildContext, project: Project) -> None:
        self.context = context
        self.project = project
        self.planner = Planner(context.request.repo, context.config, context.state, context.request.verdicts)
        self.changes_code = any(recipe.changes_code for recipe in project.recipes.values())
        if self.changes_code and not context.repo_settings.checks:
            raise SetupError(
                "A recipe that changes existing code is judged by the repository's checks, and there is no "
                "required one. Add one with a test report; `rice-factor check suggest` says how."
            )
        self._require_unlocked(build_units(project, context.state))
        if undecided(context, project):
            context.emit(Log("info", f"Agent: {context.agent.label}"))
        self.decomposed = decompose(context, project)
        self.units = build_units(project, context.state)
        self.graph = dependency_graph(self.units)
        self.reasons = self._reasons(self.units)
        self.progress = {name: self._start_report(unit) for name, unit in self.units.items()}
        self.results: dict[str, Result] = {}
        self.waiting: set[str] = set()  # Results that the repository does not have yet.

    def run(self) -> BuildResult:
        if any(each.report.reason != "unchanged" for each in self.progress.values()) and not self.decomposed:
            self.context.emit(Log("info", f"Agent: {self.context.agent.label}"))
        for progress in self.progress.values():
            progress.publish()
        sorter = TopologicalSorter(self.graph)
        sorter.prepare()
        with ThreadPool[Result | None](self.context) as pool:
            while sorter.is_active():
                settled = [name for name in sorter.get_ready() if not self._start(name, pool)]
                finished = {} if settled else pool.finished()
                built = {name: result for name, result in finished.items() if result}
                self.results |= built
                self.waiting |= built.keys()
                sorter.done(*settled, *finished)
        reports = self._reports()
        return BuildResult(
            reports, self._deliver(reports), self.context.agent_label, self.context.stop_reason
        )

    def _reasons(self, units: Mapping[str, Recipe]) -> dict[str, str]:
        """Return why each recipe needs building. A resumed forced build keeps what it has built itself."""
        reasons = self.planner.reasons(units)
        if not self.context.request.force:
            return reasons
        stored = {name: self.context.state.read(name).result for name in units}
        forced = [
            name
            for name, result in stored.items()
            if not result or result.built_by != self.context.request.id
        ]
        return dict.fromkeys(forced, "forced") | reasons

    def _require_unlocked(self, units: Mapping[str, Recipe]) -> None:
        """Refuse a build that would write locked tests, before any agent call has cost money."""
        if (lock := read_lock(self.context.request.repo)) is None:
            return
        layouts = [Layout.of(name, self.context.config) for name in self._reasons(units)]
        locked = [each.tests_dir for each in layouts if lock.covers(f"{each.tests_dir}/test_it.py")]
        if locked := ["the repository"] if self.changes_code and layouts else locked:
            raise TestsLockedError(
                f"Tests are locked, and this build would write tests in {name_some(locked)}, so no agent was "
                "called. Have an administrator run `rice-factor unlock --reason ...`, then build again."
            )

    def _start_report(self, unit: Recipe) -> Progress:
        progress = self.decomposed.get(unit.name) or Progress(self.context, RecipeReport(name=unit.name))
        report = progress.report
        report.status = "failed" if report.status == "failed" else "waiting"
        report.reason = self.reasons.get(unit.name, "unchanged")
        report.dependencies, report.part_of = list(unit.dependencies), unit.part_of
        report.source_dir = "" if unit.changes_code else Layout.of(unit.name, self.context.config).source_dir
        report.requirements = len(unit.requirements)
        for notice in self.project.recipes[unit.part_of or unit.name].notices:
            progress.note(notice)
        return progress

    def _start(self, name: str, pool: ThreadPool[Result | None]) -> bool:
        """Start a recipe in a thread. Return False if it has failed, is blocked or is unchanged."""
        progress, unit = self.progress[name], self.units[name]
        if progress.report.status == "failed":
            return False
        if unmet := [each for each in unit.dependencies if each not in self.results]:
            progress.end("blocked", f"It depends on {', '.join(unmet)}, which did not build.")
            return False
        stored = self.context.state.read(name).result
        if stored and name not in self.reasons:
            self._reuse(progress, stored)
            return False
        pool.start(name, functools.partial(self._build_one, self._inputs(unit), progress))
        return True

    def _joined(self, names: Iterable[str]) -> Change:
        """Return the changes of these recipes that the repository lacks, merged into one."""
        joined, source = NOTHING, Folder(self.context.request.repo)
        for name in (name for name in self.units if name in names and name in self.waiting):
            if change := self.results[name].change:
                now = {**change.before, **joined.after}
                joined = combined(joined, merge_change(change, now, "another recipe", source))
        return joined

    def _reuse(self, progress: Progress, result: Result) -> None:
        name = progress.report.name
        self.results[name] = result
        if waiting := self.planner.is_waiting(self.units[name], result):
            self.waiting.add(name)
        if result.built_by == self.context.request.id:
            progress.report = result.report.model_copy(deep=True)
            progress.end("built")
            return
        reason = "unchanged; its result is still waiting" if waiting else "unchanged"
        unspent = {"cost_usd": 0, "agent_seconds": 0, "gate_seconds": 0, "stages": []}
        progress.report = result.report.model_copy(update={"reason": reason, **unspent}, deep=True)
        progress.end("skipped")

    def _files(self, name: str) -> Files:
        """Return a finished recipe's files, as they will be once this build's change is applied."""
        folders = Layout.of(name, self.context.config).folders
        return (
            self.results[name].files
            if name in self.waiting
            else read_folders(self.context.request.repo, folders)
        )

    def _inputs(self, unit: Recipe) -> Inputs:
        context, state = self.context, self.context.state.read(unit.name)
        needed = graph.ancestors(self.graph, unit.name)
        earlier = read_folders(context.request.repo, Layout.of(unit.name, context.config).folders)
        feedback: list[str] = []
        if last := state.result:
            earlier = last.files if self.planner.is_waiting(unit, last) else earlier
            rejection = self.planner.rejection(unit, last)
            feedback = list(dict.fromkeys(filter(None, [*last.feedback, rejection])))[-_FEEDBACK_KEPT:]
        earlier = {path: text for path, text in earlier.items() if path.endswith(".py")}
        if unit.changes_code:
            earlier = _visible_diffs(last) if last and rejection is not None else {}
        key = digest_of(self.planner.digest(unit), feedback, [self.results[name].stamp for name in needed])
        base, saved = self._joined(needed), state.checkpoint
        made_on_repo = saved.changes if saved and unit.changes_code else []
        if any(set(each.stale_paths(context.request.repo)) - set(base.paths) for each in made_on_repo):
            saved = None
        failure = state.last_failure
        in_tests = failure and failure.stages and failure.stages[-1].name in ("tests", "red")
        refusal = (failure.error or "") if failure and in_tests else ""
        resumable = (
            saved
            and saved.key == key
            and (saved.build == context.request.id or not (context.request.force or saved.refused))
        )
        return Inputs(
            brief=Brief(
                unit,
                context.config,
                [self.units[name] for name in needed],
                feedback,
                refusal,
                repo_settings=context.request.repo_settings,
            ),
            dependency_files={path: text for name in needed for path, text in self._files(name).items()},
            earlier=earlier,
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
            with self.context.state.edit(unit.name) as state:
                state.result, state.checkpoint, state.last_failure = result, None, None
            progress.end("built")
            return result
        with self.context.state.edit(unit.name) as state:
            if progress.refused:
                saved = state.checkpoint if progress.resumable and progress.report.work_kept else None
                state.checkpoint = saved and _with_new_rounds(saved, self.context.request.id)
                progress.report.work_kept = saved is not None
                progress.publish()
            state.last_failure = progress.report
        return None

    def _change(self, inputs: Inputs, progress: Progress) -> Result:
        change = ChangeBuild(progress, inputs).build()
        return self._result(inputs, progress, files={}, obsolete=[], change=change)

    def _package(self, inputs: Inputs, progress: Progress) -> Result:
        """Files that are neither Python nor from an earlier build are the user's, and are left alone."""
        unit, context, folders = inputs.brief.recipe, self.context, inputs.brief.layout.folders
        files = files_of(PackageBuild(progress, inputs).build())
        last, present = context.state.read(unit.name).result, read_folders(context.request.repo, folders)
        ours = {*under(last.files, *folders), *last.obsolete} if last else set()
        if present and not last:
            progress.note(f"This replaces code in {' and '.join(folders)} that no recorded build wrote.")
        obsolete = sorted((ours | {path for path in present if path.endswith(".py")}) - files.keys())
        return self._result(inputs, progress, files=files, obsolete=obsolete)

    def _result(self, inputs: Inputs, progress: Progress, **made: Any) -> Result:
        unit, build = inputs.brief.recipe, self.context.request.id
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
        """Return all reports. The parts of a split recipe are followed by one that sums them up."""
        by_recipe: dict[str, list[RecipeReport]] = {}
        for name, unit in self.units.items():
            by_recipe.setdefault(unit.part_of or name, []).append(self.progress[name].report)
        for name, parts in by_recipe.items():
            if parts[0].name != name:
                whole = self.decomposed.get(name) or Progress(self.context, RecipeReport(name=name))
                whole.sum_up(parts)
                parts.append(whole.report)
        return [report for reports in by_recipe.values() for report in reports]

    def _deliver(self, reports: list[RecipeReport]) -> Change | None:
        """Return the build's change. There is none if it was cancelled, or failed with nothing built."""
        context, statuses = self.context, {report.status for report in reports}
        if context.stop_reason == CANCELLED or not ("built" in statuses or statuses == {"skipped"}):
            return None
        tree = Tree(context.request.repo)
        for name in sorted(self.waiting):
            result = self.results[name]
            for path in result.obsolete:
                tree.put(path, None)
            for path, text in result.files.items():
                tree.write(path, text.encode())
            if result.delivered_by != context.request.id:
                with context.state.edit(name) as state:
                    state.result = result.model_copy(update={"delivered_by": context.request.id})
        for path in self._retired(reports):
            tree.put(path, None)
        change = self._joined(self.waiting) if self.changes_code else tree.change()
        return change if change.files else None

    def _retired(self, reports: list[RecipeReport]) -> Iterator[str]:
        """Yield the files of packages that are no longer built, since a recipe is now split otherwise."""
        in_change = {self.units[name].part_of or name for name in self.waiting}
        for whole in in_change.intersection(report.name for report in reports if report.is_done):
            for name in {whole, *self.context.state.read(whole).part_names} - self.units.keys():
                result = self.context.state.read(name).result
                if result and (result.report.part_of or name) == whole:
                    yield from result.files
