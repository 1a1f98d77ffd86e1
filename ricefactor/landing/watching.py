"""Keeping up with remotes: the team's pushes, queues that no run is processing, and pull requests."""

import logging
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from executor.code import ExecutorError
from ricefactor.approvals.models import REVIEWABLE
from ricefactor.artifacts.models import Artifact
from ricefactor.landing.actions import start_queue
from ricefactor.landing.follow import FETCH_SECONDS, follow_remote
from ricefactor.landing.models import Landing, State
from ricefactor.landing.targets.pull_request import follow_requests
from ricefactor.lib.db import release_connection
from ricefactor.lib.errors import Refusal
from ricefactor.repos.models import Repository
from ricefactor.repos.remotes import claim_fetch, fetch

#: A queue whose last run could not finish is tried again after this long.
_RETRY = timedelta(seconds=8)

logger = logging.getLogger(__name__)
_watchers = ThreadPoolExecutor(8, thread_name_prefix="watch")
_busy: set[int] = set()


def watch_remotes() -> None:
    """Check each remote that has open proposals on a thread, so that one which hangs delays no other."""
    waiting = Artifact.objects.filter(Q(status__in=REVIEWABLE) | Q(pull_request__state="open"))
    for repository in Repository.objects.exclude(url="").filter(pk__in=waiting.values("repository")):
        if repository.pk not in _busy:
            _busy.add(repository.pk)
            _watchers.submit(_watch, repository)


def _watch(repository: Repository) -> None:
    try:
        if claim_fetch(repository, FETCH_SECONDS):
            keep_up_with(repository)
    except (ExecutorError, Refusal) as error:
        logger.info("%s is out of reach: %s", repository, error)
    except Exception:
        logger.exception("%s could not be followed", repository)
    finally:
        _busy.discard(repository.pk)
        release_connection()


def keep_up_with(repository: Repository, *, patiently: bool = True) -> None:
    """Fetch, and act on what has happened since the last fetch.

    With `patiently`, a forge that was just asked and a queue that has just failed are left for later.
    """
    fetch(repository)
    follow_remote(repository)
    try:
        follow_requests(repository, patiently)
    finally:
        landings = Landing.objects.active().filter(run__repository=repository)
        lately = repository.runs.filter(kind="land", finished_at__gt=timezone.now() - _RETRY)
        for landing in landings.exclude(state=State.PULL_REQUEST):
            if landing.state == State.BEHIND or not (patiently and lately.exists()):
                with transaction.atomic():
                    start_queue(repository, landing.branch)
