from datetime import timedelta

import pytest
from django.utils import timezone

from ricefactor.approvals.actions import approve, reject, request_changes
from ricefactor.approvals.gate import require_approved, standing
from ricefactor.approvals.models import Decision, Policy
from ricefactor.approvals.policy import expire_approvals, save_policy
from ricefactor.artifacts.actions import Submission, revise
from ricefactor.artifacts.running import approve_and_apply
from tests.support.refusals import refused
from tests.support.repos import PATCH, git, new_file_patch

DOCS = new_file_patch("docs/guide.md")


@pytest.fixture
def policy(repo):
    return lambda **rules: Policy.objects.update_or_create(repository=repo, defaults=rules)[0]


def missing(proposal):
    return " ".join(item.message for item in standing(proposal).missing)


def test_approvers_are_counted_by_person(policy, pending, teammate, owner, repo):
    policy(approvers=2)
    approve(teammate, pending, pending.digest)
    assert approve_and_apply(teammate, pending, pending.digest) is None
    assert (pending.status, missing(pending)) == ("pending", "It needs 1 more approval.")

    approve(owner, pending, pending.digest)

    details = repo.audit_entries.get(action="proposal.approved").details
    assert (details["approved_by"], details["rule"]) == (["teammate", "owner"], "approvers: 2")


def test_self_approval_is_allowed_unless_barred(policy, propose, teammate):
    first, second = propose(by=teammate), propose(by=teammate)
    approve(teammate, first, first.digest)
    assert first.status == "approved"
    policy(allow_self_approval=False)

    with refused("SELF_APPROVAL"):
        approve(teammate, second, second.digest)


def test_whoever_revises_is_an_author_too(policy, pending, teammate):
    policy(allow_self_approval=False)
    revise(teammate, pending, Submission(patch=DOCS.encode()))

    with refused("SELF_APPROVAL"):
        approve(teammate, pending, pending.digest)


def test_required_reviewers_go_by_path(policy, propose, teammate, owner):
    policy().required_reviewers.create(pattern="*.py").reviewers.add(owner)
    code, docs = propose(), propose(DOCS)
    approve(teammate, docs, docs.digest)
    approve(teammate, code, code.digest)
    assert (docs.status, missing(code)) == ("approved", "Changes to *.py need the approval of owner.")

    approve(owner, code, code.digest)

    assert code.status == "approved"


def test_an_expired_approval_runs_nothing_and_returns_to_the_inbox(policy, approved):
    policy(expires_after=timedelta(hours=1))
    require_approved(approved)
    Decision.objects.update(created_at=timezone.now() - timedelta(hours=2))

    with refused("NOT_APPROVED"):
        require_approved(approved)
    expire_approvals()
    approved.refresh_from_db()
    assert approved.status == "pending"


def test_a_deactivated_reviewers_approval_stops_counting(approved, teammate):
    teammate.is_active = False
    teammate.save()

    with refused("NOT_APPROVED"):
        require_approved(approved)


def test_a_stricter_policy_reopens_what_was_approved(approved, owner, repo):
    save_policy(owner, repo, approvers=2)

    approved.refresh_from_db()
    assert approved.status == "pending"
    assert repo.audit_entries.get(action="policy.changed").details["policy"]["approvers"] == 2


def test_a_policy_that_is_refused_leaves_no_trace(owner, teammate, repo):
    with refused("FORBIDDEN"):
        save_policy(teammate, repo, approvers=2)
    for expiry in (timedelta(0), timedelta(hours=-1), timedelta(days=99_999_999)):
        with refused("INVALID_REQUEST"):
            save_policy(owner, repo, [("*.sql", [teammate])], expires_after=expiry)

    assert not Policy.objects.exists()
    assert not repo.audit_entries.filter(action="policy.changed").exists()


def test_apply_on_approval(policy, pending, teammate, repo):
    policy(apply_on_approval=True, commit_on_approval=True)

    run = approve_and_apply(teammate, pending, pending.digest)

    assert (run.status, pending.runs.count()) == ("success", 1)
    assert git(repo.root, "log", "-1", "--format=%s") == "Welcome people\n"


class TestAutoApproval:
    @pytest.fixture(autouse=True)
    def small_docs(self, policy):
        policy(
            auto_approve_paths="docs/**\ntools/**", auto_approve_max_lines=5, auto_approve_needs_checks=False
        )

    def test_covers_a_small_change_and_names_its_rule(self, propose, repo):
        assert propose(DOCS).status == "approved"
        entry = repo.audit_entries.get(action="proposal.approved")
        assert entry.actor == "(system)"
        assert entry.details["rule"].startswith("auto-approval: paths docs/**")

    @pytest.mark.parametrize(
        "patch",
        [
            DOCS + PATCH,
            new_file_patch("docs/long.md", "line\n" * 6),
            "diff --git a/app.py b/docs/app.py\nrename from app.py\nrename to docs/app.py\n",
            new_file_patch("tools/registry/capability_registry.yaml", "languages: {}\n"),
        ],
        ids=["another path", "too large", "renamed in from elsewhere", "capability override"],
    )
    def test_leaves_to_a_person(self, propose, patch):
        assert propose(patch).status == "pending"

    def test_wants_checks_by_default(self, policy, propose):
        policy(auto_approve_needs_checks=True)

        assert propose(DOCS).status == "pending"

    def test_never_stands_in_for_a_required_reviewer(self, policy, propose, owner):
        policy().required_reviewers.create(pattern="docs/**").reviewers.add(owner)

        assert propose(DOCS).status == "pending"

    def test_yields_to_a_request_for_changes(self, propose, teammate, agent):
        artifact = propose(DOCS)

        request_changes(teammate, artifact, artifact.digest, "Wrong")
        assert artifact.status == "changes_requested"

        revise(agent, artifact, Submission(patch=DOCS.encode()))
        assert artifact.status == "changes_requested"

        revise(agent, artifact, Submission(patch=new_file_patch("docs/other.md").encode()))
        assert artifact.status == "pending"

    @pytest.mark.parametrize("final", [True, False])
    def test_does_not_cover_what_a_person_objected_to_when_it_is_sent_anew(self, propose, teammate, final):
        first = propose(DOCS)
        if final:
            reject(teammate, first, "Wrong")
        else:
            request_changes(teammate, first, first.digest, "Wrong")

        assert propose(DOCS).status == "pending"
        assert propose(new_file_patch("docs/other.md")).status == "approved"

    def test_ends_with_the_rule(self, policy, propose):
        artifact = propose(DOCS)
        policy(auto_approve_paths="")

        with refused("NOT_APPROVED"):
            require_approved(artifact)
