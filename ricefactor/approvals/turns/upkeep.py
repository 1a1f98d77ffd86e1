"""Moving turns while a proposal lies still: at an upgrade, as people leave, and as time passes."""

import logging
from datetime import timedelta
from typing import Any

from django.apps import AppConfig
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.db.models.signals import post_migrate
from django.dispatch import receiver
from django.utils import timezone

from ricefactor.approvals.models import FINAL, Decision, Policy, Proposal, Status
from ricefactor.approvals.policy import CHANGES_OF_ACCESS
from ricefactor.approvals.turns.keeping import update
from ricefactor.approvals.turns.models import LEFT_TO_LAND, Audience, Party, Wait
from ricefactor.audit.actions import recorded
from ricefactor.audit.models import AuditEntry
from ricefactor.runs.models import Run

logger = logging.getLogger(__name__)
#: An upgrade asks nobody about a task that failed longer ago than this.
_RECENT = timedelta(days=7)


def _update_all(proposals: QuerySet[Proposal], *, quietly: bool = False) -> None:
    for identifier in list(proposals.order_by("pk").values_list("pk", flat=True).distinct()):
        try:
            update(Proposal.objects.get(pk=identifier), quietly=quietly)
        except Exception:  # One damaged proposal must not stop an upgrade, or hold up the others.
            logger.exception("Could not work out whose turn proposal %s is", identifier)


def _without_wait() -> QuerySet[Proposal]:
    return Proposal.objects.filter(~Exists(Wait.objects.filter(proposal=OuterRef("pk"), ended_at=None)))


def open_missing_waits() -> None:
    """Give a wait to each open proposal that has none. Nobody is notified, since none of it is news."""
    has_stopped = Q(build__run__error_code="NEEDS_ANSWER") | Q(
        build__run__status=Run.Status.FAILURE, build__run__finished_at__gt=timezone.now() - _RECENT
    )
    is_open = ~Q(status__in=FINAL) | Q(build__run__status__in=Run.ACTIVE) | has_stopped
    _update_all(_without_wait().filter(is_open), quietly=True)


@receiver(post_migrate)
def follow_upgrade(app_config: AppConfig, plan: Any = None, **_: Any) -> None:
    """Open the missing waits once migrations have brought the database up to date."""
    if plan and app_config.label == "approvals":
        executor = MigrationExecutor(connection)
        if not executor.migration_plan(executor.loader.graph.leaf_nodes()):
            open_missing_waits()


@receiver(recorded)
def follow_access(entry: AuditEntry, **_: Any) -> None:
    """Ask other people when an assignee or an owner loses access, and the same ones when they get it back."""
    if entry.action in CHANGES_OF_ACCESS:
        named = Q(assignee__isnull=False) | Q(repository__policy__required_reviewers__isnull=False)
        waits = Wait.objects.filter(ended_at=None, party__in=[Party.REVIEWER, Party.ANSWER])
        rows = Proposal.objects.filter(named, pk__in=waits.values("proposal"))
        affected = rows.filter(repository=entry.repository) if entry.repository else rows
        transaction.on_commit(lambda: _update_all(affected))


def catch_up() -> None:
    """Follow approvals that expire and changes that nobody lands, and make up for what a crash has lost."""
    open_waits = Wait.objects.filter(ended_at=None)
    for repository, lifetime in Policy.objects.exclude(expires_after=None).values_list(
        "repository", "expires_after"
    ):
        assert lifetime is not None
        expired = open_waits.filter(
            repository=repository,
            proposal__decisions__user=F("excused"),
            proposal__decisions__verdict=Decision.Verdict.APPROVE,
            proposal__decisions__voided_at=None,
            proposal__decisions__created_at__lt=timezone.now() - lifetime,
        )
        _update_all(Proposal.objects.filter(pk__in=expired.values("proposal")))
    unlanded = open_waits.filter(
        party=Party.LANDING,
        code="READY_TO_LAND",
        audience=Audience.NOBODY,
        started_at__lt=timezone.now() - LEFT_TO_LAND,
    )
    _update_all(Proposal.objects.filter(pk__in=unlanded.values("proposal")))
    has_run = Exists(Run.objects.active().filter(subject_id=OuterRef("proposal")))
    idle = open_waits.filter(~has_run, code__in=["AGENT_AT_WORK", "LANDING"])
    _update_all(Proposal.objects.filter(pk__in=idle.values("proposal")))
    _update_all(_without_wait().filter(status=Status.PENDING), quietly=True)
