"""A check that never ran, or that was overridden, is neither red nor green."""

import pytest

from ricefactor.approvals.actions import approve, reject, withdraw
from ricefactor.checks import actions, configuration
from ricefactor.checks.verdict import verdict_of
from ricefactor.lib.errors import Refusal
from ricefactor.runs.actions import cancel_run
from ricefactor.runs.ending import fail
from ricefactor.runs.execution import execute
from ricefactor.runs.log import RunLog
from tests.ricefactor.checks.test_gating import busy_workers
from tests.ricefactor.mcp.conftest import call, connect
from tests.support.sandbox import needs_sandbox

__all__ = ["busy_workers", "call", "connect"]
pytestmark = needs_sandbox


@pytest.fixture
def reads(api, agent, teammate, as_user, call):
    """Assert that the pages, the API and MCP give this outcome, and return the one finding."""

    def reads(artifact, outcome):
        artifact.refresh_from_db()
        [finding] = verdict_of(artifact)
        for url in (artifact.get_absolute_url(), "/?tab=all"):
            page = as_user(teammate).get(url).text
            assert "Checks fail" not in page and "Checks pass" not in page and ">Failed<" not in page
            # The inbox gives a verdict only to what is still open.
            assert finding.label in page or (url == "/?tab=all" and artifact.status != "pending")
        checks = [
            api(agent).get(f"/artifacts/{artifact.pk}{path}").json()["checks"] for path in ("", "/checks")
        ]
        checks.append(call("wait_for_decision", id=str(artifact.pk), wait=0)["checks"])
        assert [(check["status"], check["outcome"]) for [check] in checks] == [("failed", outcome)] * 3
        assert finding.status == "warning"
        return f"{finding.label}. {finding.detail}"

    return reads


@pytest.mark.parametrize("ending", ["withdrawn", "rejected"])
def test_a_proposal_that_ended_first(add_check, propose, busy_workers, agent, teammate, reads, ending):
    add_check("true")
    artifact = propose()
    withdraw(agent, artifact) if ending == "withdrawn" else reject(teammate, artifact, "No")
    execute(artifact.runs.get())

    assert reads(artifact, "not_run") == "Checks not run. tests: it was no longer needed"
    assert artifact.check_results.get().output == f"Not run: the proposal is {ending}."


@pytest.mark.parametrize("reason", ["it was cancelled", "its worker stopped", "the set-up command failed"])
def test_a_check_with_no_result_still_blocks(add_check, propose, busy_workers, owner, repo, reads, reason):
    add_check("true")
    configuration.save_environment(owner, repo, setup_command="false")
    artifact = propose()
    run = artifact.runs.get()
    if "cancelled" in reason:
        cancel_run(owner, run)
    elif "worker" in reason:
        fail(run, RunLog(run), "WORKER_LOST", "Worker one stopped during the run.")
    else:
        execute(run)

    assert reads(artifact, "not_run") == f"Checks not run. tests: {reason}"
    wait = artifact.waits.get(ended_at=None)
    assert (wait.party, wait.reason) == ("reviewer", f"“tests” did not run: {reason}.")
    with pytest.raises(Refusal, match=f"did not run: {reason}"):
        approve(owner, artifact, artifact.digest)


def test_no_sandbox(no_sandbox, add_check, propose, reads):
    add_check("true")
    assert reads(propose(), "not_run") == "Checks not run. tests: there is no sandbox"


def test_an_override(add_check, propose, owner, reads):
    add_check("false")
    artifact = propose()
    actions.override(owner, artifact, artifact.digest, "tests", "Known")
    assert reads(artifact, "overridden") == "Check overridden. tests failed, and an admin overrode it: Known"
