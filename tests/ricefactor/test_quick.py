"""The quick queries must give what the ORM gives."""

from datetime import timedelta

import pytest
from django.db import transaction

from ricefactor import quick
from ricefactor.approvals.models import Decision, Policy
from ricefactor.artifacts.models import Artifact, Revision
from ricefactor.audit.models import AuditEntry
from ricefactor.runs.models import Run


def values(row):
    return {field.attname: getattr(row, field.attname) for field in row._meta.concrete_fields}


@pytest.mark.parametrize("model", [Artifact, Revision, Decision, Policy, AuditEntry])
def test_rows_are_the_orms_field_for_field(model, approved, repo):
    Policy.objects.create(repository=repo, expires_after=timedelta(days=2, microseconds=5))
    expected = model.objects.last()

    with transaction.atomic():
        found = [quick.first(model, id=expected.pk, for_update=locked) for locked in (False, True)]

    assert [values(row) for row in found] == [values(expected)] * 2


def test_every_condition_counts_in_any_order(approved, teammate, agent):
    assert quick.select(Decision, user=teammate.pk, proposal=approved.pk) == [approved.decisions.get()]
    assert quick.select(Decision, proposal=approved.pk, user=agent.pk) == []


def test_update_changes_only_matching_rows(database):
    one, other = (Run.objects.create(kind="prepare") for _ in range(2))

    assert quick.update(Run, {"id": one.pk, "attempts": 9}, title="missed") == 0
    assert (
        quick.update(Run, {"id": one.pk, "attempts": 0}, result={"é": [1]}, finished_at=other.created_at) == 1
    )

    one.refresh_from_db()
    assert (one.result, one.finished_at, one.title) == ({"é": [1]}, other.created_at, "")
    assert Run.objects.get(pk=other.pk).result == {}
