"""Whose turn a proposal is, and whom it needs."""

from datetime import timedelta

import pytest
from django.utils import timezone

from executor.code.port import ExecutionMode
from ricefactor.accounts.actions import update_user
from ricefactor.accounts.models import User
from ricefactor.approvals import gate, turns
from ricefactor.approvals.actions import approve, reject, request_changes
from ricefactor.approvals.models import Decision, Policy, Proposal
from ricefactor.approvals.policy import policy_changed
from ricefactor.approvals.turns import Wait, upkeep
from ricefactor.artifacts.running import approve_and_apply, start_run
from ricefactor.builds.agents import add_agent
from ricefactor.builds.hosts import record_refusal
from ricefactor.builds.models import Build
from ricefactor.builds.tasking import request_task, tell
from ricefactor.checks.configuration import save_check
from ricefactor.runs.dispatch import run_inline
from ricefactor.runs.execution import execute
from ricefactor.runs.models import Run
from ricefactor.sessions.actions import close_session
from ricefactor.sessions.control import Control
from ricefactor.sessions.models import Session
from tests.support.repos import APP, PATCH, new_file_patch
from tests.support.sandbox import needs_sandbox


@pytest.fixture(autouse=True)
def cast(owner, teammate, agent, outsider):
    """Everyone exists, so that each test shows who is left out too."""
    User.objects.filter(username="admin").delete()  # Only a freshly migrated database has it.


def needed(proposal):
    """Who is needed. Asking by person and by proposal must agree, and the tabs must not overlap."""
    names = []
    for user in User.objects.filter(is_active=True).order_by("username"):
        tabs = [
            tab(user).filter(pk=proposal.pk).count()
            for tab in (turns.needs, turns.needs_work, turns.waits_on_others)
        ]
        is_listed = proposal.waits.filter(ended_at=None).exists() and proposal.repository.is_visible_to(user)
        assert sum(tabs) == is_listed
        names += [user.username] * tabs[0]
    assert names == sorted(user.username for user in turns.people_needed(proposal))
    return names


def wait_of(proposal):
    return Wait.objects.get(proposal=proposal.pk, ended_at=None)


def test_a_change_goes_from_party_to_party_and_leaves_its_history(pending, owner, teammate):
    assert (needed(pending), wait_of(pending).reason) == (["owner", "teammate"], "No check ran on it.")
    request_changes(teammate, pending, pending.digest, "Shorter,\nplease.")
    assert (needed(pending), wait_of(pending).reason) == ([], "teammate: Shorter, please.")
    assert [each.pk for each in turns.needs_work(owner)] == [pending.pk]
    approve(teammate, pending, pending.digest)
    assert needed(pending) == []
    start_run(owner, pending, ExecutionMode.APPLY)

    waits = list(pending.waits.order_by("pk"))
    assert [(each.party, each.code, each.person) for each in waits] == [
        ("reviewer", "READY", teammate),
        ("author", "CHANGES_REQUESTED", teammate),
        ("landing", "READY_TO_LAND", owner),
        ("landing", "LANDING", None),
    ]
    assert [each.ended_at for each in waits[:-1]] == [each.started_at for each in waits[1:]]
    assert waits[-1].ended_at


def test_only_those_whose_approval_adds_something_are_needed(propose, repo, owner, teammate):
    Policy.objects.create(
        repository=repo, approvers=2, allow_self_approval=False, expires_after=timedelta(hours=1)
    )
    assert needed(propose(new_file_patch("own.txt"), by=teammate)) == ["owner"]
    change = propose()
    approve(teammate, change, change.digest)
    assert needed(change) == ["owner"] and wait_of(change).reason.startswith("Approved by teammate.")
    Decision.objects.update(created_at=timezone.now() - timedelta(hours=2))
    upkeep.catch_up()
    assert needed(change) == ["owner", "teammate"] and change.waits.count() == 1


def test_an_owner_is_asked_by_name_and_an_admin_once_the_owner_has_left(pending, repo, owner, teammate):
    policy = Policy.objects.create(repository=repo)
    policy.required_reviewers.create(pattern="*.py").reviewers.add(teammate)
    policy_changed(owner, repo)
    assert needed(pending) == ["teammate"] and wait_of(pending).person == teammate
    assert wait_of(pending).reason == "Changes to *.py need the approval of teammate."
    Policy.objects.update(approvers=2)
    policy_changed(owner, repo)
    assert needed(pending) == ["owner", "teammate"]
    update_user(owner, teammate, role="reviewer", is_active=False, all_repositories=False)
    assert (needed(pending), wait_of(pending).code) == (["owner"], "NO_OWNER")


def test_assigning(pending, api, repo, owner, teammate, agent):
    def assign(name, by=owner):
        return api(by).post(f"/proposals/{pending.pk}/assignee", assignee=name)

    for _ in range(2):
        assert assign("teammate").json()["asked"] == ["teammate"]
    assert needed(pending) == ["teammate"]
    assert repo.audit_entries.filter(action="proposal.assigned").count() == 1
    assert assign("owner", by=agent).status_code == 403
    for name in ("outsider", "agent", "nobody", "a\0b"):
        assert "is not a reviewer with access" in assign(name).text
    repo.members.remove(teammate)
    assert needed(pending) == ["owner"]
    assert assign(None).json()["assignee"] is None
    reject(owner, pending, "No.")
    assert "It was rejected" in assign("owner").text and needed(pending) == []


