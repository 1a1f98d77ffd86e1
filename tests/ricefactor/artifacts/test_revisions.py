from ricefactor.approvals.actions import approve, reject
from ricefactor.artifacts.actions import Submission, revise
from tests.support.refusals import refused
from tests.support.repos import PATCH, new_file_patch

WARMER = PATCH.replace("Welcome", "Warm welcome")


def test_a_revision_voids_approvals_even_if_the_old_diff_comes_back(approved, agent, run):
    first = approved.digest

    revise(agent, approved, Submission(patch=WARMER.encode()))
    assert (approved.status, approved.digest != first) == ("pending", True)
    revise(agent, approved, Submission(patch=PATCH.encode()))

    assert (approved.status, approved.digest, approved.revisions.count()) == ("pending", first, 3)
    with refused("NOT_APPROVED"):
        run(approved)


def test_the_agent_reads_comments_and_revises(api, agent, teammate, pending):
    path, reviewer, author = f"/artifacts/{pending.id}", api(teammate), api(agent)
    reviewer.post(f"{path}/comments", body="Warmer, please", path="app.py", line=2)
    reviewer.post(f"{path}/request-changes", digest=pending.digest)

    seen = author.get(path).json()
    revised = author.post(f"{path}/revisions", patch=WARMER).json()

    assert seen["status"] == "changes_requested"
    assert [(c["path"], c["line"], c["body"]) for c in seen["comments"]] == [("app.py", 2, "Warmer, please")]
    assert (revised["status"], revised["revision"]) == ("pending", 2)
    assert reviewer.post(f"{path}/approve", digest=revised["digest"]).json()["status"] == "approved"


def test_a_revision_stays_within_the_declared_files(propose, agent):
    artifact = propose(files=["app.py"])

    revise(agent, artifact, Submission(patch=new_file_patch("other.py").encode()))

    assert artifact.revision.error_code == "UNDECLARED_FILE"


def test_an_agent_revises_only_its_own_open_proposals(propose, agent, teammate, run):
    again = Submission(patch=WARMER.encode())
    theirs, rejected, applied = propose(by=teammate), propose(), propose()
    reject(teammate, rejected, "No")
    approve(teammate, applied, applied.digest)
    run(applied)

    for artifact, code in ((theirs, "FORBIDDEN"), (rejected, "REJECTED"), (applied, "ALREADY_APPLIED")):
        with refused(code):
            revise(agent, artifact, again)
