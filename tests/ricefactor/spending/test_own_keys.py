"""A person's own key pays for their own tasks and no others, and is never swapped for the team's unasked."""

import pytest
from click.testing import CliRunner
from django.core import serializers

from ricefactor.accounts.actions import update_user
from ricefactor.accounts.tokens import create_token
from ricefactor.approvals import turns
from ricefactor.approvals.actions import approve, request_changes
from ricefactor.approvals.comments import comment
from ricefactor.approvals.models import Proposal
from ricefactor.approvals.policy import save_policy
from ricefactor.audit.models import AuditEntry
from ricefactor.builds.actions import resume_build
from ricefactor.builds.agents import add_agent, profile_of, remove_agent
from ricefactor.builds.models import Build, OwnKey
from ricefactor.builds.own_keys import remove_key, save_key
from ricefactor.builds.tasking import request_task, tell
from ricefactor.cli.main import main
from ricefactor.lib.errors import Refusal
from ricefactor.runs.dispatch import run_inline
from ricefactor.spending.models import Charge
from tests.ricefactor.conftest import Api
from tests.ricefactor.spending.conftest import TEAM_KEY
from tests.support.sandbox import needs_sandbox

MINE, OTHERS = "dummy-key-of-the-teammate", "dummy-key-of-the-owner"
ASKS_FIRST = """echo $prompt | grep -q 'Go on' && date +%N > made || echo '{"question": "Shall I?"}'"""


def keys_sent(model):
    return [headers["authorization"].removeprefix("Bearer ") for _, headers in model.heads]


def code_of(action, *arguments, **options):
    with pytest.raises(Refusal) as refusal:
        action(*arguments, **options)
    return refusal.value.code


@needs_sandbox
def test_a_task_keeps_its_authors_key_until_a_person_chooses_the_teams(
    add_coder, model, owner, teammate, repo, client
):
    add_coder(ASKS_FIRST)
    save_key(teammate, teammate, "coder", MINE)
    save_key(owner, owner, "coder", OTHERS)
    build = request_task(teammate, repo, "Make it")
    assert {code_of(tell, owner, build, "Go on"), code_of(resume_build, owner, build)} == {"ANOTHERS_KEY"}
    assert code_of(comment, owner, Proposal.objects.get(pk=build.pk), "Go on") == "ANOTHERS_KEY"
    assert code_of(turns.assign, owner, build, owner) == "INVALID_ASSIGNEE"
    Proposal.objects.filter(pk=build.pk).update(assignee=owner)  # As if from before it used the key.
    turns.update(Proposal.objects.get(pk=build.pk))
    assert list(turns.people_needed(build)) == list(turns.candidates(build)) == [teammate]
    for person in (owner, teammate):
        client.force_login(person, "django.contrib.auth.backends.ModelBackend")
        page = client.get(build.get_absolute_url()).text
        assert ('id="answer"' in page, "only they can write" in page) == (person == teammate, person == owner)
    tell(teammate, build, "Go on")
    assert keys_sent(model) == [MINE, MINE]

    remove_key(teammate, teammate, "coder")
    request_changes(owner, build.result, build.result.digest, "Go on")
    build.refresh_from_db()
    assert ("own key of teammate, which it no longer has" in build.failure[1], len(model.heads)) == (True, 2)
    resume_build(owner, build)
    assert (build.state, keys_sent(model)[2:]) == ("success", [TEAM_KEY])
    assert build.run.lines.filter(text__contains="now runs on the team's key").exists()
    assert list(Charge.objects.order_by("pk").values_list("is_own_key", flat=True)) == [True, True, False]


def test_only_what_a_person_asks_for_directly_uses_their_key(add_coder, owner, teammate, agent, repo):
    add_coder()
    run_inline(False)
    save_key(teammate, teammate, "coder", MINE)
    approved = request_task(agent, repo, "An agent's request")
    approve(teammate, approved, approved.digest)
    request_task(owner, repo, "Another's task")
    request_task(teammate, repo, "From a label", team_key_only=True)
    mine = request_task(teammate, repo, "Mine")
    assert Build.objects.exclude(run=None).count() == 4
    assert list(Build.objects.filter(uses_own_key=True)) == [mine]

    update_user(owner, teammate, role="reviewer", is_active=False, all_repositories=False)
    mine.refresh_from_db()
    assert (mine.was_stopped, OwnKey.objects.count()) == (True, 0)


