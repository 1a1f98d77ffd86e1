"""What a program that is run as the agent may keep, and may not touch."""

import json
import shlex

from executor.agents.command import own_folders
from tests.support.models import ScriptedModel
from tests.support.recipes import HELD_OUT, suite


def test_a_file_that_the_command_names_beside_its_script_stays_writable(site):
    notes = site.agent.folder / "notes.txt"
    notes.write_text("")
    site.agent.command += f" {shlex.quote(str(notes))}"
    step = "Path(sys.argv[1]).write_text(str(os.access(__file__, os.W_OK)))"

    assert "gave up" in site.failure(test_generator={"run": step, "say": {"give_up": "Done"}})
    assert notes.read_text() == "False"


def test_a_temporary_path_that_the_command_names_is_writable_unless_it_is_in_the_repository(site, tmp_path):
    (tmp_path / "logs").mkdir()
    paths = [tmp_path / "logs" / "calls.txt", site.repo / "calls.txt"]
    site.agent.command += "".join(f" {shlex.quote(f'--log={path}')}" for path in paths)
    step = "for word in sys.argv[1:]: Path(word.partition('=')[2]).touch()"

    assert "outside the allowed folder" in site.failure(test_generator={"run": step})
    assert [path.exists() for path in paths] == [True, False]


LOOK_AROUND = """
import socket
def can(action):
    try:
        action()
    except OSError:
        return False
    return True
seen = {
    "file": can(Path(PRIVATE).read_text),
    "network": can(lambda: socket.create_connection(("127.0.0.1", PORT))),
    "variable": "SOME_TOKEN" in os.environ,
    "state": can(Path(STATE, "kept").touch),
    "hooks": can((here / ".git/planted").touch),
}
(here / "seen.json").write_text(json.dumps(seen))
"""


def test_it_has_its_own_state_and_nothing_else_of_the_host(site, tmp_path, monkeypatch):
    private, state = tmp_path / "private", tmp_path / "state"
    private.write_text("for no agent's eyes")
    state.mkdir()
    (site.agent.folder / ".git").mkdir()
    monkeypatch.setenv("SOME_TOKEN", "private")
    monkeypatch.setenv("RICEFACTOR_AGENT_STATE", str(state))
    with ScriptedModel() as service:
        names = f"PRIVATE, STATE, PORT = {(str(private), str(state), service.server_port)}"
        site.failure(test_generator={"run": names + LOOK_AROUND, "say": {"give_up": "Done"}})

    seen = json.loads((site.agent.folder / "seen.json").read_text())
    assert [name for name, could in seen.items() if could] == ["state"]
    assert (state / "kept").exists()


def test_a_script_that_lies_among_projects_does_not_get_their_folder(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "temporary"))
    script = tmp_path / "projects/agent.py"
    script.parent.mkdir()
    script.touch()

    assert own_folders([str(script)], hidden=[tmp_path / "elsewhere"])[1] == [script.parent]
    assert own_folders([str(script)], hidden=[tmp_path / "projects/shop"])[1] == []


def test_it_may_not_carry_held_out_tests_to_the_next_role(site):
    record = 'print(json.dumps(Path(task["holdout_dir"], "test_hidden.py").read_text()), file=log.open("a"))'
    record += '; os.remove("README.md")'  # A failure that could be resumed must not hide this one.

    error = site.failure(test_generator=suite(held_out=HELD_OUT) | {"run": record})

    assert "saved held-out tests" in error and "calls.jsonl" in error
    assert [each.role for each in site.rounds] == ["test_generator"]
