"""Runs the challenger in a clone of its own, and then tries each of its claims without it."""

import json
import os
import tempfile
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from executor.agents.base import Agent, Call, Reply, SetupError
from executor.agents.command import passed_variables
from executor.checks.workspace import Workspace
from executor.code.errors import ExecutorError
from executor.code.files import SYMLINK, read_state
from executor.text import is_utf8, name_some, storable, without_colours
from recipes.challenges.attempts import CancelledError, Runner
from recipes.challenges.claims import Claim, read_claims
from recipes.challenges.judging import checks_for_tests, judge
from recipes.challenges.prompting import prompt_for
from recipes.challenges.results import Challenge, Dropped, Finding
from recipes.challenges.screening import MAX_TEST_BYTES, path_problem, text_problem
from recipes.challenges.target import Target
from recipes.challenges.watch import Watch

DEFAULT_SECONDS = 900
DEFAULT_BUDGET_USD = 2.0
_ANSWER_KEPT = 20_000
_CANCELLED = "The challenge was cancelled."
# With the change committed, `git status` shows the agent what it has touched, and `git checkout` undoes that.
_COMMIT = """
git config user.name Challenger && git config user.email challenger@localhost && git add --update &&
git --literal-pathspecs add --force --pathspec-from-file=- --pathspec-file-nul &&
git commit --quiet --no-verify --allow-empty --message 'The change under review'
"""


def challenge(
    agent: Agent,
    request: str,
    target: Target,
    *,
    seconds: float = DEFAULT_SECONDS,
    budget_usd: float = DEFAULT_BUDGET_USD,
    known: Sequence[str] = (),
) -> Challenge:
    """Have the agent look for faults in the change, and return those that we reproduce.

    `seconds` and `budget_usd` limit the agent. `known` holds earlier claims, which it is told not to repeat.
    """
    if not target.checks:
        return Challenge("not_run", problem="The challenger did not run: no check could run its tests.")
    if budget_usd <= 0:
        return Challenge("not_run", problem="The challenger did not run: its cost limit is used up.")
    result, tests = _ask(agent, request, target, known, seconds, budget_usd)
    runner, judged = Runner(target), list[Finding | Dropped]()
    try:
        for test in tests:
            judged.append(each := test if isinstance(test, Dropped) else judge(runner, *test, request))
            verdict = f"dropped, because {each.why}" if isinstance(each, Dropped) else "reproduced"
            target.log(f"The claim for {each.test or 'no test'} is {verdict}.")
    except CancelledError:
        return replace(result, ending="cancelled", problem=_CANCELLED)
    except ExecutorError as error:  # The caller must still learn the cost, and what was found so far.
        if not any(isinstance(each, Finding) for each in judged):
            problem = storable(f"The challenger's tests could not be run. {error}")
            return replace(result, ending="failed", problem=problem)
        for test in tests[len(judged) :]:
            judged.append(test if isinstance(test, Dropped) else test[0].dropped("not_run", str(error)))
    return replace(
        result,
        findings=[each for each in judged if isinstance(each, Finding)],
        dropped=[each for each in judged if isinstance(each, Dropped)],
    )


