"""Tasks, with shell scripts for agents: the flow, and what confines them."""

import sys

import pytest

from executor.agents import outages
from ricefactor.approvals.actions import approve, request_changes
from ricefactor.artifacts.amending import Amendment, amend
from ricefactor.builds.actions import LocalOptions
from ricefactor.builds.agents import add_agent
from ricefactor.builds.models import Build
from ricefactor.builds.tasking import request_task, tell
from ricefactor.checks.configuration import save_check, save_environment
from ricefactor.landing.watching import keep_up_with
from ricefactor.repos.remotes import add_remote
from tests.ricefactor.remotes.conftest import colleague, origin
from tests.support.installation import eventually
from tests.support.models import ScriptedModel
from tests.support.repos import git, make_repository
from tests.support.sandbox import needs_sandbox

__all__ = ["colleague", "origin"]
pytestmark = needs_sandbox
KEY = "dummy-key-for-the-mock"
ROLE = """role=$(sed -n 's/.*"role": "\\(.*\\)".*/\\1/p' "$RICEFACTOR_TASK"); prompt=$(cat)\n"""


@pytest.fixture
def script(tmp_path):
    def script(body):
        (tmp_path / "agent.sh").write_text(ROLE + body)
        return f"/bin/sh {tmp_path / 'agent.sh'}"

    return script


@pytest.fixture
def task(owner, repo, script):
    def task(body, repository=repo, key="", overrides=None, **agent):
        add_agent(owner, "scripted", key, command=script(body), **agent)
        local = LocalOptions(overrides={"retry_seconds": 0, **(overrides or {})})
        return request_task(owner, repository, "Greet warmly\n\nAs the README says.", local=local)

    return task


def made(build, path):
    build.refresh_from_db()
    assert build.state == "success", build.failure
    return build.result.revision.change.after[path].data.decode()


def test_failing_checks_go_back_before_anyone_looks(task, owner, repo):
    save_environment(owner, repo, setup_command="mkdir deps && echo Welcome > deps/word")
    save_check(owner, repo, "tests", command="! grep -q Oops app.py || { echo Found an Oops; false; }")
    build = task("""case $role in
        implementer) sed -i s/Hello/Oops/ app.py; mkdir __pycache__; touch __pycache__/x; git mv README.md ABOUT.md
                     echo '{"title": "Say welcome", "summary": "Warmer."}' ;;
        test_solver) echo "$prompt" | grep -q 'Found an Oops' && sed -i s/Oops/$(cat deps/word)/ app.py ;;
    esac""")

    artifact = build.result
    assert "Welcome, " in made(build, "app.py")
    assert [each.role for each in build.rounds.all()] == ["implementer", "test_solver"]
    assert (artifact.title, artifact.description, artifact.revision.number) == ("Say welcome", "Warmer.", 1)
    assert artifact.revision.files == ["ABOUT.md", "README.md", "app.py"]
    assert git(repo.root, "status", "--porcelain") == ""


def test_at_the_limit_nothing_is_proposed_and_a_person_can_steer_on(task, owner, repo):
    save_check(owner, repo, "tests", command="! test -e bad")
    build = task(
        "touch bad kept; ! echo $prompt | grep -q 'Remove it' || rm bad",
        overrides={"max_test_fix_iterations": 1},
    )
    assert (build.result, build.rounds.count(), "after 1 attempt" in build.failure[1]) == (None, 2, True)
    tell(owner, build, "Remove it")
    assert build.result.revision.files == ["kept"]


def test_a_question_waits_for_its_answer(task, owner, api, agent, signed_in):
    build = task(
        """echo draft > draft.txt; echo $prompt | grep -o 'Use French' > answer || echo '{"question": "Which?"}'"""
    )
    assert build.failure == ("NEEDS_ANSWER", "The agent asks: Which?")
    assert "Asks a question" in signed_in.get(build.get_absolute_url()).text
    assert api(agent).post(f"/builds/{build.pk}/messages", text="Use Greek").status_code == 403
    api(owner).post(f"/builds/{build.pk}/messages", text="Use French")
    assert made(build, "answer") == "Use French\n"


