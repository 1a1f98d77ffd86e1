"""A walkthrough's passwords are stored encrypted, however it was saved and by whichever release."""

from importlib import import_module

import pytest
from django.apps import apps

from ricefactor.checks.models import Comparison, Walkthrough
from ricefactor.checks.passwords import unsealed
from ricefactor.lib.sealing import unseal
from ricefactor.runs.models import LogLine, Run
from ricefactor.sessions.gestures import GestureLog
from ricefactor.sessions.models import Session
from tests.executor.browser.conftest import step
from tests.ricefactor.sessions.test_secrets_and_logins import whole_database

PASSWORD = "walrus4821"
TYPES_IT, TAB, ENTER = (
    step("TYPE_TEXT", text=PASSWORD),
    step("PRESS_KEY", key="Tab"),
    step("PRESS_KEY", key="Enter"),
)
TYPES_USER = step("TYPE_TEXT", text="admin")
TYPES_VARIABLE = step("INPUT_TEXT", selector="#b", text="${password}")


def click(selector):
    return step("CLICK_ELEMENT", selector=selector)


def plan(*steps, **more):
    return {"hosts": ["localhost:8000"], "steps": list(steps), **more}


def upgrade():
    import_module("ricefactor.sessions.migrations.0004_seal_typed_passwords").seal_passwords(apps, None)


@pytest.mark.parametrize(
    "written",
    [
        plan(TYPES_VARIABLE, passwords={"password": PASSWORD}),
        plan(TYPES_VARIABLE, variables={"password": PASSWORD}),
        plan(step("BATCH", steps=[step("INPUT_TEXT", selector="label=Password", text=PASSWORD)])),
    ],
    ids=["declared", "variable", "spelled out"],
)
def test_a_written_password_is_encrypted_and_saving_again_changes_nothing(api, owner, repo, written):
    def save(plan):
        return (
            api(owner)
            .post("/repos/greeter/walkthroughs", name="In", plan=plan)
            .json()["walkthroughs"][0]["plan"]
        )

    shown = save(written)

    assert PASSWORD not in whole_database() + repr(shown)
    assert list(unsealed(shown)["passwords"].values()) == [PASSWORD]
    assert save(written) == save(shown) == shown
    assert repo.audit_entries.filter(action="walkthrough.saved").count() == 1


@pytest.mark.parametrize("passwords", [["a"], {"a": 1234}, {"a b": "c"}, {"a": "x" * 9000}])
def test_malformed_passwords_are_refused_by_name(api, owner, repo, passwords):
    answer = api(owner).post("/repos/greeter/walkthroughs", name="In", plan=plan(ENTER, passwords=passwords))

    assert answer.status_code == 422
    assert "passwords" in answer.json()["error"]["message"]


def test_a_trial_keeps_secret_and_other_typing_apart(owner):
    session = Session.objects.create(owner=owner, options={})
    log = GestureLog(session)
    for text, secret in [("$", False), ("{", False), ("pa$", True), ("{s", True), ("!", False)]:
        log.add({**step("TYPE_TEXT", text=text), "secret": secret}, entered=[])

    session.refresh_from_db()
    assert [each["parameters"]["text"] for each in session.gestures] == ["$${", "${typed_password}", "!"]
    assert unseal(session.sealed_passwords) == {"typed_password": "pa${s"}


@pytest.mark.parametrize(
    "steps",
    [
        [click('input[id="id_password"]'), TYPES_IT, click("button")],
        [click('input[name="email"]'), TYPES_USER, TAB, TYPES_IT, TAB, ENTER],
        [step("OPEN_PAGE", url="/"), TYPES_USER, TAB, TYPES_IT, ENTER],
    ],
    ids=["clicked", "after the user name", "with the focus given"],
)
def test_an_upgrade_encrypts_a_password_that_was_stored_in_clear(owner, repo, pending, steps):
    walkthrough = Walkthrough.objects.create(repository=repo, name="In", plan=plan(*steps))
    trial = Session.objects.create(owner=owner, options={}, tried=pending, gestures=steps)
    run = Run.objects.create(kind="compare", requested_by=owner, status="success")
    title = f"Type “{PASSWORD}” key by key into the page"
    LogLine.objects.create(run=run, seq=1, level="INFO", text=f"{title}: done")
    Comparison.objects.create(artifact=pending, name="In", run=run, report={"steps": [{"title": title}]})

    upgrade()

    assert PASSWORD not in whole_database()
    walkthrough.refresh_from_db()
    trial.refresh_from_db()
    walkthrough.full_clean()
    named = [step("TYPE_TEXT", text="${typed_password}") if each is TYPES_IT else each for each in steps]
    assert unsealed(walkthrough.plan) == plan(*named, passwords={"typed_password": PASSWORD})
    assert (trial.gestures, unseal(trial.sealed_passwords)) == (named, {"typed_password": PASSWORD})


def test_an_upgrade_leaves_other_typing_alone(repo):
    steps = [click('a:text-is("Forgot your password?")'), TYPES_USER, ENTER]
    steps += [
        click('input[name="first"]'),
        step("TYPE_TEXT", text="Big"),
        TAB,
        step("TYPE_TEXT", text="Shop"),
    ]
    walkthrough = Walkthrough.objects.create(repository=repo, name="Form", plan=plan(*steps))

    upgrade()

    walkthrough.refresh_from_db()
    assert walkthrough.plan == plan(*steps)
