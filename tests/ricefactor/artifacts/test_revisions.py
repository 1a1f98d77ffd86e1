from ricefactor.approvals.actions import approve, reject
from ricefactor.artifacts.actions import Submission, find_artifact, prepare_again, revise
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


def test_preparing_again_does_not_bring_back_what_a_revision_has_just_replaced(propose, agent, teammate):
    invalid = propose("no patch")
    as_loaded_earlier = find_artifact(teammate, invalid.pk)
    revise(agent, invalid, Submission(patch=PATCH.encode()))

    with refused("NOT_STALE"):
        prepare_again(teammate, as_loaded_earlier)

    assert (as_loaded_earlier.status, as_loaded_earlier.digest) == ("pending", invalid.digest)


def test_a_reused_file_id_never_stands_in_for_another_open_artifact(propose, teammate):
    first, second = (
        propose({"artifact_type": "Diff", "id": "fix-1", "payload": {"patch": patch}})
        for patch in (PATCH, WARMER)
    )
    with refused("AMBIGUOUS_ID", str(first.pk)):
        find_artifact(teammate, "fix-1")

    reject(teammate, second, "Not this one")

    assert find_artifact(teammate, "fix-1") == first
