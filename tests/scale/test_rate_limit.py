"""The rate limit is one bucket for all processes, and each process's own while Redis is down."""

import uuid

import pytest

from ricefactor.messaging import broker
from ricefactor.web import throttle
from tests.support.installation import eventually
from tests.support.services import Redis


@pytest.fixture
def redis(settings, monkeypatch):
    monkeypatch.setattr(throttle, "_BURST_SECONDS", 1000)
    monkeypatch.setattr(broker, "_retry_at", None)
    with Redis() as server:
        settings.REDIS_URL, settings.RICEFACTOR_REQUESTS_PER_SECOND = server.url, 0.003
        yield server


def granted(key, requests):
    for number in range(requests):
        try:
            throttle.spend(key)
        except throttle.RateLimited:
            return number
    return requests


def test_another_process_finds_the_allowance_spent(redis, monkeypatch):
    key = uuid.uuid4().hex
    assert granted(key, 2) == 2

    monkeypatch.setattr(throttle, "_buckets", {})

    assert granted(key, 5) == 1
    assert granted(uuid.uuid4().hex, 5) == 3


def test_the_allowance_comes_back(redis, settings, monkeypatch):
    monkeypatch.setattr(throttle, "_BURST_SECONDS", 0.2)
    settings.RICEFACTOR_REQUESTS_PER_SECOND = 5
    assert granted("key", 1000) < 1000

    eventually(lambda: granted("key", 1))


def test_requests_are_served_and_limited_while_redis_is_down(redis):
    key = uuid.uuid4().hex
    redis.stop()

    assert granted(key, 5) == 3

    redis.start()
    eventually(lambda: granted(key, 1))
