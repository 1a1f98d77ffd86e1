"""A task's agent hears of a finding before anyone is asked to look."""

import pytest

from ricefactor.artifacts.models import Artifact
from ricefactor.audit.models import AuditEntry
from ricefactor.builds import running
from ricefactor.builds.actions import LocalOptions
from ricefactor.builds.tasking import request_task
from ricefactor.challenges import actions
from ricefactor.challenges.models import ChallengerCall
from ricefactor.challenges.requests import request_of
from tests.ricefactor.challenges.conftest import SOURCE, hands_in
from tests.support.sandbox import needs_sandbox

pytestmark = needs_sandbox
FIRST = (
    """sed -i 's/Hello/Welcome/; s/Bye/Later/' app.py; echo '{"title": "Welcome", "summary": "Own words."}'"""
)


@pytest.fixture
def task(owner, repo, tmp_path):
    def task(when_told):
        (path := tmp_path / "author.sh").write_text(
            f"if grep -q 'Another agent'; then {when_told}; else {FIRST}; fi"
        )
        local = LocalOptions(f"/bin/sh {path}", overrides={"retry_seconds": 0})
        build = request_task(owner, repo, "Welcome people warmly", local=local)
        assert build.state == "success", build.failure
        return build

    return task


def test_a_finding_is_fixed_before_there_is_a_proposal(challenger, task, proof):
    challenger(hands_in())
    build = task("sed -i s/Later/Bye/ app.py")
    artifact, now = Artifact.objects.get(), proof(build.result)
    assert SOURCE in build.rounds.last().prompt
    assert (artifact.revision.number, artifact.description, "Later" in artifact.revision.diff) == (
        1,
        "Own words.",
        False,
    )
    assert (now["findings"], now["closed_findings"][0]["state"]) == ([], "fixed")
    assert now["challenges"][0]["outcome"] == "no_finding"
    told = AuditEntry.objects.filter(action__in=["finding.reproduced", "finding.fixed", "proposal.waiting"])
    assert [each.action for each in told.order_by("pk")] == [
        "finding.reproduced",
        "finding.fixed",
        "proposal.waiting",
    ]
    first, second = ChallengerCall.objects.filter(artifact=artifact)
    assert ("Welcome people warmly" in first.prompt, "Own words" in second.prompt) == (True, False)
    artifact.decisions.create(user=build.author, verdict="request_changes", reason="Greet them coolly.")
    assert request_of(artifact, print) == "Welcome people warmly\n\nAdded later: Greet them coolly."


@pytest.mark.parametrize(
    ("when_told", "calls"),
    [("echo '#' >> app.py", 3), ("true", 2), ("exit 1", None)],
    ids=["tries", "declines", "fails"],
)
def test_a_finding_that_stays_is_proposed_with_the_work(challenger, task, proof, when_told, calls):
    challenger(hands_in())
    build = task(when_told)
    assert calls in (None, build.rounds.count())
    assert (len(proof(build.result)["findings"]), ChallengerCall.objects.count()) == (1, 1)
    assert [each.status for each in build.reports] == ["built"]


def test_a_finding_that_comes_later_wakes_the_task(challenger, task, proof, teammate, monkeypatch):
    challenger("""echo '{"findings": []}'""")
    artifact = task("sed -i s/Later/Bye/ app.py").result
    before_delivery, real = [], running.deliver

    def deliver(*args):
        before_delivery.extend(each["state"] for each in proof(artifact)["findings"])
        return real(*args)

    monkeypatch.setattr(running, "deliver", deliver)
    challenger(hands_in())
    actions.ask(teammate, artifact, artifact.digest)
    artifact.refresh_from_db()
    assert (before_delivery, artifact.revision.number, proof(artifact)["findings"]) == (["open"], 2, [])
