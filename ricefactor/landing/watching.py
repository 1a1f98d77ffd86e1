"""Keeping up with remotes: the team's pushes, queues that nobody is working off, and pull requests."""

import logging
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from executor.code import ExecutorError
from ricefactor.approvals.models import REVIEWABLE
from ricefactor.artifacts.models import Artifact
from ricefactor.artifacts.running import start_landing
from ricefactor.artifacts.staleness import FETCH_SECONDS, follow_remote
from ricefactor.landing import pull_requests
from ricefactor.landing.entries import entries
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
    """Have each remote that something waits for looked at. One that hangs holds up no other."""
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
    """Fetch, and act on what has happened since.

    `patiently` spares a forge, and a remote that has just failed.
    """
    fetch(repository)
    follow_remote(repository)
    try:
        pull_requests.follow(repository, patiently)
    finally:
        unfinished = [run for run in entries(repository) if run.result.get("state") != pull_requests.OPEN]
        lately = repository.runs.filter(kind="land", finished_at__gt=timezone.now() - _RETRY)
        for run in unfinished:
            if run.result.get("state") == pull_requests.BEHIND or not (patiently and lately.exists()):
                with transaction.atomic():
                    start_landing(repository, run.params["branch"])
