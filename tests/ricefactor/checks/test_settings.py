"""Admins configure checks through the API, the pages, the Django admin and the command line."""

import pytest

from ricefactor.checks.forms import EXAMPLE_PLAN
from ricefactor.checks.models import Environment
from tests.support.repos import PATCH, make_repository
from tests.support.sandbox import needs_sandbox

STEPS = [{"action": "OPEN_PAGE", "parameters": {"url": "http://localhost:8000/"}}]


def test_only_admins_change_checks(api, owner, teammate, agent, outsider, repo):
    body = {"name": "tests", "command": "true"}
    answers = [api(user).post("/repos/greeter/checks", **body) for user in (outsider, agent, teammate, owner)]
    assert [answer.status_code for answer in answers] == [404, 403, 403, 200]
    assert api(agent).get("/repos/greeter/checks").json()["checks"] == [
        {**body, "required": True, "timeout": 600}
    ]
    assert api(owner).delete("/repos/greeter/checks/tests").json()["checks"] == []
    assert repo.audit_entries.filter(action__in=["check.saved", "check.removed"]).count() == 2


@pytest.mark.parametrize(
    ("path", "body", "named"),
    [
        ("checks", {"name": "a/b", "command": "true"}, "name"),
        ("checks", {"name": "a", "command": " "}, "command"),
        ("checks", {"name": "a", "command": "true", "timeout": 10**30}, "timeout"),
        ("environment", {"memory_mb": 1}, "memory_mb"),
        ("walkthroughs", {"name": "a", "plan": {"hosts": ["localhost"], "steps": []}}, "steps"),
        (
            "walkthroughs",
            {"name": "a", "plan": {"hosts": ["a"], "steps": STEPS, "secrets": ["s"]}},
            "secrets",
        ),
    ],
)
def test_a_refusal_names_the_field(api, owner, repo, path, body, named):
    answer = api(owner).post(f"/repos/greeter/{path}", **body)
    assert answer.status_code == 422
    assert named in answer.json()["error"]["message"]


def test_environment_fields_that_are_left_out_keep_their_value(api, owner, repo):
    api(owner).post("/repos/greeter/environment", setup_command="npm ci")
    saved = api(owner).post("/repos/greeter/environment", serve_command="npm start").json()["environment"]
    assert (saved["setup_command"], saved["serve_command"]) == ("npm ci", "npm start")


def test_the_pages(as_user, owner, teammate, repo):
    client, base = as_user(owner), f"/repositories/{repo.pk}"
    assert as_user(teammate).get(f"{base}/checks/").status_code == 403
    client.post(f"{base}/checks/", {"name": "lint", "command": "one", "timeout": 5})
    client.post(f"{base}/checks/?name=lint", {"command": "<two>", "timeout": 5, "required": "on"})
    client.post(f"{base}/environment/", {"serve_command": "serve-it", "memory_mb": 512})
    assert "line 1" in client.post(f"{base}/walkthroughs/", {"name": "Home", "plan": "{"}).text
    client.post(f"{base}/walkthroughs/", {"name": "Home", "plan": EXAMPLE_PLAN})
    assert "OPEN_PAGE" in client.get(f"{base}/walkthroughs/?name=Home").text
    page = client.get(f"{base}/").text
    assert all(text in page for text in ("&lt;two&gt;", "serve-it", "1 step"))
    client.post(f"{base}/checks/remove/", {"check": "lint"})
    client.post(f"{base}/checks/remove/", {"walkthrough": "Home"})
    assert not repo.checks.exists()
    assert not repo.walkthroughs.exists()


def test_the_django_admin_goes_through_the_actions(as_user, owner, repo):
    client = as_user(owner)
    client.post(
        "/admin/checks/check/add/", {"repository": repo.pk, "name": "a", "command": "x", "timeout": 5}
    )
    client.post("/admin/checks/environment/add/", {"repository": repo.pk, "memory_mb": 512})
    client.post(f"/admin/checks/check/{repo.checks.get().pk}/delete/", {"post": "yes"})
    assert Environment.of(repo).memory_mb == 512
    audited = set(repo.audit_entries.values_list("action", flat=True))
    assert audited >= {"check.saved", "environment.saved", "check.removed"}


@needs_sandbox
def test_the_command_line(installation, tmp_path):
    root = make_repository(tmp_path / "greeter")
    added = installation.run("check", "add", "tests", "--", "grep", "-q", "'Hello, '", "app.py", cwd=root)
    assert added.returncode == 0, added.stderr
    artifact = installation.json("submit", "-", cwd=root, input=PATCH)
    assert [(check["status"], check["fails_on_base"]) for check in artifact["checks"]] == [("failed", False)]
    assert "status 1" in installation.json("check", "show", artifact["id"], status=1)["checks"][0]["output"]
    installation.json("check", "override", artifact["id"], "tests", "--reason", "The greeting changes")
    assert installation.json("approve", artifact["id"])["status"] == "approved"
