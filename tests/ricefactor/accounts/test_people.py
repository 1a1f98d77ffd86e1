from django.utils import timezone

from ricefactor.accounts import actions
from ricefactor.accounts.models import SignInLink
from tests.support.refusals import refused


def secret_of(link):
    return link.rstrip("/").rsplit("/", 1)[1]


def test_the_administrator_has_no_password(database):
    assert not actions.local_administrator().has_usable_password()


def test_a_sign_in_link_works_once(owner):
    secret = secret_of(actions.create_sign_in_link(owner, owner))

    assert actions.use_sign_in_link(secret) == owner
    with refused("NOT_FOUND", match="already used"):
        actions.use_sign_in_link(secret)


def test_a_link_expires(owner):
    secret = secret_of(actions.create_sign_in_link(owner, owner))
    SignInLink.objects.update(expires_at=timezone.now())

    with refused("NOT_FOUND"):
        actions.use_sign_in_link(secret)


def test_an_invitation_survives_a_weak_password_and_signs_nobody_in_by_itself(owner):
    secret = secret_of(actions.invite(owner, "newcomer", "reviewer", all_repositories=True)[1])
    with refused("NOT_FOUND"):
        actions.use_sign_in_link(secret)
    with refused("WEAK_PASSWORD"):
        actions.accept_invitation(secret, "12345")

    assert actions.accept_invitation(secret, "a long walk home").check_password("a long walk home")


def test_agents_neither_sign_in_nor_become_reviewers(owner, agent):
    with refused("CANNOT_SIGN_IN"):
        actions.create_sign_in_link(owner, agent)
    with refused("ROLE_CONFLICT"):
        actions.update_user(owner, agent, role="reviewer", is_active=True, all_repositories=False)


def test_a_demoted_admin_leaves_the_django_admin(owner):
    other = actions.ensure_user(owner, "other", "admin", all_repositories=True)

    actions.update_user(owner, other, role="reviewer", is_active=True, all_repositories=True)

    assert not other.is_staff
    with refused("LAST_ADMIN"):
        actions.update_user(owner, owner, role="reviewer", is_active=True, all_repositories=True)


def test_a_bad_name_is_explained(owner):
    with refused("INVALID_USER", match="username"):
        actions.ensure_user(owner, "two words", "reviewer", all_repositories=True)
