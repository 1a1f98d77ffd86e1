"""Delivering every Celery message twice."""

import ast
import re
import socket
import threading
from contextlib import contextmanager

import redis

from tests.faults.applies import apply_plainly
from tests.faults.stage import PICK_UP_SECONDS
from tests.support.installation import eventually

_PUSH = re.compile(rb'"LPUSH" ("[^"]*") (".*")\r\n', re.IGNORECASE)


@contextmanager
def delivering_twice(stage):
    """Watch what is pushed to the stage's Redis, and push each message once more."""
    before, seen = stage.tally["messages delivered twice"], set()

    def repeat(commands):
        with redis.Redis.from_url(stage.redis.url) as client:
            for push in filter(None, map(_PUSH.search, commands)):
                queue, message = (ast.literal_eval(f"b{quoted.decode()}") for quoted in push.groups())
                if message not in seen:
                    seen.add(message)
                    client.lpush(queue, message)
                    stage.tally["messages delivered twice"] += 1

    with (
        socket.create_connection(("127.0.0.1", stage.redis.port)) as monitor,
        monitor.makefile("rb") as lines,
    ):
        monitor.sendall(b"MONITOR\r\n")
        assert lines.readline() == b"+OK\r\n"
        thread = threading.Thread(target=repeat, args=(lines,))
        thread.start()
        try:
            yield
            eventually(lambda: stage.tally["messages delivered twice"] > before)
        finally:
            monitor.shutdown(socket.SHUT_RDWR)
            thread.join()


def duplicate_applies(stage, rounds):
    """Only a round in which a message was sent counts: just after an outage, work goes without Redis."""

    def sent_messages():
        before = stage.tally["messages delivered twice"]
        apply_plainly(stage)
        return stage.tally["messages delivered twice"] > before

    with delivering_twice(stage):
        for _ in range(rounds):
            eventually(sent_messages, PICK_UP_SECONDS)