def _ask(
    agent: Agent, request: str, target: Target, known: Sequence[str], seconds: float, budget_usd: float
) -> tuple[Challenge, list[tuple[Claim, str] | Dropped]]:
    """Run the agent. Return how that ended, and each claim with its test's text. Its clone is then gone."""
    reports = [path for check in target.checks for path in (check.suite.junit, check.suite.coverage)]
    notes: list[str] = []
    with (
        checks_for_tests(target.checks)[0].open(target.change) as space,
        tempfile.TemporaryDirectory(prefix="ricefactor-challenge-") as name,
    ):
        watch, (patch, task) = Watch(space, target.change, reports), _share(Path(name), target)
        _commit(space, target)
        call = Call(
            prompt=prompt_for(request, target, known, patch, seconds),
            worktree=space.cwd,
            sandbox=replace(
                space.sandbox,
                readable=[*space.sandbox.readable, patch, task],
                env={**space.sandbox.env, **passed_variables(), "RICEFACTOR_TASK": str(task)},
            ),
            seconds=seconds,
            budget_usd=budget_usd,
            say=lambda line: target.log(f"challenger: {without_colours(line)}"),
            cancelled=target.cancelled,
            note=lambda text: notes.append(storable(text)),
        )
        try:
            reply = agent.run(call)
        except SetupError as error:
            reply = Reply("", failure=f"could not start. {error}")
        if reply.cost_usd > budget_usd:
            notes.append(f"The challenger spent ${reply.cost_usd:.2f}, past its limit of ${budget_usd:.2f}.")
        result = Challenge(
            "finished", cost_usd=reply.cost_usd, notes=notes, prompt=storable(call.prompt),
            answer=storable(reply.text[-_ANSWER_KEPT:]),
        )  # fmt: skip
        if target.cancelled():
            return replace(result, ending="cancelled", problem=_CANCELLED), []
        if reply.failure:
            problem = storable(f"The challenger {reply.failure.rstrip('.')}.")
            is_late = reply.failure.startswith("timed out")
            return replace(result, ending="timed_out" if is_late else "failed", problem=problem), []
        if edited := _edited(space, watch, target):
            problem = f"The challenger edited {name_some(edited)}, so none of its claims was tried."
            return replace(result, ending="edited", problem=storable(problem)), []
        try:
            claims = read_claims(reply.text, space.cwd)
        except ValueError as error:
            return replace(
                result, ending="no_answer", problem=f"The challenger gave no usable answer: {error}."
            ), []
        existing = {*space.paths, *target.change.paths}
        return result, [
            _take(each, space, existing, target) if isinstance(each, Claim) else each for each in claims
        ]


def _share(folder: Path, target: Target) -> tuple[Path, Path]:
    """Write the whole diff, and the file that RICEFACTOR_TASK names."""
    patch, task = folder / "change.diff", folder / "task.json"
    patch.write_bytes(b"".join(file.diff for file in target.change.files))
    task.write_text(
        json.dumps({"role": "challenger", "source_dir": ".", "tests_dir": ".", "diff": str(patch)})
    )
    return patch, task


def _commit(space: Workspace, target: Target) -> None:
    added = b"\0".join(os.fsencode(path) for path, state in target.change.after.items() if state)
    sandbox = replace(space.sandbox, project_env={}, launcher=None)
    done = sandbox.run(["/bin/sh", "-c", _COMMIT], cwd=space.cwd, stdin=added, timeout=120)
    if not done.ok:
        target.log(f"The change is uncommitted in the challenger's clone: {done.stderr[-300:]}")


def _edited(space: Workspace, watch: Watch, target: Target) -> list[str]:
    """Return the project's files that the agent left changed. It may try the old code and come back."""
    if not (written := watch.written()):
        return []
    try:
        with checks_for_tests(target.checks)[0].open(target.change) as fresh:
            return [
                path for path in written if read_state(space.folder, path) != read_state(fresh.folder, path)
            ]
    except ExecutorError:
        return written


def _take(
    claim: Claim, space: Workspace, existing: Collection[str], target: Target
) -> tuple[Claim, str] | Dropped:
    """Read a claim's test from the clone, without following a link."""
    if problem := path_problem(claim.test, existing, target.test_globs):
        return claim.dropped("bad_file", problem)
    try:
        state = read_state(space.folder, claim.test)
    except ExecutorError as error:
        return claim.dropped("bad_file", str(error))
    if state is None or state.mode == SYMLINK:
        return claim.dropped("bad_file", "it is a link" if state else "there is no such file")
    if len(state.data) > MAX_TEST_BYTES:
        return claim.dropped("bad_file", f"it has more than {MAX_TEST_BYTES:,} bytes")
    if b"\0" in state.data or not is_utf8(state.data):
        return claim.dropped("bad_file", "it is not UTF-8 text")
    source = state.data.decode()
    if target.has_secret(f"{claim.test}\n{source}"):
        return claim.dropped("bad_file", "it holds a secret")
    refusal = text_problem(claim.test, source, target.change)
    return claim.dropped(*refusal) if refusal else (claim, source)
