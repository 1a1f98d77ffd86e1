"""Access ends everywhere at once, however the person signs in."""

import json
from datetime import timedelta
from importlib import import_module
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from django.apps import apps
from django.db import connection
from django.test import Client
from django.utils import timezone

from ricefactor.accounts import actions
from ricefactor.accounts.models import User
from ricefactor.accounts.tokens import create_token, revoke_token
from ricefactor.approvals.actions import approve
from ricefactor.approvals.gate import require_approved, standing
from ricefactor.artifacts.models import Artifact
from ricefactor.builds.models import Build
from ricefactor.messaging import wakeups
from ricefactor.notifications.audience import reachable
from ricefactor.people.models import Identity, Provider
from ricefactor.repos.actions import set_access
from ricefactor.runs.models import Run
from ricefactor.sessions.models import Session
from ricefactor.sessions.stopping import reason_to_stop
from tests.ricefactor.access.test_every_route import converse
from tests.ricefactor.accounts.conftest import browser_of, is_signed_in
from tests.support.refusals import refused

PASSWORD = "a long walk home"
BY_TOKEN = {"api", "git", "mcp", "token socket", "mail"}
EVERY_WAY = BY_TOKEN | {"session", "socket", "password", "link", "invitation"}


def joiner():
    return User.objects.get(username="joiner")


class Ways:
    """Gives someone every way in, and then tells which of them work."""

    def __init__(self, owner, browser):
        browser.post("/account/", {"new_password1": PASSWORD, "new_password2": PASSWORD})
        self.browser, user = browser, joiner()
        self.bearer = {"Authorization": f"Bearer {create_token(user, user, 'script')[1]}"}
        self.links = [urlsplit(actions.create_sign_in_link(owner, user)).path for _ in range(3)]
        self.invitation = urlsplit(actions.create_password_link(owner, user)).path

    def open(self):
        def opens_socket(headers):
            reply = converse("websocket", "/ws/live", headers, {"type": "websocket.connect"})
            return reply["type"] == "websocket.accept"

        by_password, by_link, script = browser_of(), browser_of(), Client(headers=self.bearer)
        by_password.post("/sign-in/", {"username": "joiner", "password": PASSWORD})
        by_link.get(self.links.pop())
        mcp = converse("http", "/mcp", self.bearer, {"type": "http.request", "body": b"{}"})
        cookie = f"ricefactor_session={self.browser.cookies['ricefactor_session'].value}"
        works = {
            "socket": opens_socket({"Cookie": cookie}),
            "session": is_signed_in(self.browser),
            "password": is_signed_in(by_password),
            "link": is_signed_in(by_link),
            "invitation": browser_of().get(self.invitation).status_code == 200,
            "api": script.get("/api/v1/repos").status_code == 200,
            "git": script.get("/git/greeter.git/info/refs").status_code != 401,
            "mcp": mcp["status"] != 401,
            "token socket": opens_socket(self.bearer),
            "mail": joiner() in reachable(None, None),
        }
        return {way for way, worked in works.items() if worked}


@pytest.fixture
def ways(sso, owner):
    sso.save(reviewers="group:web")
    return Ways(owner, sso.enter(groups=["web"]))


