"""Words that an earlier release let someone change after approval do not land unseen."""

from importlib import import_module
from types import SimpleNamespace

import pytest
from django.apps import apps
from django.db import connection

from ricefactor.approvals.actions import approve
from ricefactor.approvals.gate import standing
from ricefactor.artifacts.models import Artifact
from ricefactor.audit.actions import record


@pytest.mark.parametrize(("edited", "status"), [("before", "approved"), ("after", "pending")])
def test_an_upgrade_ends_approvals_of_earlier_words(pending, agent, teammate, edited, status):
    steps = [
        lambda: record("artifact.described", agent, "Described", subject=pending),
        lambda: approve(teammate, pending, pending.digest),
    ]
    for step in steps if edited == "before" else reversed(steps):
        step()

    migration = import_module("ricefactor.artifacts.migrations.0005_words_changed_after_approval")
    migration.end_approvals(apps, SimpleNamespace(connection=connection))

    artifact = Artifact.objects.get()
    assert (artifact.status, bool(standing(artifact).approvals)) == (status, status == "approved")
