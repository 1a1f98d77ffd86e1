from ricefactor.approvals.actions import approve, reject, request_changes
from ricefactor.approvals.comments import comment
from ricefactor.runs.models import Run
from tests.support.refusals import refused


def test_agents_never_decide(api, agent, pending, repo):
    for verb, body in (("approve", {"digest": pending.digest}), ("reject", {"reason": "No"})):
        reply = api(agent).post(f"/artifacts/{pending.id}/{verb}", **body)
        assert (reply.status_code, reply.json()["error"]["code"]) == (403, "FORBIDDEN")

    pending.refresh_from_db()
    assert pending.status == "pending"
    assert repo.audit_entries.filter(status="refused", actor="agent").count() == 2


def test_an_outsider_cannot_tell_that_it_exists(api, outsider, pending):
    assert api(outsider).post(f"/artifacts/{pending.id}/approve", digest=pending.digest).status_code == 404
    assert api(outsider).get("/proposals").json()["items"] == []


def test_an_approval_binds_to_the_digest(pending, teammate):
    with refused("DIGEST_MISMATCH"):
        approve(teammate, pending, "0" * 64)

    assert not pending.decisions.exists()


def test_a_rejection_needs_a_reason_and_is_final(pending, teammate):
    with refused("INVALID_REQUEST", match="reason"):
        reject(teammate, pending, "  ")
    reject(teammate, pending, "Not now")

    with refused("REJECTED"):
        approve(teammate, pending, pending.digest)
    assert pending.decisions.get().reason == "Not now"


def test_it_is_too_late_to_reject_once_an_apply_is_accepted(approved, teammate):
    Run.objects.create(kind="apply", subject_id=approved.pk, params={"mode": "apply"})

    with refused("ALREADY_STARTED"):
        reject(teammate, approved, "Wait")


def test_a_request_for_changes_outlasts_the_approval_of_another(pending, teammate, owner):
    request_changes(teammate, pending, pending.digest, "Needs a test")
    approve(owner, pending, pending.digest)
    assert pending.status == "changes_requested"

    approve(teammate, pending, pending.digest)

    assert pending.status == "approved"


def test_a_line_comment_must_be_on_a_touched_file(pending, teammate):
    with refused("INVALID_REQUEST", match="README"):
        comment(teammate, pending, "Hm", path="README.md", line=1)
    with refused("INVALID_REQUEST"):
        comment(teammate, pending, "Hm", line=1)
