"""Rewritten tests on a branch that moves."""

from ricefactor.checks import rechecks
from ricefactor.checks.configuration import save_check
from ricefactor.checks.results import proof_of, results_of
from ricefactor.checks.trials import Subject
from tests.ricefactor.cli.test_prove import RUNNER
from tests.support.sandbox import needs_sandbox


@needs_sandbox
def test_they_outlast_a_recheck_and_a_landing_and_run_only_once(edit, colleague, notice, land, owner, repo):
    colleague.publish("Test", {"run.sh": RUNNER, "tests/cases": "greets grep -q Hello app.py\n"})
    notice()
    save_check(owner, repo, "tests", command="sh run.sh", junit="junit.xml")
    artifact = edit(*({"path": path, "old": "Hello", "new": "Howdy"} for path in ("app.py", "tests/cases")))
    colleague.publish("Move", {"other.txt": "x\n"})
    notice(artifact)
    rechecks.request_rechecks(artifact, results_of(artifact), tree := Subject.of(artifact).tree)

    [check] = proof_of(artifact)["checks"]
    assert (check.tree, check.tests.rewritten) == (tree, ["cases::greets"])
    colleague.publish("Move again", {"other.txt": "y\n"})
    land(artifact)
    [check] = proof_of(artifact)["checks"]
    assert (artifact.status, check.tests.rewritten) == ("applied", ["cases::greets"])
    assert artifact.runs.filter(kind="old_tests").count() == 1
