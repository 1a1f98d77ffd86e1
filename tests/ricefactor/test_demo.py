"""`--demo` starts on a remote, and has something in each part of the inbox and of Insights."""

from ricefactor import demo
from ricefactor.approvals import turns
from ricefactor.approvals.actions import approve
from ricefactor.artifacts.models import Artifact
from ricefactor.builds.agents import task_agents
from ricefactor.checks.results import proof_of
from ricefactor.demo import proposing, work
from ricefactor.demo.shop import origin_path
from tests.recipes.challenges.conftest import one_run_a_side
from tests.ricefactor.remotes.conftest import subjects
from tests.support.sandbox import needs_sandbox

__all__ = ["one_run_a_side"]


@needs_sandbox
def test_a_days_work(owner, api, client, settings, tmp_path, monkeypatch, one_run_a_side):
    settings.RICEFACTOR_HOME = tmp_path
    some = {name: proposing.PROPOSALS[name] for name in ("orders.yaml", "discount.diff")}
    monkeypatch.setattr(proposing, "PROPOSALS", some)
    # The walkthrough and the recipe would only take time here. The test of accessibility waits for both.
    monkeypatch.setattr(demo, "add_walkthrough", lambda shop: None)
    monkeypatch.setattr(work, "request_build", lambda *_, **__: None)
    for _ in range(2):
        demo.create_demo(owner)

    assert {each.title for each in turns.needs(owner)} == {
        proposing.REVISED,
        work.CHALLENGED,
        work.QUESTIONED,
    }
    assert [each.title for each in turns.needs_work(owner)] == ["Give a fifth off six tins"]
    assert [each.title for each in turns.waits_on_others(owner)] == ["Lay out the files for orders"]

    proof = proof_of(Artifact.objects.get(title=work.CHALLENGED))
    [finding] = proof["findings"]
    assert (proof["checks"][0].status, finding.kind, task_agents()) == ("passed", "not_done", [])
    assert "0 != 1" in finding.output

    agents = {each["name"]: each for each in api(owner).get("/insights").json()["agents"]}
    assert (agents["demo-writer"]["landed"], agents["demo-coder"]["undone"]) == (2, 1)
    assert (agents["demo-script"]["landed"], agents["demo-script"]["cost_usd"]) == (1, 0.5)

    revised = Artifact.objects.get(title=proposing.REVISED)
    client.force_login(owner, "django.contrib.auth.backends.ModelBackend")
    assert "prices.md:4" in client.get(revised.get_absolute_url()).text
    approve(owner, revised, revised.review_digest)
    assert subjects(origin_path())[2:] == [
        "Raise the price of Assam",
        "Undo: Raise the price of Assam",
        "Say how to run the tests",
        proposing.REVISED,
    ]
