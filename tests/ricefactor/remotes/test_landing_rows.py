"""A landing's row follows its run, and an earlier release's runs get theirs."""

from importlib import import_module

import pytest
from django.apps import apps

from executor.code.port import ExecutionMode
from ricefactor.approvals.actions import approve
from ricefactor.artifacts.running import start_run
from ricefactor.landing.models import Landing
from ricefactor.runs.actions import cancel_run
from ricefactor.runs.dispatch import resume, run_inline
from ricefactor.runs.models import Run
from tests.ricefactor.remotes.conftest import process_queue, subjects
from tests.ricefactor.remotes.test_pushing import proposed
from tests.support.team import setting


@pytest.mark.parametrize("arrived", [False, True])
def test_a_push_that_an_upgrade_interrupted_lands_once(edit, enqueue, colleague, origin, teammate, arrived):
    artifacts = [edit(setting(n), title=str(n)) for n in range(3)]
    runs = enqueue(*artifacts)
    cancel_run(teammate, runs[2])
    commit = (colleague.publish if arrived else colleague.commit)("0", **setting(0))
    Landing.objects.all().delete()
    pushing = {"state": "pushing", "commits": {commit: ["teammate"]}}
    Run.objects.filter(pk=runs[0].pk).update(status="running", result=pushing)

    import_module("ricefactor.landing.migrations.0002_landings_from_runs").add_landings(apps, None)

    assert [each.state for each in Landing.objects.all()] == ["pushing", "waiting", "failed"]
    process_queue(*runs, *artifacts)
    assert [run.outcome for run in runs] == ["success", "success", "cancelled"]
    assert [each.state for each in Landing.objects.all()] == ["landed", "landed", "failed"]
    assert (subjects(origin), artifacts[0].commit == commit) == (["0", "1"], arrived)


def test_a_dry_run_meets_the_requirements_of_a_landing(check, edit, colleague, teammate):
    check("test ! -e strict")
    artifact = edit(setting(1))
    approve(teammate, artifact, artifact.digest)
    colleague.publish("Be strict", {"strict": ""})

    run = start_run(teammate, artifact, ExecutionMode.DRY_RUN)

    run.refresh_from_db()
    assert (run.kind, run.error_code, Landing.objects.count()) == ("dry_run", "CHECK_FAILED", 0)


@pytest.mark.parametrize("is_on_the_branch", [False, True])
def test_a_dry_run_of_a_stacked_change_succeeds_only_if_it_was_tried(
    clone, enqueue, colleague, teammate, is_on_the_branch
):
    clone.commit("Lower", **setting(1))
    lower = proposed(clone)
    clone.commit("Upper", {"upper.txt": "x\n"})
    upper = proposed(clone)
    enqueue(lower)
    approve(teammate, upper, upper.review_digest)
    run_inline(False)
    try:
        run = start_run(teammate, upper, ExecutionMode.DRY_RUN)
    finally:
        run_inline()
    if is_on_the_branch:
        colleague.publish("The same, by hand", **setting(1))

    resume(Run.objects.filter(pk=run.pk))

    run.refresh_from_db()
    expected = ("failure", "DEPENDENCY_UNMET") if is_on_the_branch else ("success", "")
    assert (run.status, run.error_code) == expected
