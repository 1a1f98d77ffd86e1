"""A finding from its first run to its end, and what each kind of challenger leaves on the page."""

import pytest

from recipes import challenges
from ricefactor.approvals import gate
from ricefactor.approvals.actions import approve, withdraw
from ricefactor.approvals.policy import save_policy
from ricefactor.audit.models import AuditEntry
from ricefactor.builds.agents import remove_agent
from ricefactor.challenges import actions, challenging, doctor
from ricefactor.challenges.models import ChallengerCall, ChallengerFinding
from ricefactor.checks.actions import run_again
from ricefactor.checks.summary import markdown_of, summary_of
from ricefactor.forges.statuses import approval_status, proof_status
from ricefactor.runs.execution import execute
from tests.ricefactor.challenges.conftest import CLAIM, PATH, SOURCE, SPOILED, hands_in, revise_to, unit_test
from tests.ricefactor.checks.test_gating import busy_workers
from tests.support.refusals import refused
from tests.support.repos import PATCH
from tests.support.sandbox import needs_sandbox

__all__ = ["busy_workers"]
pytestmark = needs_sandbox
NOTHING = """echo '{"findings": []}'"""
AUTO = {"auto_approve_paths": "**", "auto_approve_needs_no_finding": True}


def test_a_finding_is_shown_everywhere_and_runs_on_each_revision_until_it_passes(
    challenger, propose, proof, as_user, teammate, cli, call
):
    challenger(hands_in(), **AUTO)
    artifact = propose(SPOILED)
    [finding] = proof(artifact)["findings"]
    assert (finding["claim"], finding["kind"], finding["test"]) == (CLAIM, "regression", PATH)
    assert ("'Later, Ada' != 'Bye, Ada'" in finding["output"], "OK" in finding["output_before"]) == (
        True,
        True,
    )
    assert (artifact.status, proof_status(summary_of(artifact)).state) == ("pending", "success")
    assert "Welcome people" in ChallengerCall.objects.get().prompt

    page = as_user(teammate).get(artifact.get_absolute_url()).text
    for text in (
        "&lt;b&gt;Later&lt;/b&gt;",
        "app.part(",
        "Later, Ada",
        "Add its test to the change",
        "Dismiss",
    ):
        assert text in page
    assert "Has a finding" in as_user(teammate).get("/").text
    assert "app.part('Ada')" in cli("challenge", "show", artifact.pk, status=1)
    assert "app.part('Ada')" in (comment := markdown_of(artifact))
    assert f"`Regression: {CLAIM}`" in comment
    told = call("wait_for_decision", id=str(artifact.pk), wait=0)
    assert (told["findings"][0]["source"], "call revise" in told["next"]) == (SOURCE, True)

    revise_to("Ciao", artifact)
    assert "Ciao, Ada" in proof(artifact)["findings"][0]["output"]
    assert (ChallengerCall.objects.count(), artifact.status) == (1, "pending")

    challenger(NOTHING)
    revise_to("Bye", artifact)
    now = proof(artifact)
    assert (now["findings"], now["closed_findings"][0]["state"]) == ([], "fixed")
    assert (now["challenges"][0]["outcome"], artifact.status) == ("no_finding", "approved")
    assert CLAIM in ChallengerCall.objects.last().prompt

    revise_to("Later", artifact)  # The agent has already answered for this very change.
    assert (len(proof(artifact)["findings"]), ChallengerCall.objects.count()) == (1, 2)
    assert artifact.status == "pending"


def test_a_run_that_was_replaced_closes_no_finding(challenger, propose, proof, monkeypatch):
    challenger(NOTHING)
    artifact = propose()
    ChallengerFinding.objects.create(artifact=artifact, claim=CLAIM, kind="regression", test=PATH)

    def passes_too_late(*_):
        artifact.runs.active().update(cancel_requested=True)
        return challenges.Rerun("passes")

    monkeypatch.setattr(challenges, "reproduce", passes_too_late)
    run_again(artifact.author, artifact)
    assert [each["state"] for each in proof(artifact)["findings"]] == ["open"]