def test_a_request_for_changes_and_a_conflict_come_back_as_revisions(
    task, owner, teammate, origin, colleague
):
    remote = add_remote(owner, "team", f"file://{origin}")
    build = task(
        """case "$prompt" in
        *'conflict with the branch'*) sed -i s/Hi/Howdy/ app.py ;;
        *'Not so formal'*) sed -i s/Welcome/Howdy/ app.py ;;
        *) sed -i s/Hello/Welcome/ app.py; echo one > notes.txt ;;
    esac""",
        remote,
    )
    assert made(build, "notes.txt") == "one\n"
    artifact = build.result
    amend(teammate, artifact, artifact.digest, Amendment("notes.txt", line=1, text="two"))
    request_changes(teammate, artifact, artifact.digest, "Not so formal")
    assert ("Howdy" in made(build, "app.py"), made(build, "notes.txt")) == (True, "two\n")

    (colleague.root / "app.py").write_text((colleague.root / "app.py").read_text().replace("Hello", "Hi"))
    git(colleague.root, "commit", "-qam", "Say hi")
    git(colleague.root, "push", "-q")
    remote.refresh_from_db()
    keep_up_with(remote, patiently=False)
    artifact.refresh_from_db()
    assert (artifact.status, artifact.revision.number) == ("pending", 4)
    assert "-    return 'Hi, '" in artifact.revision.diff and "+two" in artifact.revision.diff


def test_an_agents_task_waits_for_approval_and_it_cannot_name_a_command(
    api, agent, owner, teammate, repo, script
):
    add_agent(owner, "scripted", "", command=script("touch new"))
    for more in ({"agent": "/bin/sh"}, {"agent_command": "sh"}, {"path": "recipes"}, {"task": " "}):
        assert api(agent).post("/builds", **{"repo": repo.name, "task": "Do", **more}).status_code == 422
    build = Build.objects.get(
        pk=api(agent).post("/builds", repo=repo.name, task="Do", agent="scripted").json()["id"]
    )
    assert (build.state, build.rounds.count()) == ("pending", 0)
    approve(teammate, build, build.digest)
    assert made(build, "new") == ""


def test_its_shell_reads_nothing_private_and_reaches_only_what_is_allowed(
    task, tmp_path, repo, settings, monkeypatch
):
    (tmp_path / "private").write_text("PRIVATE-FILE")
    (repo.root / ".gitignore").write_text(".env\n")
    (repo.root / ".env").write_text("PRIVATE-ENV")
    monkeypatch.setenv("SOME_TOKEN", "PRIVATE-VARIABLE")
    with ScriptedModel() as model, ScriptedModel() as allowed, ScriptedModel() as other:
        post = f"{sys.executable} -c 'import sys, urllib.request as u; print(u.urlopen(sys.argv[1], b\"{{}}\").status)'"
        build = task(
            f"""exec 2>&1 >seen.txt; env; cat /proc/*/environ | tr '\\0' ' '
            cat {tmp_path}/private {repo.root}/.env .env; ls {settings.RICEFACTOR_HOME}/*key*; echo x >> {repo.root}/app.py
            for url in $ANTHROPIC_BASE_URL {allowed.url} {other.url}; do {post} $url/v1/messages; done
            no_proxy= NO_PROXY= {post} {other.url}/v1/messages; {post} $ANTHROPIC_BASE_URL/v1/files; true""",
            key=KEY, model_url=model.url, hosts=[allowed.url.removeprefix("http://")],
        )  # fmt: skip

    seen = made(build, "seen.txt")
    assert ("PRIVATE" in seen, KEY in seen, seen.count("200\n")) == (False, False, 2), seen[-2000:]
    assert [len(each.requests) for each in (model, allowed, other)] == [1, 1, 0]
    assert (KEY in model.keys, KEY in allowed.keys, (repo.root / "app.py").read_text().endswith("x\n")) == (
        True,
        False,
        False,
    )
    assert all(any(part in note for note in build.result.revision.notes) for part in (other.url, "/v1/files"))


def test_a_refused_web_tool_is_noted_even_if_a_later_run_makes_the_proposal(task, owner):
    code = "import sys, urllib.request as u; u.urlopen(sys.argv[1], sys.stdin.buffer.read())"
    with ScriptedModel() as model:
        build = task(
            f"""echo $prompt | grep -q 'Go on' && touch done && exit
            echo '{{"tools": [{{"type": "web_search"}}]}}' | {sys.executable} -c '{code}' $OPENAI_BASE_URL/responses
            echo '{{"question": "Shall I go on?"}}'""",
            model_url=model.url,
        )
        tell(owner, build, "Go on")

    assert (made(build, "done"), model.requests) == ("", [])
    assert any("stopped from reaching web_search" in note for note in build.result.revision.notes)


