"""The workers page and the metrics."""

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.db import InterfaceError, OperationalError, connection
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.utils.crypto import constant_time_compare
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe
from prometheus_client.exposition import choose_encoder

from ricefactor.accounts.models import User
from ricefactor.accounts.tokens import user_for_token
from ricefactor.dashboard.views import PageRequest
from ricefactor.lib.errors import DatabaseUnavailable, Refusal, Unauthenticated
from ricefactor.messaging import broker
from ricefactor.ops import status
from ricefactor.ops.deployment import disagreements
from ricefactor.ops.metrics import InstallationCollector, OutageCollector
from ricefactor.runs.models import Run
from ricefactor.web.admission import bearer_secret, refusal_response
from ricefactor.web.throttle import spend

_LISTED_RUNS = 50


@require_safe
def workers(request: PageRequest) -> HttpResponse:
    """Queues, workers and unfinished runs."""
    request.user.require_admin("see the workers")
    active = Run.objects.active().select_related("repository", "requested_by").order_by("created_at")
    context = {
        "queues": status.queues(),
        "workers": status.workers(),
        "unserved": status.unserved_repositories(),
        "disagreements": list(disagreements()),
        "runs": active[:_LISTED_RUNS],
        "database": connection.display_name,
        "scaled": bool(settings.REDIS_URL),
        "redis_problem": settings.REDIS_URL and broker.problem(),
    }
    return render(request, "ops/workers.html", context)


@login_not_required
@never_cache
@require_safe
def metrics(request: HttpRequest) -> HttpResponse:
    """Serve the metrics to an admin or to RICEFACTOR_METRICS_TOKEN, which gives access to nothing else."""
    encode, content_type = choose_encoder(request.headers.get("Accept", ""))
    try:
        _authorize_scrape(request)
        return HttpResponse(encode(InstallationCollector()), content_type=content_type)
    except Refusal as refusal:
        return refusal_response(refusal)
    # Answer without authentication, since /readyz already makes an outage public.
    except (OperationalError, InterfaceError):
        return HttpResponse(encode(OutageCollector()), content_type=content_type)


@login_not_required
@never_cache
@require_safe
def readiness(request: HttpRequest) -> HttpResponse:
    """For a load balancer: 503 while this server cannot use the database."""
    try:
        Run.objects.exists()
    except (OperationalError, InterfaceError):
        return refusal_response(DatabaseUnavailable())
    return JsonResponse({"status": "ok"})


def _authorize_scrape(request: HttpRequest) -> None:
    secret = bearer_secret(request.headers)
    if not (secret and constant_time_compare(secret, settings.RICEFACTOR_METRICS_TOKEN)):
        user = user_for_token(secret) if secret else request.user
        if not isinstance(user, User):
            raise Unauthenticated("RICEFACTOR_METRICS_TOKEN or an admin's token")
        user.require_admin("read the metrics")
    spend("metrics")
