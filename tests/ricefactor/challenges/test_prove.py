"""`rice-factor prove` with a challenger."""

import json

from tests.ricefactor.challenges.conftest import CLAIM, FILES, PATH, UNITTEST, hands_in, unit_test
from tests.ricefactor.cli.test_prove import COMMAND, env
from tests.support import preloaded
from tests.support.repos import APP, git, make_repository
from tests.support.sandbox import needs_sandbox

__all__ = ["env"]
PROJECT = f"checks:\n  tests: {{command: {UNITTEST}, select: '{UNITTEST} {{files}}', fault_budget: 0}}\n"


def prove(cwd, env, *options, status):
    done = preloaded.run([*COMMAND, *options], cwd=cwd, env=env, input=None)
    assert done.returncode == status, done.stdout + done.stderr
    return done


@needs_sandbox
def test_a_command_or_a_named_agent_challenges_the_checkout(tmp_path, env, installation):
    root = make_repository(tmp_path / "repo", {**FILES, ".rice-factor.yaml": PROJECT})
    git(root, "checkout", "-qb", "work")
    (root / "app.py").write_text(APP.replace("Hello", "Hi"))
    git(root, "commit", "-qam", "Welcome people by name")
    script = tmp_path / "challenger.sh"
    script.write_text(hands_in(unit_test("self.assertEqual(app.greet('Ada'), 'Welcome, Ada')")))

    done = prove(root, env, "--json", "--agent-command", f"sh {script}", status=0)
    [finding] = json.loads(done.stdout)["findings"]
    assert (finding["claim"], finding["kind"], finding["test"]) == (CLAIM, "not_done", PATH)
    assert done.stderr.index("The required checks pass") < done.stderr.index("s] Run the challenger")
    assert "1 finding" in done.stderr

    installation.json("agent", "add", "critic", "--command", f"sh {script}")
    script.write_text("""grep -q 'Say hi.' && echo '{"findings": []}'""")
    own = {**env, "RICEFACTOR_HOME": str(installation.home)}
    done = prove(root, own, "--agent", "critic", "--request", "Say hi.", status=0)
    assert "No finding" in done.stdout


def test_options_that_make_no_sense_are_refused(tmp_path, env):
    for options, said in {
        ("--request", "Hi"): "need --agent",
        ("--agent", "nobody"): "no agent nobody",
    }.items():
        assert said in prove(tmp_path, env, *options, status=2).stderr
