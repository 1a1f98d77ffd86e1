"""Real agents, as installed from their packages, against a loopback mock of their model."""

import json
import os
from pathlib import Path

import pytest

from executor.agents import outages
from executor.agents.presets import PRESETS
from ricefactor.approvals.actions import request_changes
from ricefactor.approvals.comments import comment
from ricefactor.builds.agents import add_agent
from ricefactor.builds.doctor import findings
from ricefactor.builds.tasking import request_task
from tests.support.models import ScriptedModel
from tests.support.sandbox import needs_sandbox

pytestmark = needs_sandbox
AGENTS = Path(__file__).parents[3] / ".tools/agents"
KEY = "dummy-key-for-the-mock"
MODELS = {"claude": "", "codex": "gpt-5.1", "gemini": "gemini-2.5-flash", "opencode": "scripted"}


def put_on_path(name, monkeypatch):
    programs = AGENTS.resolve() / "node_modules/.bin"
    if not (programs / PRESETS[name].program).exists():
        pytest.skip(f"{name} is not installed: run scripts/install-agents")
    monkeypatch.setenv(
        "PATH", os.pathsep.join([str(programs), str(AGENTS.resolve() / "node/bin"), "/usr/bin", "/bin"])
    )


@pytest.mark.parametrize("name", PRESETS)
def test_it_finishes_a_task_takes_a_comment_and_revises(name, owner, teammate, repo, monkeypatch):
    put_on_path(name, monkeypatch)
    monkeypatch.setattr(outages, "SHORTEST_WAIT_SECONDS", 0.01)
    with ScriptedModel() as model:
        add_agent(owner, name, KEY, preset=name, model_url=model.url, model_name=MODELS[name])
        model.canned = [(status, {"retry-after-ms": "1"}, "{}") for status in (429, 529, 429, 529, 503)]
        model.command = "echo first > notes.txt; env > seen.txt; echo $((6 * 7)) notes; exit 3"
        build = request_task(owner, repo, "Write the notes")
        log = "\n".join(build.run.lines.values_list("text", flat=True))
        assert build.state == "success", log
        artifact = build.result
        assert [note for note in artifact.revision.notes if "provider" in note] == []
        assert '"web_search' not in "".join(model.requests)
        assert (artifact.description, "Tool: " in log, build.cost_usd > 0) == ("Done.", True, True)
        [ran] = build.entries.filter(kind="command")
        assert "echo first" in ran.text and "42 notes" in ran.output and "42 notes" in log
        # Gemini tells only its model how a command ended.
        assert (ran.exit_code, ran.status) == ((None, "passed") if name == "gemini" else (3, "failed"))
        assert artifact.model_name == (MODELS[name] or "scripted")
        assert (KEY in artifact.revision.diff, model.keys - {""}) == (False, {KEY})

        model.command, asked = "echo second > notes.txt; rm seen.txt", len(model.requests)
        comment(teammate, artifact, "Say second", path="notes.txt", line=1)
        request_changes(teammate, artifact, artifact.digest, "")

    artifact.refresh_from_db()
    assert (artifact.status, artifact.revision.number) == ("pending", 2), artifact.builds.get().failure
    assert artifact.revision.change.after["notes.txt"].data == b"second\n"
    # The same session goes on: it still knows the command that it ran the first time.
    assert any("Say second" in each and "echo first" in each for each in model.requests[asked:])
    assert [each.ok for each in findings() if each.name == f"Agent {name}"] == [True]


def test_codex_searches_only_if_allowed_and_never_holds_its_sign_in(owner, repo, monkeypatch, tmp_path):
    put_on_path("codex", monkeypatch)
    monkeypatch.setenv("CODEX_HOME", str(tmp_path))
    saved = json.dumps({"tokens": {"access_token": KEY, "refresh_token": f"{KEY}-2", "account_id": "team"}})
    (tmp_path / "auth.json").write_text(saved)
    with ScriptedModel() as model:
        values = {"model_url": model.url, "model_name": MODELS["codex"], "provider_tools": ["web_search"]}
        add_agent(owner, "codex", "", preset="codex", own_sign_in=True, **values)
        model.command = f"(env; cat /agent/codex/auth.json {tmp_path}/auth.json) > seen.txt"
        build = request_task(owner, repo, "Look around")

    assert build.state == "success", build.failure
    assert KEY not in build.result.revision.diff
    assert any("web_search, which an admin has allowed" in note for note in build.result.revision.notes)
    assert {(path, head["authorization"], head["chatgpt-account-id"]) for path, head in model.heads} == {
        ("/responses", f"Bearer {KEY}", "team")
    }
    assert (tmp_path / "auth.json").read_text() == saved
