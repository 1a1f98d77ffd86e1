from ricefactor.accounts.models import Token
from ricefactor.accounts.tokens import create_token, issue_token, revoke_token, user_for_token
from ricefactor.repos.actions import add_repository, set_access
from ricefactor.repos.models import Repository
from tests.support.refusals import refused
from tests.support.repos import make_repository


def reach(secret):
    return [repository.name for repository in Repository.objects.visible_to(user_for_token(secret))]


def test_the_secret_is_stored_nowhere(owner):
    _, secret = issue_token(owner, "bot", "agent")

    assert user_for_token(secret).username == "bot"
    assert secret not in str(list(Token.objects.values()))


def test_a_revoked_token_stops_working(api, agent, owner):
    caller = api(agent)
    assert caller.get("/repos").status_code == 200

    revoke_token(owner, agent.tokens.get())

    reply = caller.get("/repos")
    assert (reply.status_code, reply.json()["error"]["code"]) == (401, "UNAUTHENTICATED")


def test_a_token_reaches_everything_unless_confined(owner, repo, tmp_path):
    add_repository(owner, "other", make_repository(tmp_path / "other"))

    assert reach(issue_token(owner, "bot", "agent")[1]) == ["greeter", "other"]
    assert reach(issue_token(owner, "bot", "agent", [repo])[1]) == ["greeter"]


def test_a_confined_admin_token_administers_nothing(owner, repo, tmp_path):
    confined = user_for_token(create_token(owner, owner, "narrow", [repo])[1])

    with refused("FORBIDDEN"):
        add_repository(confined, "other", make_repository(tmp_path / "other"))
    with refused("FORBIDDEN"):
        create_token(confined, confined, "wide")


def test_a_token_loses_what_its_user_loses(owner, repo, teammate):
    _, secret = create_token(teammate, teammate, "mine", [repo])

    set_access(owner, repo, teammate, allowed=False)

    assert reach(secret) == []


def test_a_name_keeps_its_role(owner, agent):
    with refused("ROLE_CONFLICT"):
        issue_token(owner, "agent", "reviewer")


def test_only_admins_handle_the_tokens_of_others(owner, teammate):
    token, _ = create_token(owner, owner, "mine")

    with refused("FORBIDDEN"):
        create_token(teammate, owner, "theirs")
    with refused("FORBIDDEN"):
        revoke_token(teammate, token)


def test_a_token_for_all_repositories_can_follow_a_confined_one(owner, repo, tmp_path):
    add_repository(owner, "other", make_repository(tmp_path / "other"))

    confined, unconfined = (issue_token(owner, "bot", "agent", named)[1] for named in ([repo], []))

    assert (reach(confined), reach(unconfined)) == (["greeter"], ["greeter", "other"])


def test_a_new_token_does_not_widen_a_member(owner, teammate, tmp_path):
    add_repository(owner, "other", make_repository(tmp_path / "other"))

    assert reach(issue_token(owner, "teammate", "reviewer")[1]) == ["greeter"]
