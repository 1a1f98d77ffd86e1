"""Wake-ups cross processes through Redis, with no help from polling."""

import os
import subprocess
import sys

from tests.support.services import Redis

PROGRAM = """
import os, sys, time, django
os.environ["DJANGO_SETTINGS_MODULE"] = "ricefactor.settings"
django.setup()
from ricefactor.messaging import wakeups
wakeups.POLL_SECONDS = 3600
wakeups.connect()
if sys.argv[1] == "announce":
    while True:
        wakeups.announce("topic")
        time.sleep(0.1)
for _ in sys.stdin:
    answers, began = iter([False, True]), time.monotonic()
    wakeups.wait_until("topic", lambda: next(answers), 60)
    print("woken" if time.monotonic() - began < 59 else "timed out", flush=True)
"""


def test_a_waiter_is_woken_by_another_process_also_after_redis_restarts(tmp_path):
    def start(role, secret):
        env = {"RICEFACTOR_HOME": str(tmp_path), "REDIS_URL": redis.url, "RICEFACTOR_SECRET_KEY": secret}
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen(
            [sys.executable, "-c", PROGRAM, role], env=os.environ | env, text=True, **pipes
        )

    def wait():
        print(file=waiter.stdin, flush=True)
        return waiter.stdout.readline() or waiter.stderr.read()

    with Redis() as redis, start("wait", "one") as waiter, start("announce", "another") as announcer:
        try:
            assert wait() == "woken\n"
            redis.stop()
            redis.start()
            assert [wait(), wait()] == ["woken\n"] * 2
        finally:
            announcer.kill()
            waiter.kill()
