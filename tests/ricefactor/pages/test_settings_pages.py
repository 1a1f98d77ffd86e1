"""Signing in, invitations, tokens and repositories."""

import re

from django.test import Client

from ricefactor.accounts.actions import create_sign_in_link
from ricefactor.accounts.models import User
from ricefactor.accounts.tokens import user_for_token

PASSWORD = "a long, unusual phrase"


def shown_once(response):
    assert "no-store" in response["Cache-Control"]
    return re.search(r'data-copy="([^"]+)', response.text)[1]


def test_a_link_signs_in_once(owner):
    link, first, second = create_sign_in_link(owner, owner), Client(), Client()
    path = link[link.index("/sign-in/") :]

    assert first.get(path, follow=True).redirect_chain == [("/", 302)]
    assert "no longer works" in second.get(path).text
    assert second.get("/").url == "/sign-in/?next=/"


def test_an_invited_person_sets_a_password_and_signs_in(as_user, owner, repo):
    invitation = {"username": "newcomer", "role": "reviewer", "repositories": [repo.pk]}
    link = shown_once(as_user(owner).post("/people/", invitation))
    path, guest = link[link.index("/invitation/") :], Client()

    assert "too short" in guest.post(path, {"new_password1": "x", "new_password2": "x"}).text
    assert guest.post(path, {"new_password1": PASSWORD, "new_password2": PASSWORD}).url == "/"
    assert guest.get(path).status_code == 404
    guest.post("/sign-out/")
    assert guest.get("/").status_code == 302
    guest.post("/sign-in/", {"username": "newcomer", "password": PASSWORD})

    assert "greeter" in guest.get("/repositories/").text
    assert not User.objects.get(username="newcomer").all_repositories
    assert guest.get("/people/").status_code == 403


def test_changing_a_password_takes_the_old_one(as_user, teammate):
    teammate.set_password("the old password")
    teammate.save()
    client, new = as_user(teammate), {"new_password1": PASSWORD, "new_password2": PASSWORD}

    assert "incorrectly" in client.post("/account/", {"old_password": "guess", **new}).text
    changed = client.post("/account/", {"old_password": "the old password", **new}, follow=True)

    assert "Your password is set" in changed.text


def test_a_token_is_shown_once_and_can_be_revoked(as_user, owner):
    client = as_user(owner)
    secret = shown_once(client.post("/tokens/", {"name": "robot", "acts_as": "agent"}))
    robot = user_for_token(secret)

    assert (robot.username, robot.role) == ("robot", "agent")
    assert secret not in client.get("/tokens/").text
    client.post(f"/tokens/{robot.token.pk}/revoke/")
    assert user_for_token(secret) is None


def test_a_token_takes_a_name_as_people_type_it(as_user, owner):
    client = as_user(owner)

    def create(name):
        return client.post("/tokens/", {"name": name, "acts_as": "agent"})

    accounts = {
        "Claude Code": "claude-code",
        "CLAUDE-CODE": "claude-code",
        "Codex": "Codex",
        "codex": "Codex",
    }
    accounts |= {"Zoë's bot (CI / nightly)": "zoës-bot-ci-nightly", "<b>助手</b>": "b-助手-b"}
    for name, username in accounts.items():
        robot = user_for_token(shown_once(create(name)))
        assert (robot.token.name, robot.username, robot.role) == (name, username, "agent")
    first, again, other = (user_for_token(shown_once(create(name))) for name in "🤖🤖🦊")
    assert first == again != other
    refused = create("Owner!").text
    assert "owner already exists as admin" in refused and 'value="Owner!"' in refused


def test_a_reviewer_makes_tokens_only_for_themselves(as_user, teammate):
    secret = shown_once(as_user(teammate).post("/tokens/", {"name": "owner", "acts_as": "agent"}))

    assert user_for_token(secret) == teammate


def test_an_admin_deactivates_others_but_not_themselves(as_user, owner, agent):
    client = as_user(owner)

    client.post(f"/people/{agent.pk}/", {"role": "agent"})
    refused = client.post(f"/people/{owner.pk}/", {"role": "admin"})

    assert "remain active admins" in refused.text
    assert [user.username for user in User.objects.filter(is_active=False)] == ["agent"]


def test_a_bad_repository_path_is_explained(as_user, owner, tmp_path):
    page = as_user(owner).post("/repositories/", {"name": "plain", "path": tmp_path}).text

    assert "git" in re.search(r'role="alert">.*?class="prose">(.*?)<', page)[1]


def test_members_and_the_test_lock_are_managed_on_the_repository_page(as_user, owner, outsider, repo):
    admin, guest, url = as_user(owner), as_user(outsider), f"/repositories/{repo.pk}/"

    admin.post(f"{url}members/", {"user": "outsider"})
    assert "1 test file cannot be changed" in guest.post(f"{url}lock/", follow=True).text
    assert guest.post(f"{url}unlock/", {"reason": "Mine"}).status_code == 403
    assert "Lock tests" in admin.post(f"{url}unlock/", {"reason": "New feature"}, follow=True).text
    admin.post(f"{url}members/", {"user": "outsider", "remove": ""})

    assert guest.get(url).status_code == 404