def test_a_finding_blocks_where_policy_says_so_until_another_person_dismisses_it(
    challenger, propose, proof, api, owner, teammate, agent
):
    challenger(hands_in(), challenger_blocks=True, allow_self_approval=False)
    artifact = propose(SPOILED, by=teammate)
    assert artifact.waits.values_list("party", "code").get(ended_at=None) == ("author", "FINDING")
    assert not artifact.waits.filter(party="reviewer").exists()
    with refused("FINDING_OPEN"):
        approve(owner, artifact, artifact.digest)
    assert approval_status(artifact).state == "failure"

    def dismiss(user, digest=artifact.digest, reason="It is meant so."):
        reply = api(user).post(route, digest=digest, reason=reason)
        return reply.json()["error"]["code"] if reply.status_code != 200 else reply.json()["findings"]

    route = f"/artifacts/{artifact.pk}/findings/{proof(artifact)['findings'][0]['id']}/dismiss"
    assert [dismiss(agent), dismiss(teammate)] == ["FORBIDDEN", "FORBIDDEN"]
    assert [dismiss(owner, reason=" "), dismiss(owner, digest="0" * 64)] == [
        "INVALID_REQUEST",
        "DIGEST_MISMATCH",
    ]
    assert [dismiss(owner), dismiss(owner)] == [[], "NOT_OPEN"]
    assert AuditEntry.objects.get(action="finding.dismissed").details["reason"] == "It is meant so."

    revise_to("Ciao", artifact)  # The challenger hands in the same test again.
    assert (proof(artifact)["findings"], ChallengerCall.objects.count()) == ([], 2)
    approve(owner, artifact, artifact.digest)
    assert artifact.status == "approved"


def test_one_press_adds_the_test_and_a_refused_press_changes_nothing(
    challenger, propose, proof, as_user, owner, teammate, repo, call
):
    challenger(hands_in())
    artifact = propose(SPOILED, files=["app.py"])
    number, seen = proof(artifact)["findings"][0]["id"], artifact.digest
    (repo.root / PATH).write_text("# Someone else's\n")
    with pytest.raises(Exception, match=f"Cannot add {PATH}"):
        actions.add_test(teammate, artifact, seen, number)
    (repo.root / PATH).unlink()

    for _ in range(2):
        as_user(teammate).post(f"/artifacts/{artifact.pk}/findings/{number}/add-test/", {"digest": seen})
    artifact.refresh_from_db()
    assert (artifact.revision.number, artifact.revision.author) == (2, teammate)
    assert artifact.revision.change.after[PATH].data.decode() == SOURCE
    now = proof(artifact)
    assert (now["checks"][0]["status"], len(now["findings"])) == ("failed", 1)
    assert "problem" not in now["findings"][0]
    assert PATH in artifact.comments.get().body
    assert "Fix the cause" in call("wait_for_decision", id=str(artifact.pk), wait=0)["next"]
    with refused("FILE_EXISTS"):
        actions.add_test(teammate, artifact, artifact.digest, number)

    revise_to("Ciao", artifact)
    assert "reviewer_edit_undone" in artifact.revision.flags


def test_a_bad_challenger_gives_no_finding_and_the_page_says_why(
    challenger, propose, proof, as_user, teammate, monkeypatch
):
    artifact, client = propose(SPOILED), as_user(teammate)
    lie = hands_in(unit_test("self.assertTrue(app.part('Ada'))"))
    for script, outcome, said in (
        (f"echo '# Mine' >> app.py\n{hands_in()}", "not_run", "The challenger edited app.py"),
        ("echo 'Looks <good> to me'", "not_run", "Looks &lt;good&gt; to me"),
        ("sleep 60", "not_run", "The challenger timed out"),
        (lie, "no_finding", "its test passes with the change"),
    ):
        monkeypatch.setattr(challenging, "CALL_SECONDS", 0.3 if "sleep" in script else 60)
        challenger(script, challenger_blocks=True, **AUTO)
        actions.ask(teammate, artifact, artifact.digest)
        artifact.refresh_from_db()
        now, page = proof(artifact), client.get(artifact.get_absolute_url()).text
        assert (now["findings"], now["challenges"][0]["outcome"], said in page) == ([], outcome, True), said
        assert "tone-good" not in page.split('id="challenges"')[1].partition("</section>")[0]
        assert artifact.status == ("approved" if outcome == "no_finding" else "pending")
        assert {each.code for each in gate.standing(artifact).missing} <= {"APPROVALS_MISSING"}


