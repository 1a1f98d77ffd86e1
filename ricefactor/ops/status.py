"""What the workers and queues are doing, as the page and the metrics both show it."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime

from django.conf import settings
from django.db.models import Count, Min
from django.utils import timezone

from ricefactor.repos.models import Repository
from ricefactor.runs.models import Run, Worker


@dataclass(frozen=True)
class Queue:
    """The load on one worker queue, summed over all live workers."""

    name: str
    workers: int
    slots: int
    running: int
    queued: int
    #: When the run that has waited longest was accepted.
    oldest: datetime | None


@dataclass(frozen=True)
class WorkerState:
    """One worker that is alive, or was within the last hour."""

    name: str
    online: bool
    started_at: datetime
    #: (queue, slots in use, slots) for each queue that it serves.
    load: list[tuple[str, int, int]]
    repositories: list[str]


def live_workers() -> list[Worker]:
    """Return the workers whose last report has not expired."""
    return list(Worker.objects.filter(expires_at__gt=timezone.now()))


def queues() -> list[Queue]:
    """Return every worker queue, including those that no worker serves."""
    groups = Run.objects.active().values_list("queue", "status").annotate(Count("pk"), Min("created_at"))
    found = {(queue, status): (count, oldest) for queue, status, count, oldest in groups}
    alive, result = live_workers(), []
    for name in settings.RICEFACTOR_CONCURRENCY:
        slots = [worker.queues[name] for worker in alive if name in worker.queues]
        running, _ = found.get((name, Run.Status.RUNNING), (0, None))
        queued, oldest = found.get((name, Run.Status.QUEUED), (0, None))
        result.append(Queue(name, len(slots), sum(slots), running, queued, oldest))
    return result


def workers() -> list[WorkerState]:
    """Every known worker, by name."""
    busy = Counter(Run.objects.filter(status=Run.Status.RUNNING).values_list("worker", "queue"))
    names = dict(Repository.objects.values_list("pk", "name"))
    return [
        WorkerState(
            worker.name,
            worker.expires_at > timezone.now(),
            worker.started_at,
            [
                (queue, busy[worker.name, queue], worker.queues[queue])
                for queue in settings.RICEFACTOR_CONCURRENCY
                if queue in worker.queues
            ],
            [name for pk, name in names.items() if pk in worker.repositories],
        )
        for worker in Worker.objects.order_by("name")
    ]


def unserved_repositories() -> list[Repository]:
    """Return the repositories that no live worker of the `code` queue can reach."""
    served = {pk for worker in live_workers() if "code" in worker.queues for pk in worker.repositories}
    return list(Repository.objects.exclude(pk__in=served))