ENDINGS = {
    "rule removed": lambda sso: sso.save(reviewers="group:api"),
    "left the group": lambda sso: sso.enter(groups=["api"]),
    "switched off": lambda sso: sso.save(reviewers="group:web", is_active=False),
    "other issuer": lambda sso: sso.save(reviewers="*", issuer=f"{sso.provider.url}/other"),
    "deactivated": lambda sso: sso.change("joiner", is_active=False),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_every_way_in_ends_at_once(sso, ways, pending, ending):
    approve(joiner(), pending, pending.digest)
    session = Session.objects.create(owner=joiner(), status="active", options={})
    assert (ways.open(), reason_to_stop(session)) == (EVERY_WAY, "")

    ENDINGS[ending](sso)

    pending.refresh_from_db()
    assert (ways.open(), pending.status) == (set(), "pending")
    assert "no longer has access" in reason_to_stop(session)


@pytest.mark.parametrize("ending", [*ENDINGS, "taken off the repository"])
def test_their_tasks_stop_and_other_work_goes_on(sso, owner, repo, ending):
    sso.save(reviewers="group:web", all_repositories=False)
    sso.enter(groups=["web"])
    set_access(owner, repo, joiner(), allowed=True)

    def run(by, kind="build", status="running"):
        task = Build.objects.create(repository=repo, author=by, type="Task", task="Greet warmly")
        return Run.objects.create(
            kind=kind, repository=repo, requested_by=by, status=status, subject_id=task.pk
        )

    running, queued = run(joiner()), run(joiner(), status="queued")
    run(owner), run(joiner(), "check")
    sso.change("joiner", all_repositories=False)
    assert not Run.objects.filter(cancel_requested=True).exists()

    ENDINGS.get(ending, lambda _: set_access(owner, repo, joiner(), allowed=False))(sso)

    assert set(Run.objects.filter(cancel_requested=True)) == {running, queued}
    queued.refresh_from_db()
    assert (queued.outcome, queued.errors) == ("cancelled", ["Cancelled: joiner no longer has access."])


def test_a_restored_rule_brings_back_the_account_but_no_session_or_link(sso, ways):
    assert "deactivated: joiner" in sso.save(reviewers="").text
    assert "No rule of single sign-on admits" in sso.change("joiner").text
    sso.save(reviewers="@example.com")
    assert ways.open() == BY_TOKEN | {"password"}


def test_other_changes_to_the_rules_disturb_nobody(sso, ways):
    sso.save(reviewers="joiner@example.com", name="Renamed")
    assert ways.open() == EVERY_WAY


@pytest.mark.parametrize("while_excluded", [False, True])
def test_no_rule_undoes_an_admins_deactivation(sso, ways, while_excluded):
    sso.save(reviewers="" if while_excluded else "*")
    sso.change("joiner", is_active=False)
    sso.save(reviewers="")
    sso.save(reviewers="*")
    assert not is_signed_in(sso.enter()) and not joiner().is_active


def test_someone_removed_at_the_provider_runs_out_of_time(sso, ways, owner, pending):
    approve(joiner(), pending, pending.digest)
    User.objects.filter(username="joiner").update(confirmed_at=timezone.now() - timedelta(hours=25))
    assert ways.open() == BY_TOKEN
    for page in ("/sign-in/", "/admin/login/"):
        assert "paused" in browser_of().post(page, {"username": "joiner", "password": PASSWORD}).text
    with refused("CANNOT_SIGN_IN", "single sign-on"):
        actions.create_sign_in_link(owner, joiner())

    User.objects.filter(username="joiner").update(confirmed_at=timezone.now() - timedelta(days=8))
    assert ways.open() == set()
    assert Client(headers=ways.bearer).get("/api/v1/repos").json()["error"]["code"] == "SIGN_ON_EXPIRED"
    pending.refresh_from_db()
    assert pending.status == "approved"  # A holiday takes no approval back.

    sso.enter(groups=["web"], browser=ways.browser)
    assert ways.open() == EVERY_WAY


@pytest.mark.parametrize("how", ["rules", "groups"])
def test_an_admin_who_matches_only_the_reviewer_rule_is_a_reviewer(sso, teammate, how):
    sso.save(reviewers="*", admins="group:ops")
    browser = sso.enter(groups=["ops"])
    link = urlsplit(actions.create_password_link(joiner(), teammate)).path
    assert browser.get("/admin/").status_code == browser_of().get(link).status_code == 200

    sso.save(reviewers="*") if how == "rules" else sso.enter()

    assert [browser.get(page).status_code for page in ("/admin/", "/people/", "/")] == [302, 403, 200]
    assert browser_of().get(link).status_code == 404


def test_a_role_set_by_hand_stays_until_the_rules_give_another(sso):
    sso.save(admins="group:ops", reviewers="*")
    sso.enter(groups=["ops"])
    sso.change("joiner", role="reviewer")
    sso.enter(groups=["ops"])
    assert joiner().role == "reviewer"
    sso.enter()
    sso.enter(groups=["ops"])
    assert joiner().role == "admin"


def test_an_admin_cannot_lock_themselves_out(sso):
    sso.save(admins="group:ops")
    browser = sso.enter(groups=["ops"])
    assert "your own access" in sso.save(browser, reviewers="*").text
    assert (joiner().role, Provider.objects.get().admins) == ("admin", "group:ops")


def test_a_local_account_that_connected_is_not_under_the_rules(sso):
    sso.save(reviewers="*")
    browser = sso.enter(browser=browser_of(actions.local_administrator()))
    assert is_signed_in(sso.enter())
    sso.save(is_active=False)
    assert browser.get("/people/").status_code == 200


def test_a_second_identity_is_no_way_around_the_rules(sso, ways):
    assert sso.enter("private", browser=ways.browser).reply.status_code == 403
    Identity.objects.create(user=joiner(), issuer=sso.provider.url, subject="private")
    assert not is_signed_in(sso.enter("private"))


def test_an_account_made_local_outlives_the_provider(sso, ways):
    sso.change("joiner", make_local=True)
    sso.save(is_active=False)
    assert ways.open() == EVERY_WAY


@pytest.mark.parametrize("door", ["api", "mcp"])
@pytest.mark.parametrize("loss", ["token", "repository"])
def test_a_waiting_call_delivers_nothing_after_access_ends(
    owner, agent, repo, pending, monkeypatch, door, loss
):
    token, secret = create_token(owner, agent, "waiting")
    headers = {
        "Authorization": f"Bearer {secret}",
        "Content-Type": "application/json",
        "Accept": "application/json",
    }

    def lose_access(*_):
        revoke_token(owner, token) if loss == "token" else set_access(owner, repo, agent, allowed=False)
        return True

    monkeypatch.setattr(wakeups, "wait_until", lose_access)
    if door == "api":
        Artifact.objects.update(status="preparing")
        text = Client(headers=headers).get(f"/api/v1/artifacts/{pending.pk}?wait=1").text
    else:
        call = {"name": "wait_for_decision", "arguments": {"id": str(pending.pk), "wait": 1}}
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}).encode()
        text = converse("http", "/mcp", headers, {"type": "http.request", "body": body})["body"].decode()
    assert {"token": "UNAUTHENTICATED", "repository": "FORBIDDEN"}[loss] in text and pending.title not in text