def test_the_challenger_follows_the_checks_and_only_a_policy_makes_a_person_wait(
    challenger, propose, owner, repo, busy_workers
):
    challenger(NOTHING)
    artifact = propose()
    execute(artifact.runs.get())
    assert proof_status(summary_of(artifact)).description == "The required checks pass"
    approve(owner, artifact, artifact.digest)
    assert artifact.status == "approved"

    save_policy(owner, repo, challenger_blocks=True)
    artifact.refresh_from_db()
    assert artifact.status == "pending"
    first = artifact.runs.get(kind="challenge")
    artifact.challenges.update(status="running")
    run_again(artifact.author, artifact)  # Its author cannot stop a challenger that is at work in this way.
    assert artifact.challenges.get().run.cancel_requested is False
    revise_to("Ciao", artifact)
    first.refresh_from_db()
    assert first.cancel_requested
    withdraw(artifact.author, artifact)
    while run := artifact.runs.filter(status="queued").first():
        execute(run)
    assert not ChallengerCall.objects.exists()
    assert not artifact.challenges.filter(status__in=["queued", "running"]).exists()


def test_money_is_spent_only_where_it_may_be(challenger, propose, proof, owner, teammate, agent, repo):
    def why_not(artifact):
        [challenge] = proof(artifact)["challenges"]
        assert challenge["outcome"] == "not_run"
        return challenge["output"]

    older = propose()
    challenger("""echo '{"findings": [], "cost_usd": 0.6}'""", challenger_max_cost_usd=1)
    assert proof(older)["challenges"] == []
    assert "required checks pass" in why_not(propose(PATCH.replace("'Welcome, ' + name", "'Welcome'")))
    strangers = propose(origin={"is_untrusted": True})
    assert "stranger's pull request" in why_not(strangers)
    assert not ChallengerCall.objects.exists()

    with refused("FORBIDDEN"):
        actions.ask(agent, strangers, strangers.digest)
    actions.ask(teammate, strangers, strangers.digest)
    run_again(agent, strangers)
    assert (proof(strangers)["challenges"][0]["cost_usd"], ChallengerCall.objects.count()) == (0.6, 1)
    actions.ask(teammate, strangers, strangers.digest)
    with refused("CHALLENGER_UNAVAILABLE"):
        actions.ask(teammate, strangers, strangers.digest)
    revise_to("Ciao", strangers)
    assert "has spent $1.20" in why_not(strangers)

    remove_agent(owner, "critic")
    actions.ask(teammate, older, older.digest)
    assert "has been removed" in why_not(older)
    assert len(list(doctor.findings())) == 1
    with refused("INVALID_REQUEST"):
        save_policy(owner, repo, challenger="nobody")


def test_a_change_that_is_proposed_again_keeps_its_finding(challenger, propose, proof, teammate):
    challenger(hands_in(), **AUTO)
    first = propose(SPOILED)
    withdraw(first.author, first)
    challenger(NOTHING, **AUTO)
    second = propose(SPOILED, title="Once more")
    [finding] = proof(second)["findings"]
    assert (finding["claim"], second.status, ChallengerCall.objects.count()) == (CLAIM, "pending", 1)

    actions.dismiss(teammate, second, second.digest, finding["id"], "It is meant so.")
    assert proof(propose(SPOILED, title="A third time"))["findings"] == []