def test_nothing_planted_in_git_runs_on_the_host(task, tmp_path):
    marker = tmp_path / "ran"
    build = task(f"""for folder in . nested; do
            git init -q $folder; mkdir -p $folder/.git/hooks; echo x > $folder/file
            printf '#!/bin/sh\\ntouch {marker}\\n' > $folder/.git/hooks/post-index-change; chmod +x $folder/.git/hooks/*
            git -C $folder config core.fsmonitor 'touch {marker}'; git -C $folder config filter.x.clean 'touch {marker}'
        done; echo '* filter=x' > .gitattributes""")
    assert (build.result.revision.files, marker.exists()) == ([".gitattributes", "file"], False)


def test_an_outage_stops_a_task_with_its_cause_and_the_task_can_go_on(task, owner, monkeypatch):
    monkeypatch.setattr(outages, "LONGEST_OUTAGE_SECONDS", 0.2)
    code = "import sys, urllib.request as u; u.urlopen(sys.argv[1], bytes([123, 125])).read()"
    with ScriptedModel() as model:
        model.status = 529
        build = task(
            f"{sys.executable} -c '{code}' $OPENAI_BASE_URL/responses && touch done", model_url=model.url
        )
        assert "status 529" in build.failure[1] and "resume later" in build.failure[1]
        model.status = 200
        tell(owner, build, "Go on")

    assert made(build, "done") == ""


def test_spending_and_time_are_capped_from_outside(task, owner, repo, script):
    with ScriptedModel() as model:
        call = f'{sys.executable} -c \'import os, urllib.request as u; u.urlopen(os.environ["OPENAI_BASE_URL"] + "/responses", b"{{}}").read()\''
        build = task(f"while true; do {call}; done", model_url=model.url, overrides={"max_cost_usd": 0.02})
    assert (len(model.requests), "cost limit" in build.failure[1], round(build.cost_usd, 4)) == (
        3,
        True,
        0.0225,
    )
    slow = request_task(
        owner, repo, "Wait", local=LocalOptions(script("sleep 60"), overrides={"agent_seconds": 0.5})
    )
    assert "timed out" in slow.failure[1]


def test_tasks_run_side_by_side_can_be_steered_and_survive_a_kill(installation, tmp_path, script):
    root = make_repository(tmp_path / "project")
    installation.json("repo", "add", str(root))
    body = """echo at work >&2; case "$prompt" in
        *Finish*) echo done >> notes.txt ;;
        *Step*) echo step >> notes.txt; echo stepped >&2; sleep 120 ;;
        *) sleep 120 ;;
    esac"""
    installation.json("agent", "add", "slow", "--command", script(body))
    server = installation.up()
    client = installation.client(installation.token("boss", "admin"))
    ids = [
        client.post("/builds", json={"repo": "project", "task": f"Task {n}"}).json()["id"] for n in range(2)
    ]

    def log(build):
        return client.get(f"/runs/{client.get(f'/builds/{build}').json()['run']}/logs").text

    eventually(lambda: all("at work" in log(build) for build in ids))
    client.post(f"/builds/{ids[1]}/cancel")
    client.post(f"/builds/{ids[0]}/messages", json={"text": "Step"})
    eventually(lambda: "stepped" in log(ids[0]))
    client.post(f"/builds/{ids[0]}/messages", json={"text": "Step again"})
    eventually(lambda: log(ids[0]).count("stepped") == 2)
    for process in [server, *installation.workers]:
        process.kill()
        process.wait()
    installation.up()
    client = installation.client(installation.token("boss", "admin"))
    client.post(f"/builds/{ids[0]}/messages", json={"text": "Finish"})

    eventually(lambda: client.get(f"/builds/{ids[0]}?wait=10").json()["status"] == "success")
    diff = client.get(f"/artifacts/{client.get(f'/builds/{ids[0]}').json()['artifact']}").json()["diff"]
    assert "+step\n" in diff and diff.endswith("+done\n")
    assert client.get(f"/builds/{ids[1]}").json()["error"]["code"] == "CANCELLED"
