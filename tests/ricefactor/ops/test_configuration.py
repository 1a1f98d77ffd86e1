"""A wrong setting is named, with what to do about it."""

import re
import runpy
from pathlib import Path

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.db import connection

from ricefactor.ops import checks, doctor
from tests.support.services import free_port

CHECKOUT = Path(__file__).parents[3]


@pytest.fixture
def configure(monkeypatch, settings):
    """Set variables, and take over the settings that they give."""

    def configure(**env):
        for name, value in env.items():
            monkeypatch.setenv(name, value)
        loaded = runpy.run_path(str(CHECKOUT / "ricefactor" / "settings.py"))
        for name in ("REDIS_URL", "RICEFACTOR_TRUSTED_PROXIES"):
            setattr(settings, name, loaded[name])
        return loaded

    return configure


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("DATABASE_URL", "mysql://me:hunter2@db/x"),
        ("DATABASE_URL", "postgresql://me:hunter2@db"),
        ("DATABASE_URL", "postgresql://me:hunter2/x@db/x"),
        ("REDIS_URL", "localhost:6379"),
        ("RICEFACTOR_URL", "review.example.com"),
        ("RICEFACTOR_CODE_CONCURRENCY", "0"),
        ("RICEFACTOR_LOG_DAYS", "a week"),
        ("RICEFACTOR_LOG_LEVEL", "loud"),
        ("RICEFACTOR_TIME_ZONE", "Mars/Olympus"),
    ],
)
def test_an_unreadable_value_is_named_and_no_password_shown(configure, name, value):
    with pytest.raises(ImproperlyConfigured, match=f"^{name} ") as caught:
        configure(**{name: value})

    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("env", "found"),
    [
        (
            {
                "RICEFACTOR_URL": "https://review.example.com/",
                "REDIS_URL": "redis://cache",
                "DATABASE_URL": "",
            },
            [],
        ),
        ({"RICEFACTOR_URL": "https://example.com/review"}, ["E001"]),
        ({"RICEFACTOR_TRUSTED_PROXIES": "10.0.0.0/8, proxy"}, ["E002"]),
        ({"REDIS_URL": "redis://cache/jobs"}, ["E003"]),
        ({"RICEFACTOR_S3_ACCESS_KEY": "key"}, ["E004", "E005"]),
        ({"RICEFACTOR_METRICS_TOKEN": "secret"}, ["W003"]),
    ],
)
def test_system_checks(configure, env, found):
    configure(**env)

    problems = checks.settings_can_work()

    assert [problem.id.removeprefix("ricefactor.") for problem in problems] == found
    assert all(problem.hint for problem in problems)


def test_one_service_without_the_other_is_a_deployment_warning(configure):
    on_sqlite = connection.vendor == "sqlite"
    configure(REDIS_URL="redis://cache" if on_sqlite else "")

    assert [problem.id for problem in checks.services_match()] == [f"ricefactor.W00{1 if on_sqlite else 2}"]


def test_forwarded_addresses_are_believed_only_behind_a_proxy(configure):
    assert configure()["RICEFACTOR_TRUSTED_PROXIES"] == []
    assert "127.0.0.1" in configure(RICEFACTOR_URL="https://review.example.com")["RICEFACTOR_TRUSTED_PROXIES"]


def test_doctor_reports_redis_and_workers(database, configure, monkeypatch):
    monkeypatch.setattr("ricefactor.messaging.broker._retry_at", None)
    assert not list(doctor.findings())
    configure(REDIS_URL=f"redis://127.0.0.1:{free_port()}")

    redis, workers = doctor.findings()

    assert (redis.ok, redis.required, "refused" in redis.detail) == (False, True, True)
    assert workers.detail == "None serves code, checks, browser, builds, detect, faults."


def test_the_manual_lists_every_setting():
    sources = [
        path
        for package in ("ricefactor", "recipes", "executor")
        for path in (CHECKOUT / package).rglob("*.py")
    ]
    used = {
        name for path in sources for name in re.findall(r'"(RICEFACTOR_[A-Z0-9_]*[A-Z])"', path.read_text())
    }
    manual = (CHECKOUT / "docs" / "deploying.md").read_text()

    passed_to_children = {"RICEFACTOR_REPORTERS", "RICEFACTOR_TASK", "RICEFACTOR_TETHERED"}
    assert {name for name in used - passed_to_children if f"`{name}`" not in manual} == set()
