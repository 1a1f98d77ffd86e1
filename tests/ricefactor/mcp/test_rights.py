"""MCP acts as an agent, within the token's repositories, whoever holds the token."""

import pytest
from mcp import MCPError

from ricefactor.repos.actions import add_repository
from tests.support.repos import PATCH, make_repository


def test_no_tool_decides_and_each_is_described(call):
    tools = call.tools()
    assert not [tool.name for tool in tools if "approve" in tool.name or "reject" in tool.name]
    # Claude Code cuts a description at 2,048 characters.
    assert all(40 < len(tool.description) <= 2048 for tool in tools)
    with pytest.raises(MCPError, match="The tools are propose"):
        call.result("approve")


def test_an_admin_has_an_agents_rights_and_keeps_the_role(connect, owner, proposed):
    call = connect(owner)
    assert call("wait_for_decision", id=str(proposed.pk), wait=0)["status"] == "pending"
    assert call.failing("revise", id=str(proposed.pk), patch=PATCH)["error"]["code"] == "FORBIDDEN"
    assert call("propose", patch=PATCH)["status"] == "pending"
    owner.refresh_from_db()
    assert owner.is_admin and not owner.all_repositories


def test_other_repositories_do_not_exist(connect, owner, outsider, proposed, tmp_path):
    other = add_repository(owner, "other", make_repository(tmp_path / "other"))
    about = {"id": str(proposed.pk)}
    for call in (connect(outsider), connect(owner, confined_to=[other])):
        assert "greeter" not in call("list_work")["repositories"]
        for tool, arguments in {
            "propose": {"repo": "greeter", "patch": PATCH},
            "wait_for_decision": about,
            "revise": {**about, "patch": PATCH},
            "comment": {**about, "body": "Hello"},
            "apply": about,
            "read_text": {**about, "part": "diff"},
        }.items():
            assert call.failing(tool, **arguments)["error"]["code"] == "NOT_FOUND", tool
