"""Deciding several proposals at once, through the API and the inbox's forms."""

import pytest

from ricefactor.approvals.models import Policy
from ricefactor.artifacts.actions import Submission, describe, revise
from ricefactor.challenges.models import ChallengerFinding
from ricefactor.checks.models import OldTestRun
from tests.support.repos import git, new_file_patch

WORKFLOW = new_file_patch(".github/workflows/ci.yml", "on: push\n")


@pytest.fixture
def decide(api, teammate):
    """Return each result's error code, or else its status. A choice is a proposal, or an id and a digest."""

    def decide(action, *choices, by=teammate, **more):
        pairs = [each if isinstance(each, tuple) else listed(each) for each in choices]
        proposals = [{"id": pk, "digest": digest} for pk, digest in pairs]
        reply = api(by).post("/proposals/decisions", action=action, proposals=proposals, **more).json()
        if "error" in reply:
            return reply["error"]["code"]
        return [each["status"] if each["ok"] else each["error"]["code"] for each in reply["results"]]

    return decide


def listed(proposal):
    proposal.refresh_from_db()
    return str(proposal.pk), proposal.review_digest


def test_each_is_bound_to_its_listed_digest_and_has_its_own_result(propose, decide, agent, outsider):
    kept, revised, retitled = (propose(new_file_patch(name)) for name in "abc")
    choices = [listed(each) for each in (revised, retitled, kept, kept)]
    revise(agent, revised, Submission(patch=new_file_patch("b", "other\n").encode()))
    describe(agent, retitled, "Other words", "")

    assert decide("approve", kept, by=outsider) == ["NOT_FOUND"]
    assert decide("approve", kept, by=agent) == "FORBIDDEN"
    assert (decide("approve"), decide("approve", *[choices[0]] * 101)) == (
        "INVALID_REQUEST",
        "LIMIT_EXCEEDED",
    )
    assert decide("reject", kept, reason=" ") == "INVALID_REQUEST"
    results = decide("approve", ("\x00", ""), *choices)
    assert results == ["NOT_FOUND", "DIGEST_MISMATCH", "DIGEST_MISMATCH", "approved", "CHOSEN_TWICE"]
    assert (decide("approve", kept), kept.decisions.count()) == (["approved"], 1)
    for action in ("reject", "request_changes"):
        assert decide(action, choices[0], (choices[1][0], ""), reason="No") == ["DIGEST_MISMATCH"] * 2
    assert decide("request_changes", revised, reason="Shorter") == ["changes_requested"]
    assert decide("reject", revised, retitled, reason="No") == ["rejected"] * 2


def test_a_flagged_change_must_be_opened_by_this_person_as_it_is_now(
    propose, decide, as_user, teammate, owner, agent
):
    flagged, browser = propose(WORKFLOW), as_user(teammate)
    as_user(owner).get(flagged.get_absolute_url())
    browser.get(flagged.get_absolute_url(), headers={"X-Live": "1"})
    assert "Open it to decide" in browser.get("/").text
    for action in ("approve", "approve_and_land", "reject", "request_changes"):
        assert decide(action, flagged, reason="Because") == ["MUST_BE_OPENED"]

    browser.get(flagged.get_absolute_url())
    assert "Open it to decide" not in browser.get("/").text
    revise(agent, flagged, Submission(patch=WORKFLOW.replace("push", "fork").encode()))
    browser.get(flagged.get_absolute_url(), {"revision": 1})
    assert decide("approve", flagged) == ["MUST_BE_OPENED"]

    browser.get(flagged.get_absolute_url())
    describe(agent, flagged, "Set up CI", "Use postgres://shop:Tr0ub4dor9x@db.internal/shop")
    assert decide("approve", flagged) == ["MUST_BE_OPENED"]
    browser.get(flagged.get_absolute_url())
    assert decide("approve", flagged) == ["approved"]


def test_what_is_new_behind_the_main_caution_must_be_opened_too(propose, decide, as_user, teammate):
    flags = ["stub", "skipped_test", "removed_test", "no_assertion", "early_exit", "always_true"]
    flagged, browser = propose(flags=flags), as_user(teammate)
    caution, revision = flagged.waits.get(ended_at=None).caution, flagged.revisions
    for arrives in (
        lambda: revision.update(flags=[*flagged.revision.flags[:-1], "secret"]),
        lambda: ChallengerFinding.objects.create(artifact=flagged, digest=flagged.digest, claim="Wrong"),
        lambda: OldTestRun.objects.create(artifact=flagged, name="unit", rewritten=["test_old"]),
    ):
        browser.get(flagged.get_absolute_url())
        assert "Open it to decide" not in browser.get("/").text
        arrives()
        assert decide("approve", flagged) == ["MUST_BE_OPENED"]
        assert flagged.waits.get(ended_at=None).caution == caution


def test_several_land_at_once_when_the_policy_is_met(propose, decide, repo, owner):
    Policy.objects.create(repository=repo, approvers=2)
    changes = [propose(new_file_patch(name), title=f"Add {name}") for name in "ab"]

    assert decide("approve_and_land", *changes, commit=True) == ["pending"] * 2
    assert decide("approve_and_land", *changes, commit=True, by=owner) == ["applied"] * 2
    assert git(repo.root, "log", "--format=%s").splitlines() == ["Add b", "Add a", "Start"]


def test_the_page_gives_each_result_and_keeps_the_reason_and_the_filters(propose, as_user, teammate):
    first, second = propose(title="<b>First</b>"), propose(new_file_patch("b"))
    form = {"chosen": [":".join(listed(first)), f"{second.pk}:old", "junk"], "reason": "Too <wide>"}
    browser = as_user(teammate)

    reply = browser.post("/inbox/reject/", {**form, "back": "tab=all&q=//x"}, follow=True)

    assert reply.redirect_chain == [("/?tab=all&q=%2F%2Fx", 302)]
    for text in ("2 of 3 did not go through", "&lt;b&gt;First", "not what you saw", "Too &lt;wide&gt;"):
        assert text in reply.text
    assert "did not go through" not in browser.get("/").text