def test_checks_come_first_and_a_failure_goes_to_whoever_can_deal_with_it(propose, repo, owner):
    save_check(owner, repo, "unit", command="test ! -e bad.txt")
    run_inline(False)
    good, bad = propose(), propose(new_file_patch("bad.txt"))
    assert (needed(good), wait_of(good).verdict) == ([], "Checks running")
    for run in Run.objects.active():
        execute(run)
    assert (needed(good), wait_of(good).reason) == (["owner", "teammate"], "Checks pass: unit.")
    assert (needed(bad), wait_of(bad).party, wait_of(bad).reason) == ([], "author", "Checks fail: unit.")
    reject(owner, bad, "No.")
    run_inline()
    save_check(owner, repo, "unit", command="false")
    assert (needed(good), wait_of(good).code) == (["owner"], "FAILS_ON_BASE")


def test_what_is_thrown_out_names_what_it_clashed_with(propose, repo, owner):
    save_check(owner, repo, "unit", command="! { test -e a.txt && test -e b.txt; }")
    first = propose(PATCH + new_file_patch("a.txt"), title="First")
    second, rival = propose(new_file_patch("b.txt")), propose(PATCH.replace("Welcome", "Howdy"))
    for change in (first, second):
        approve_and_apply(owner, change, change.digest, commit=True)
    gate.refresh(rival)

    assert wait_of(second).reason == "“unit” fails together with “First”, which landed first."
    assert wait_of(rival).reason == "It clashes in app.py with “First”, which landed first."
    assert {each.pk for each in turns.needs_work(owner)} == {second.pk, rival.pk}


def test_an_approved_change_that_nothing_lands(propose, repo, owner, teammate):
    (repo.root / "app.py").write_text(APP + "# uncommitted\n")
    change = propose(by=teammate)
    approve(owner, change, change.digest)
    assert needed(change) == ["teammate"]
    start_run(owner, change, ExecutionMode.APPLY, commit=True)
    assert (needed(change), wait_of(change).code) == (["owner"], "LANDING_FAILED")


def test_approvers_are_asked_once_an_agent_has_not_landed_its_change(pending, teammate):
    approve(teammate, pending, pending.digest)
    upkeep.catch_up()
    assert needed(pending) == []
    earlier = timezone.now() - timedelta(hours=2)
    Decision.objects.update(created_at=earlier)
    Wait.objects.update(started_at=earlier)
    upkeep.catch_up()
    assert needed(pending) == ["teammate"]
    assert wait_of(pending).reason == "Approved by teammate. Nobody has landed it."


def test_a_flagged_change_must_be_opened(propose, pending):
    flagged = propose(new_file_patch("a.txt"), flags=["secret"])
    assert turns.must_be_opened(flagged) == wait_of(flagged).caution == "It is flagged: secret."
    assert (wait_of(flagged).verdict, turns.must_be_opened(pending)) == ("Flagged", "")


def test_the_api_pages_through_waiting_agents_and_then_the_longest_waiting(
    propose, api, repo, teammate, agent
):
    old, polled, new = (propose(new_file_patch(f"{name}.txt")) for name in "abc")
    turns.note_waiting_agent(polled, 30)
    session = Session.objects.create(
        title="Sign in", owner=agent, repository=repo, options={"hosts": ["a.test"]}
    )
    Control(session, manager=None).ask_person("Enter the code")

    client, items, cursor = api(teammate), [], ""
    while cursor is not None:
        page = client.get("/proposals", needs="me", limit=1, cursor=cursor).json()
        items, cursor = items + page["items"], page["next"]
    assert [each["id"] for each in items] == [str(each.pk) for each in (polled, session, old, new)]
    assert (items[1]["need"], items[1]["reason"]) == ("help", "Enter the code")
    assert api(agent).get("/proposals", needs="me").json()["items"] == []
    for query in ({"needs": "you"}, {"needs": "me", "cursor": "WzEsMiwzXQ=="}):
        assert client.get("/proposals", **query).status_code in (400, 422)
    assert len(client.get("/proposals").json()["items"]) == 3
    assert client.get(f"/sessions/{session.pk}").json()["digest"] is None
    close_session(teammate, session)
    assert needed(Proposal.objects.get(pk=session.pk)) == []


@needs_sandbox
def test_a_task_needs_whoever_asked_for_it(repo, owner, teammate, agent, api, tmp_path):
    script = tmp_path / "agent.sh"
    script.write_text("""case $(cat) in
        *Howdy*) sed -i s/Hello/Howdy/ app.py ;;
        *) echo '{"question": "Which word?"}' ;;
    esac""")
    add_agent(owner, "scripted", "", command=f"/bin/sh {script}")
    task = request_task(teammate, repo, "Greet warmly")
    assert (needed(task), wait_of(task).reason) == (["teammate"], "Which word?")
    tell(owner, task, "Howdy")
    assert task.waits.get(party="answer").person == owner
    assert (needed(task), needed(task.result)) == ([], ["owner", "teammate"])

    asked_for = request_task(agent, repo, "Greet kindly")
    assert needed(asked_for) == ["owner", "teammate"] and wait_of(asked_for).agent_waits
    approve(owner, asked_for, asked_for.digest)
    assert needed(asked_for) == ["owner"]

    Run.objects.filter(pk=Build.objects.get(pk=asked_for.pk).run_id).update(error_code="BUILD_FAILED")
    record_refusal(asked_for, "a.example")  # This is only a row; nothing connects.
    turns.update(asked_for)
    assert (needed(asked_for), wait_of(asked_for).reason) == (["owner"], "It could not reach a.example.")

    before = {each.proposal_id: each.code for each in Wait.objects.filter(ended_at=None)}
    Wait.objects.all().delete()
    upkeep.open_missing_waits()
    assert {each.proposal_id: each.code for each in Wait.objects.all()} == before

    assert "NOT_STOPPED" in api(owner).post(f"/proposals/{task.result_id}/set-aside").text
    assert api(owner).post(f"/proposals/{asked_for.pk}/set-aside").json()["waits_for"] is None
    turns.update(asked_for)
    assert needed(asked_for) == []