def test_a_key_goes_only_to_the_address_that_it_was_saved_for(
    add_coder, model, owner, teammate, repo, signed_in
):
    add_coder()
    save_key(teammate, teammate, "coder", MINE)
    remove_agent(owner, "coder")
    add_coder(model_url=f"{model.url}/elsewhere")
    assert code_of(request_task, teammate, repo, "Make it") == "KEY_FOR_ANOTHER_ADDRESS"
    assert (model.heads, Build.objects.count()) == ([], 0)

    page = signed_in.post("/account/keys/", {"agent": "coder", "model_url": model.url, "key": MINE}).text
    assert "which the agent no longer calls" in page and "Enter your key again" in page and MINE not in page
    assert f'name="model_url" value="{model.url}/elsewhere"' in page


def test_an_agent_may_have_no_team_key(add_coder, owner, teammate, agent, repo):
    assert code_of(add_coder, own_keys_only=True) == "INVALID_REQUEST"
    add_coder(key="", own_keys_only=True)
    run_inline(False)
    save_key(teammate, teammate, "coder", MINE)
    assert {code_of(request_task, each, repo, "Make it") for each in (owner, agent)} == {"NO_KEY"}
    assert code_of(request_task, teammate, repo, "From a label", team_key_only=True) == "NO_KEY"
    assert code_of(save_policy, owner, repo, None, challenger="coder") == "INVALID_REQUEST"
    assert request_task(teammate, repo, "Make it").uses_own_key


@pytest.mark.parametrize(
    ("team", "key", "header", "is_token"),
    [
        ({"key_header": "authorization", "is_subscription_token": True}, MINE, "x-api-key", False),
        ({}, "sk-ant-oat01-dummy", "authorization", True),
    ],
)
def test_a_key_or_a_sign_in_is_sent_in_its_own_way_whatever_the_team_uses(owner, team, key, header, is_token):
    claude = add_agent(owner, "claude", TEAM_KEY, preset="claude", **team)
    sent = profile_of(claude, save_key(owner, owner, "claude", key)).model
    assert (sent.key, sent.key_header, sent.is_subscription_token, sent.sign_in) == (
        key,
        header,
        is_token,
        None,
    )


def test_a_key_is_never_shown_again(add_coder, owner, teammate, repo, api, signed_in, model):
    add_coder()
    mine = api(teammate)
    wrong = [
        {"key": ""},
        {"key": f"Bearer {MINE}"},
        {"key": MINE * 200},
        {"key": "é"},
        {"sign_in": True},
        {"agent": "x"},
    ]
    answers = [mine.post("/account/keys", **{"agent": "coder", "key": MINE, **each}) for each in wrong]
    assert {each.status_code for each in answers} == {422}
    confined = Api(create_token(teammate, teammate, "one", [repo])[1])
    assert confined.post("/account/keys", agent="coder", key=MINE).status_code == 403

    answers.append(saved := mine.post("/account/keys", agent="coder", key=MINE))
    form = {"agent": "coder", "model_url": model.url, "key": f" {MINE}\n"}
    answers.append(page := signed_in.post("/account/keys/", form, follow=True))
    said = CliRunner().invoke(main, ["key", "set", "coder", "--user", "teammate"], input=f"{MINE}\n").output
    assert (saved.json()["items"][0]["own"], "Saved." in page.text) == ("key", True)
    assert "the own key of teammate" in said
    assert api(owner).get("/account/keys").json()["items"][0]["own"] is None
    stored = serializers.serialize("json", [OwnKey.objects.get(), *AuditEntry.objects.all()])
    assert not any(MINE in text for text in (stored, said, *(each.text for each in answers)))

    assert [mine.delete("/account/keys/coder").status_code for _ in range(2)] == [200, 404]
    audited = AuditEntry.objects.filter(action__startswith="own_key.").order_by("pk")
    assert [each.action for each in audited] == ["own_key.saved"] * 3 + ["own_key.removed"]
