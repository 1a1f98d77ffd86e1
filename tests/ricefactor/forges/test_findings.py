"""The challenger on a stranger's pull request."""

from ricefactor.approvals.policy import save_policy
from ricefactor.builds.agents import add_agent
from ricefactor.challenges import actions
from ricefactor.challenges.models import ChallengerCall, ChallengerFinding
from ricefactor.checks.configuration import save_check
from tests.ricefactor.challenges.conftest import FILES, UNITTEST, hands_in
from tests.support.refusals import refused
from tests.support.repos import APP
from tests.support.sandbox import needs_sandbox


@needs_sandbox
def test_it_runs_only_when_asked_and_the_comment_gives_the_test(
    owner, repo, maintainer, stranger, teammate, poll, tmp_path
):
    maintainer.publish("Test the app", FILES)
    save_check(owner, repo, "tests", command=UNITTEST)
    (script := tmp_path / "challenger.sh").write_text(hands_in())
    add_agent(owner, "critic", "", command=f"/bin/sh {script}")
    save_policy(owner, repo, challenger="critic", challenger_blocks=True)
    pull = stranger.open("Welcome people", {"app.py": APP.replace("Bye", "Later")})

    def shown():
        poll()
        statuses = pull.statuses()
        states = [statuses[f"rice-factor/{name}"]["status"] for name in ("proof", "approval")]
        return states, pull.comments()[0]["body"]

    assert "Not challenged" in shown()[1] and not ChallengerCall.objects.exists()
    artifact = pull.artifact
    actions.ask(teammate, artifact, artifact.digest)
    states, comment = shown()
    assert (states, "app.part('Ada')" in comment) == (["success", "failure"], True)

    finding = ChallengerFinding.objects.get()
    with refused("FOLLOWED"):
        actions.add_test(teammate, artifact, artifact.digest, finding.pk)
    actions.dismiss(teammate, artifact, artifact.digest, finding.pk, "Meant so.")
    states, comment = shown()
    assert (states, "1 finding dismissed" in comment) == (["success", "pending"], True)
