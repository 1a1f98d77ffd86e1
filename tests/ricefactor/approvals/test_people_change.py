"""A decision is about what the person saw, and counts while they have access."""

from datetime import timedelta

import pytest
from django.core.exceptions import ValidationError

from ricefactor.accounts import actions as accounts
from ricefactor.approvals.actions import approve, dismiss, request_changes
from ricefactor.approvals.policy import parse_lifetime
from ricefactor.artifacts.actions import Submission, prepare_again, revise
from ricefactor.landing.follow import refresh_staleness
from ricefactor.repos.actions import set_access
from tests.support.refusals import refused
from tests.support.repos import APP, PATCH


def status(proposal):
    proposal.refresh_from_db()
    return proposal.status


@pytest.mark.parametrize("name", ["teammate", "TeamMate", "ｔeammate"])
def test_inviting_a_name_that_exists_is_refused(owner, teammate, name):
    with refused("USER_EXISTS"):
        accounts.invite(owner, name, "reviewer", all_repositories=False)
    assert not teammate.links.exists()


def test_only_the_newest_password_link_works(owner, teammate):
    old, new = (accounts.create_password_link(owner, teammate).split("/")[-2] for _ in range(2))
    with refused("NOT_FOUND"):
        accounts.accept_invitation(old, "a long passphrase 1")
    assert accounts.accept_invitation(new, "a long passphrase 1") == teammate


def test_an_approval_counts_only_while_its_maker_is_active(owner, teammate, approved):
    for is_active, expected in [(False, "pending"), (True, "approved")]:
        accounts.update_user(owner, teammate, role="reviewer", is_active=is_active, all_repositories=False)
        assert status(approved) == expected


def test_losing_access_ends_an_approval_and_an_objection(owner, teammate, repo, approved, propose):
    other = propose(PATCH.replace("Welcome", "Hi"))
    request_changes(teammate, other, other.digest, "No")
    set_access(owner, repo, teammate, allowed=False)
    assert (status(approved), status(other)) == ("pending", "pending")


def test_an_admin_can_dismiss_an_objection_on_record(owner, teammate, pending, repo):
    request_changes(teammate, pending, pending.digest, "No")
    approve(owner, pending, pending.digest)
    with refused("FORBIDDEN"):
        dismiss(teammate, pending, "teammate", "Away")
    dismiss(owner, pending, "teammate", "Away")
    assert status(pending) == "approved"
    assert repo.audit_entries.get(action="proposal.dismissed").details["reason"] == "Away"


def test_preparing_again_keeps_an_objection(teammate, agent, pending, repo):
    request_changes(teammate, pending, pending.digest, "No")
    (repo.root / "app.py").write_text(f"{APP}# More\n")
    refresh_staleness(pending)
    prepare_again(agent, pending)
    assert status(pending) == "changes_requested"


def test_reject_is_about_the_revision_that_was_shown(signed_in, agent, pending):
    seen = pending.digest
    assert signed_in.get(pending.get_absolute_url()).text.count(f'name="digest" value="{seen}"') >= 3
    revise(agent, pending, Submission(patch=PATCH.replace("Welcome", "Hi").encode()))
    signed_in.post(f"/proposals/{pending.pk}/reject/", {"reason": "No", "digest": seen})
    assert status(pending) == "pending"


def test_a_required_reviewer_needs_access(api, owner, outsider, repo):
    rule = {"pattern": "*", "reviewers": ["outsider"]}
    reply = api(owner).patch("/repos/greeter/policy", required_reviewers=[rule])
    assert "Give them access first" in reply.json()["error"]["message"]


def test_a_lifetime_needs_its_unit():
    assert parse_lifetime("8 hours") == parse_lifetime("08:00:00") == timedelta(hours=8)
    assert parse_lifetime("1 day 12h") == timedelta(hours=36)
    with pytest.raises(ValidationError, match="unit"):
        parse_lifetime("24")


def test_a_button_pressed_while_signed_out_leads_back_to_its_page(client, pending, teammate):
    reply = client.post(f"/proposals/{pending.pk}/approve/", {"digest": pending.digest})
    client.force_login(teammate, "django.contrib.auth.backends.ModelBackend")
    page = client.get(reply["Location"].partition("next=")[2], follow=True)
    assert (page.status_code, status(pending)) == (200, "pending")
    assert "that was not done" in page.text
