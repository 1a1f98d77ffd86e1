"""One repository's load is not everyone's."""

from datetime import timedelta

from ricefactor.approvals.actions import withdraw
from ricefactor.artifacts.actions import Submission, revise
from ricefactor.checks.models import Check
from ricefactor.repos.actions import add_repository
from ricefactor.runs import worker
from ricefactor.runs.dispatch import run_inline
from ricefactor.runs.execution import execute
from ricefactor.runs.models import LogLine, Run
from tests.support.repos import PATCH, make_repository


def test_repositories_take_turns(owner, repo, tmp_path):
    quiet = add_repository(owner, "quiet", make_repository(tmp_path / "quiet"))
    for repository in [repo] * 50 + [quiet]:
        Run.objects.create(kind="check", queue="checks", repository=repository)
    waiting = worker._waiting("checks", timedelta(0))
    assert {next(waiting).repository, next(waiting).repository} == {repo, quiet}


def test_superseded_checks_are_not_run(repo, propose, agent):
    Check.objects.create(repository=repo, name="unit", command="true")
    run_inline(False)
    artifact = propose()
    revise(agent, artifact, Submission(patch=PATCH.replace("Welcome", "Hi").encode()))
    withdraw(agent, artifact)
    assert [execute(run) for run in Run.objects.all()] == [True, True]
    assert not LogLine.objects.filter(text="$ true").exists()
