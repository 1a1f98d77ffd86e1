"""`--demo` has a green change with a real finding."""

from ricefactor import demo
from ricefactor.artifacts.models import Artifact
from ricefactor.builds.agents import task_agents
from ricefactor.checks.results import proof_of
from ricefactor.demo.work import create_challenger_demo
from tests.support.sandbox import needs_sandbox


@needs_sandbox
def test_the_checks_pass_and_the_challengers_test_fails(
    owner, settings, tmp_path, monkeypatch, one_run_a_side
):
    settings.RICEFACTOR_HOME = tmp_path
    monkeypatch.setattr(demo, "PROPOSALS", {})
    monkeypatch.setattr(demo, "_configure", demo.add_tests)  # A walkthrough would only take time.
    demo.create_demo(owner)
    for _ in range(2):
        create_challenger_demo(owner)
    proof = proof_of(Artifact.objects.get())
    [finding] = proof["findings"]
    assert (proof["checks"][0].status, finding.kind, "0 != 1" in finding.output) == (
        "passed",
        "not_done",
        True,
    )
    assert task_agents() == []
