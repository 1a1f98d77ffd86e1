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


def test_repositories_are_checked_and_audited(client, outsider, tmp_path):
    form = {"name": "shop", "path": tmp_path / "shop", "members": [outsider.pk], "test_patterns": "spec/**"}
    refused = client.post(url(Repository, "add"), form).text
    assert "does not exist" in refused and 'value="shop"' in refused and "spec/**" in refused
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
