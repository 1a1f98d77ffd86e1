"""The agent of a local command reaches only the repository that the command was started for."""

import pytest

from ricefactor.accounts.models import User
from ricefactor.accounts.tokens import create_token, issue_token, user_for_token
from ricefactor.cli.local_agent import local_agent
from ricefactor.mcp.caller import Caller
from ricefactor.repos.actions import add_repository
from tests.support.installation import new_installation
from tests.support.mcp_client import over_stdio
from tests.support.refusals import refused
from tests.support.repos import PATCH, make_repository


@pytest.fixture
def other(owner, tmp_path):
    return add_repository(owner, "other", make_repository(tmp_path / "other"))


def reach(user):
    return Caller(user).repository_names()


def test_two_processes_under_one_name_each_reach_their_own_repository(tmp_path):
    shop, blog = make_repository(tmp_path / "shop"), make_repository(tmp_path / "blog")
    with (
        new_installation(tmp_path / "home", scaled=False) as installation,
        over_stdio(env=installation.env, cwd=shop, mode="legacy") as in_shop,
        over_stdio("--repo", blog, env=installation.env, cwd=shop, mode="legacy") as in_blog,
    ):
        made = in_shop("propose", patch=PATCH)["id"]
        assert (in_shop("list_work")["repositories"], in_blog("list_work")["repositories"]) == (
            ["shop"],
            ["blog"],
        )
        assert in_blog("list_work")["proposals"] == []
        for tool, arguments in {
            "propose": {"repo": "shop", "patch": PATCH},
            "read_file": {"repo": "shop", "path": "app.py"},
            "read_text": {"id": made, "part": "diff"},
            "withdraw": {"id": made},
        }.items():
            assert in_blog.failing(tool, **arguments)["error"]["code"] == "NOT_FOUND", tool


def test_an_agent_stored_with_access_to_everything_loses_it(owner, repo, other):
    User.objects.create(username="local-agent", role="agent", all_repositories=True)
    assert reach(local_agent(owner, "local-agent", repo)) == ["greeter"]
    assert reach(User.objects.get(username="local-agent")) == ["greeter"]


def test_outside_a_repository_it_reaches_none(owner, repo):
    local_agent(owner, "bot", repo)
    with refused("NOT_FOUND", "--repo"):
        Caller(local_agent(owner, "bot", None)).repository("greeter")


def test_the_tokens_of_an_agent_neither_lose_nor_gain_access(owner, agent, repo, other):
    wide, narrow = issue_token(owner, "bot", "agent")[1], create_token(owner, agent, "narrow")[1]
    assert reach(local_agent(owner, "bot", repo)) == ["greeter"]
    with refused("FORBIDDEN", "Add it as a member"):
        local_agent(owner, "agent", other)
    assert (reach(user_for_token(wide)), reach(user_for_token(narrow))) == (["greeter", "other"], ["greeter"])


def test_a_token_made_later_has_the_access_that_was_asked_for(owner, repo, other):
    local_agent(owner, "bot", repo)
    assert reach(user_for_token(issue_token(owner, "bot", "agent")[1])) == ["greeter", "other"]
