"""The Django admin covers every model, decides through the same actions, and cannot edit history."""

import pytest
from django.apps import apps
from django.contrib import admin
from django.urls import reverse

from executor.code.port import ExecutionMode
from ricefactor.approvals.comments import comment
from ricefactor.artifacts.running import start_run
from ricefactor.audit.models import AuditEntry
from ricefactor.repos.models import Repository
from tests.support.repos import make_repository

MODELS = [model for model in apps.get_models() if model.__module__.startswith("ricefactor.")]
HISTORY = [
    "AuditEntry",
    "Chain",
    "Decision",
    "Comment",
    "Proposal",
    "Artifact",
    "Revision",
    "Run",
    "LogLine",
    "Landing",
]


@pytest.fixture
def client(as_user, owner):
    return as_user(owner)


def url(model, view, *args):
    return reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_{view}", args=args)


def test_every_model_is_covered():
    admin.autodiscover()
    assert [model for model in MODELS if not admin.site.is_registered(model)] == []


def test_history_can_be_read_but_not_changed(client, owner, approved):
    comment(owner, approved, "Fine")
    start_run(owner, approved, ExecutionMode.APPLY)

    for model in (model for model in MODELS if model.__name__ in HISTORY):
        row = model.objects.all()[0].pk
        assert client.get(url(model, "changelist")).status_code == 200
        assert client.get(url(model, "change", row)).status_code == 200
        for address in (url(model, "add"), url(model, "change", row), url(model, "delete", row)):
            assert client.post(address, {"post": "yes"}).status_code == 403


def test_approval_binds_to_the_digest_on_the_page(client, pending):
    page = client.get(url(pending, "change", pending.pk)).text
    decide = url(pending, "decide", pending.pk)
    assert "Welcome, " in page
    assert f'name="digest" value="{pending.digest}"' in page

    assert "not what you saw" in client.post(decide, {"digest": "0" * 64}, follow=True).text
    client.post(decide, {"digest": pending.digest})
    client.post(decide, {"reason": "On second thoughts"})

    trail = AuditEntry.objects.filter(actor="owner", subject_id=pending.pk).order_by("seq")
    assert [entry.action for entry in trail] == ["proposal.approve", "proposal.approved", "proposal.rejected"]


def test_saving_a_policy_is_audited_and_takes_effect(client, approved, repo):
    policy = {"repository": repo.pk, "approvers": 2, "auto_approve_max_lines": 50}
    inline = {"required_reviewers-TOTAL_FORMS": 0, "required_reviewers-INITIAL_FORMS": 0}

    client.post("/admin/approvals/policy/add/", policy | inline)

    approved.refresh_from_db()
    assert approved.status == "pending"
    assert AuditEntry.objects.get(action="policy.changed").details["policy"]["approvers"] == 2


def test_required_reviewers_are_saved_and_audited_with_their_policy(client, repo, teammate, owner):
    def save(address, stored, *rows):
        form = {"repository": repo.pk, "approvers": 1, "auto_approve_max_lines": 50}
        form |= {"required_reviewers-TOTAL_FORMS": len(rows), "required_reviewers-INITIAL_FORMS": stored}
        for at, row in enumerate(rows):
            form |= {f"required_reviewers-{at}-{name}": value for name, value in row.items()}
        assert client.post(address, form | {"_save": "Save"}).url == f"/repositories/{repo.pk}/"
        return AuditEntry.objects.filter(action="policy.changed").latest("pk").details["policy"]

    sql, docs = ({"pattern": glob, "reviewers": [teammate.pk]} for glob in ("*.sql", "docs/**"))
    assert len(save("/admin/approvals/policy/add/", 0, sql, docs, {})["required_reviewers"]) == 2
    first, second = repo.policy.required_reviewers.order_by("pk")

    audited = save(
        url(repo.policy, "change", repo.policy.pk),
        2,
        sql | {"id": first.pk, "DELETE": "on"},
        docs | {"id": second.pk, "reviewers": [owner.pk]},
    )

    assert audited["required_reviewers"] == [{"pattern": "docs/**", "reviewers": ["owner"]}]
    assert list(repo.policy.required_reviewers.get().reviewers.all()) == [owner]


def test_repositories_are_checked_and_audited(client, outsider, tmp_path):
    form = {"name": "shop", "path": tmp_path / "shop", "members": [outsider.pk], "test_patterns": "spec/**"}
    assert "does not exist" in client.post(url(Repository, "add"), form, follow=True).text
    make_repository(tmp_path / "shop")

    client.post(url(Repository, "add"), form)

    shop = Repository.objects.visible_to(outsider).get()
    assert (shop.test_patterns, shop.mirror_audit) == ("spec/**", False)
    assert shop.audit_entries.count() == 3


def test_an_agent_cannot_be_promoted(client, agent):
    page = client.post(url(agent, "change", agent.pk), {"role": "admin", "is_active": "on"}, follow=True)

    agent.refresh_from_db()
    assert "cannot become a person" in page.text
    assert agent.role == "agent"