def upgrade():
    """Put the identities back to how earlier releases stored them, and migrate them."""
    Identity.objects.update(matches=None, role="")
    User.objects.update(confirmed_at=None)
    migration = import_module("ricefactor.people.migrations.0003_earlier_identities")
    migration.confirm_earlier_identities(apps, SimpleNamespace(connection=connection))


def test_an_earlier_identity_carries_on_until_any_rule_is_removed(sso, ways, pending):
    approve(joiner(), pending, pending.digest)
    upgrade()
    require_approved(Artifact.objects.get())
    sso.save(reviewers="group:web\ngroup:api")
    assert ways.open() == EVERY_WAY
    sso.save(reviewers="group:web")
    assert ways.open() == set()
    assert is_signed_in(sso.enter(groups=["web"]))


@pytest.mark.parametrize("change", [{"reviewers": "group:api"}, {"is_active": False}])
def test_someone_removed_before_the_upgrade_is_out_after_it(ways, pending, teammate, change):
    approve(joiner(), pending, pending.digest)
    Provider.objects.update(**change)
    upgrade()
    assert ways.open() == set()
    artifact = Artifact.objects.get()
    assert (artifact.status, standing(artifact).approvers) == ("pending", [])
    approve(teammate, artifact, artifact.digest)
    assert require_approved(artifact).approvers == [teammate.username]


def test_an_admin_whose_rule_went_before_the_upgrade_comes_back_as_a_reviewer(sso):
    sso.save(admins="group:ops", reviewers="*")
    browser = sso.enter(groups=["ops"])
    Provider.objects.update(admins="")
    upgrade()
    assert not is_signed_in(browser)
    assert is_signed_in(sso.enter(groups=["ops"])) and joiner().role == "reviewer"
