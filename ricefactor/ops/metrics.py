"""Prometheus metrics. They are read from the database, so all servers agree and a restart loses nothing."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db.models import Count, DurationField, ExpressionWrapper, F, Q, Sum
from django.utils import timezone
from prometheus_client.metrics_core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector

from ricefactor.approvals.models import ONLY_CALLS_FOR_HELP, Proposal, Status
from ricefactor.audit.models import Chain
from ricefactor.messaging import broker
from ricefactor.ops import status
from ricefactor.runs.models import Run
from ricefactor.spending.budgets import spent_by
from ricefactor.spending.holding import held_runs
from ricefactor.spending.models import Budget, Charge

_BUCKET_SECONDS = (0.1, 0.5, 2.5, 10, 60, 300, 1800)


class InstallationCollector(Collector):
    """Everything that /metrics shows."""

    def collect(self) -> Iterator[Metric]:
        yield _database_up(True)
        yield from _capacity()
        yield from _finished_runs()
        yield _proposals()
        yield _cost()
        yield from _budgets()
        entries = Chain.objects.aggregate(total=Sum("seq"))["total"] or 0
        yield CounterMetricFamily("ricefactor_audit_entries", "Entries in all audit chains.", entries)
        if settings.REDIS_URL:
            yield GaugeMetricFamily("ricefactor_redis_up", "Whether Redis answers.", not broker.problem())


class OutageCollector(Collector):
    """What /metrics shows while the database cannot be used."""

    def collect(self) -> Iterator[Metric]:
        yield _database_up(False)


def _database_up(is_up: bool) -> Metric:
    return GaugeMetricFamily("ricefactor_database_up", "Whether the database answers.", is_up)


def _capacity() -> Iterator[Metric]:
    def by_queue(name: str, meaning: str, values: list[float]) -> Metric:
        family = GaugeMetricFamily(f"ricefactor_queue_{name}", meaning, labels=["queue"])
        for queue, value in zip(queues, values, strict=True):
            family.add_metric([queue.name], value)
        return family

    queues, now = status.queues(), timezone.now()
    waits = [(now - (queue.oldest or now)).total_seconds() for queue in queues]
    yield by_queue("waiting", "Runs that wait for a worker.", [queue.queued for queue in queues])
    yield by_queue("running", "Runs being executed.", [queue.running for queue in queues])
    yield by_queue("slots", "Runs that the live workers can take at once.", [queue.slots for queue in queues])
    yield by_queue("oldest_seconds", "How long the oldest waiting run has waited.", waits)
    yield GaugeMetricFamily("ricefactor_workers", "Live workers.", len(status.live_workers()))
    unserved = len(status.unserved_repositories())
    yield GaugeMetricFamily("ricefactor_unserved_repositories", "Those that no live worker has.", unserved)


def _finished_runs() -> Iterator[Metric]:
    ended = CounterMetricFamily("ricefactor_runs", "Runs that have ended.", labels=["kind", "status"])
    retried = CounterMetricFamily(
        "ricefactor_runs_retried", "Ended runs that were interrupted.", labels=["kind"]
    )
    durations = HistogramMetricFamily(
        "ricefactor_run_duration_seconds", "From accepting a run to its end.", labels=["kind"]
    )
    took = ExpressionWrapper(F("finished_at") - F("created_at"), DurationField())
    counts = {
        "success": Q(status=Run.Status.SUCCESS),
        "failure": Q(status=Run.Status.FAILURE),
        "retried": Q(attempts__gt=1),
        **{
            f"bucket{number}": Q(took__lte=timedelta(seconds=seconds))
            for number, seconds in enumerate(_BUCKET_SECONDS)
        },
    }
    kinds: Any = Run.objects.exclude(finished_at=None).alias(took=took).values("kind").order_by("kind")
    for row in kinds.annotate(total=Sum(took), **{name: Count("pk", filter=q) for name, q in counts.items()}):
        kind = row["kind"]
        ended.add_metric([kind, "success"], row["success"])
        ended.add_metric([kind, "failure"], row["failure"])
        retried.add_metric([kind], row["retried"])
        buckets = [
            (str(float(limit)), row[f"bucket{number}"]) for number, limit in enumerate(_BUCKET_SECONDS)
        ]
        buckets.append(("+Inf", row["success"] + row["failure"]))
        durations.add_metric([kind], buckets, row["total"].total_seconds())
    yield from (ended, retried, durations)


def _proposals() -> Metric:
    family = GaugeMetricFamily("ricefactor_proposals", "Proposals in each status.", labels=["status"])
    counts = dict(Proposal.objects.exclude(ONLY_CALLS_FOR_HELP).values_list("status").annotate(Count("pk")))
    for name in Status.values:
        family.add_metric([name], counts.get(name, 0))
    return family


def _cost() -> Metric:
    labels = ["repository", "agent", "model", "purpose", "key"]
    family = CounterMetricFamily("ricefactor_cost_usd", "Dollars that agents have spent.", labels=labels)
    columns = ("repository__name", "agent", "model_name", "purpose", "is_own_key")
    rows = Charge.objects.values_list(*columns).annotate(total=Sum("cost_usd")).order_by(*columns)
    for repository, agent, model, purpose, is_own_key, total in rows:
        family.add_metric([repository, agent, model, purpose, "own" if is_own_key else "team"], total)
    return family


def _budgets() -> Iterator[Metric]:
    labels = ["kind", "name"]
    limits = GaugeMetricFamily("ricefactor_budget_usd", "Each monthly budget, in dollars.", labels=labels)
    spent = GaugeMetricFamily("ricefactor_budget_spent_usd", "What it has spent this month.", labels=labels)
    for budget in Budget.objects.filter(repository__removed_at=None).select_related("repository", "person"):
        holder = ["repository" if budget.repository_id else "person", str(budget.holder)]
        limits.add_metric(holder, budget.monthly_usd)
        spent.add_metric(holder, spent_by(budget.holder))
    yield from (limits, spent)
    yield GaugeMetricFamily("ricefactor_budget_waiting", "Runs that wait for a budget.", held_runs().count())
