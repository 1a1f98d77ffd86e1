"""The workers page and the metrics."""

from datetime import timedelta

import pytest
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from ricefactor.runs.models import Run, Worker

SECRET = "a-token-for-prometheus-alone"


@pytest.fixture
def busy(repo, pending):
    """One live worker with a run in hand, one dead one, a waiting build, and two ended runs."""
    now = timezone.now()
    Worker.objects.create(name="alive", queues={"code": 4}, expires_at=now + timedelta(hours=1))
    Worker.objects.create(
        name="gone", queues={"code": 4, "builds": 2}, repositories=[repo.pk], expires_at=now
    )
    Run.objects.create(kind="apply", queue="code", status="running", worker="alive")
    Run.objects.create(kind="build", queue="builds", title="Build the parser")
    for status, seconds, attempts in (("success", 2, 1), ("failure", 40, 2)):
        run = Run.objects.create(kind="apply", queue="code", status=status, attempts=attempts)
        Run.objects.filter(pk=run.pk).update(created_at=now - timedelta(seconds=seconds), finished_at=now)


def scrape(client, token):
    return client.get("/metrics", headers={"Authorization": f"Bearer {token}"})


def test_metrics_tell_of_queues_runs_and_proposals(busy, client, settings):
    settings.RICEFACTOR_METRICS_TOKEN = SECRET

    families = text_string_to_metric_families(scrape(client, SECRET).content.decode())

    found = {
        " ".join([sample.name.removeprefix("ricefactor_"), *sample.labels.values()]): sample.value
        for family in families
        for sample in family.samples
    }
    expected = {
        "workers": 1,
        "unserved_repositories": 1,
        "queue_slots code": 4,
        "queue_running code": 1,
        "queue_slots builds": 0,
        "queue_waiting builds": 1,
        "runs_total apply success": 1,
        "runs_retried_total apply": 1,
        "run_duration_seconds_bucket apply 0.5": 0,
        "run_duration_seconds_bucket apply 2.5": 1,
        "run_duration_seconds_bucket apply 60.0": 2,
        "run_duration_seconds_sum apply": 42,
        "proposals pending": 1,
    }
    assert {name: found[name] for name in expected} == expected
    assert found["queue_oldest_seconds builds"] > 0


def test_metrics_are_for_admins_and_their_own_token(client, api, owner, teammate, settings):
    assert client.get("/metrics").status_code == scrape(client, "").status_code == 401
    settings.RICEFACTOR_METRICS_TOKEN = SECRET

    tokens = (SECRET, api(owner).token, api(teammate).token, SECRET[:-1])

    assert [scrape(client, token).status_code for token in tokens] == [200, 200, 403, 401]
    assert client.get("/api/v1/repos", headers={"Authorization": f"Bearer {SECRET}"}).status_code == 401


def test_the_page_shows_admins_the_workers_and_what_waits(busy, client, owner, teammate):
    client.force_login(teammate)
    assert client.get("/workers/").status_code == 403
    client.force_login(owner)

    page = client.get("/workers/").content.decode()

    for text in ("code 1/4", "Offline", "Build the parser", "No worker of the code queue has greeter"):
        assert text in page


def test_only_the_health_probe_answers_to_a_machines_own_address(client):
    statuses = [client.get(path, headers={"Host": "10.0.0.7:8000"}).status_code for path in ("/healthz", "/")]

    assert statuses == [200, 400]


@pytest.mark.parametrize("host", ["review.example:8000", "not a host"])
def test_an_unknown_host_name_is_refused_with_the_setting_that_adds_it(client, host):
    reply, page = (client.get(path, headers={"Host": host}) for path in ("/api/v1/repos", "/"))

    error = reply.json()["error"]
    assert (reply.status_code, error["code"]) == (400, "HOST_NOT_ALLOWED")
    assert all(text in error["message"] for text in (host, "RICEFACTOR_URL", "RICEFACTOR_ALLOWED_HOSTS"))
    assert page.status_code == 400
    assert "RICEFACTOR_ALLOWED_HOSTS" in page.text
