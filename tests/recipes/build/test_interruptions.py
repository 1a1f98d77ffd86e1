"""Outages, deadlines, limits and cancelling lose no finished work."""

import json

import psutil
import pytest

from executor.agents import SetupError
from executor.sandbox import Availability
from recipes.errors import RecipeError
from tests.support.recipes import CODE, code, suite

FOREVER = {"sleep": 1000}


def test_an_outage_or_a_garbled_answer_is_tried_again_and_spends_no_round(tested_site):
    chatty = 'Here is {"my": "review"}:\n```json\n{"issues": []}\n```\nThanks!'

    report = tested_site.success(
        implementer=[{"exit": 1}, code(run="print(prompt)")],
        reviewer=[{"say": "Looks good!"}, {"say": chatty}],
    )

    assert (report.fix_rounds, report.review_rounds) == (0, 1)


def test_a_cancelled_build_resumes_where_it_stopped(site):
    site.agent.play(reviewer=FOREVER)

    outcome = site.build(cancelled=lambda: bool(site.agent.calls("reviewer")))

    assert (outcome.stop_reason, outcome.change) == ("The build was cancelled.", None)
    assert not [
        each for each in psutil.Process().children(recursive=True) if "scripted" in str(each.cmdline())
    ]
    site.success()
    assert site.agent.roles() == ["test_generator", "implementer", "reviewer", "reviewer", "validator"]


def test_a_checkpoint_that_holds_a_package_as_text_is_resumed(tested_site):
    """Earlier releases stored it in this form."""
    [path] = tested_site.home.glob("recipes/*/twice.json")
    state = json.loads(path.read_text())
    del state["checkpoint"]["changes"]
    state["checkpoint"]["source"] = {"src/twice/__init__.py": CODE}
    path.write_text(json.dumps(state))

    change = tested_site.build().change

    assert tested_site.agent.roles() == ["reviewer", "validator"]
    assert change.after["src/twice/__init__.py"].data == CODE.encode()
    assert "tests/test_twice/test_it.py" in change.paths


def test_refused_work_is_not_resumed(site):
    site.failure(implementer={"say": {"give_up": "The tests are wrong"}})
    assert "The tests are wrong" in site.plan()["twice"]["last_error"]

    site.failure({"max_test_repairs": 0}, test_generator={})

    assert site.agent.roles() == ["test_generator", "implementer", "test_generator"]


@pytest.mark.parametrize(
    ("settings", "step", "cause", "calls"),
    [
        ({"agent_seconds": 0.3}, FOREVER, "timed out after 0.3 seconds", 1),
        ({"max_build_seconds": 0.5}, FOREVER, "time limit of 0.5 seconds", 1),
        ({"max_cost_usd": 1}, suite() | {"say": {"cost_usd": 1.5}}, "cost limit of $1.00", 1),
        ({"agent_retries": 2}, {"say": "overloaded", "exit": 3}, "exited with status 3: overloaded", 3),
    ],
)
def test_limits(site, settings, step, cause, calls):
    assert cause in site.failure(settings, test_generator=step)
    assert len(site.rounds) <= calls


def test_without_a_sandbox_the_user_has_to_opt_in(site, monkeypatch):
    for module in ("executor.sandbox", "executor.checks.workspace", "recipes.context"):
        monkeypatch.setattr(f"{module}.probe", lambda: Availability(False, "bubblewrap is not installed."))

    with pytest.raises(SetupError, match="--allow-unsandboxed"):
        site.build()
    assert site.agent.calls() == []

    [report] = site.build(allow_unsandboxed=True).recipes
    assert report.status == "built"
    assert "no sandbox" in report.notes[0]


def test_damaged_state_is_named_and_left_alone(site):
    site.failure(test_generator={})
    [path] = site.home.glob("recipes/*/twice.json")
    path.write_text('{"version": 2}')

    with pytest.raises(RecipeError, match=r"twice\.json: is damaged or from a later release"):
        site.build()
    assert path.read_text() == '{"version": 2}'
